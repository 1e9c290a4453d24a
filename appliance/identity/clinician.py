"""A clinician's Ed25519 key: locked by their password, and used only with their PIN."""

import hashlib
import hmac
import os
import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from pydantic import BaseModel, ConfigDict

from appliance.audit.record import canonical_json, key_id
from drivers.clinical.errors import InputError

MIN_PASSWORD = 8
MIN_PIN = 4
SCRYPT_N = 2**15


class Role(StrEnum):
    DOCTOR = "doctor"
    NURSE = "nurse"
    ENGINEER = "engineer"
    AUDITOR = "auditor"


class Clinician(BaseModel):
    model_config = ConfigDict(frozen=True)

    user: str
    name: str
    role: Role
    public_key: str

    @property
    def key_id(self) -> str:
        return key_id(bytes.fromhex(self.public_key))


@dataclass(frozen=True, repr=False)
class UnlockedKey:
    clinician: Clinician
    _key: Ed25519PrivateKey
    _pin_check: str

    def accepts(self, pin: str) -> bool:
        return hmac.compare_digest(_pin_check(self._key, pin), self._pin_check)

    def sign(self, message: bytes) -> bytes:
        return self._key.sign(message)


class LockedKey(BaseModel):
    """What is kept on disk. The key is sealed together with the name and role, so neither can be edited."""

    format: Literal[1] = 1
    clinician: Clinician
    scrypt_n: int
    salt: str
    sealed_key: str
    pin_check: str

    @classmethod
    def create(cls, user: str, name: str, role: str, password: str, pin: str) -> Self:
        _check_enrolment(user, name, role, password, pin)
        key, salt = Ed25519PrivateKey.generate(), os.urandom(16)
        public = key.public_key().public_bytes_raw().hex()
        clinician = Clinician(user=user, name=name.strip(), role=Role(role), public_key=public)
        cipher = _cipher(password, salt, SCRYPT_N)
        # The salt makes this cipher's key one that is used once, so a fixed nonce is safe.
        sealed = cipher.encrypt(bytes(12), key.private_bytes_raw(), canonical_json(clinician.model_dump()))
        return cls(
            clinician=clinician,
            scrypt_n=SCRYPT_N,
            salt=salt.hex(),
            sealed_key=sealed.hex(),
            pin_check=_pin_check(key, pin),
        )

    def unlock(self, password: str) -> UnlockedKey | None:
        """Slow by design: call it off the event loop."""
        cipher = _cipher(password, bytes.fromhex(self.salt), self.scrypt_n)
        label = canonical_json(self.clinician.model_dump())
        try:
            secret = cipher.decrypt(bytes(12), bytes.fromhex(self.sealed_key), label)
        except InvalidTag:
            return None
        return UnlockedKey(self.clinician, Ed25519PrivateKey.from_private_bytes(secret), self.pin_check)


def _secret(text: str) -> bytes:
    return unicodedata.normalize("NFKC", text).encode()


def _cipher(password: str, salt: bytes, n: int) -> AESGCM:
    return AESGCM(hashlib.scrypt(_secret(password), salt=salt, n=n, r=8, p=1, maxmem=2**28, dklen=32))


def _pin_check(key: Ed25519PrivateKey, pin: str) -> str:
    """Keyed by the private key, so a short PIN cannot be guessed from the file alone."""
    return hmac.new(key.private_bytes_raw(), b"vigil-pin-1" + _secret(pin), "sha256").hexdigest()


def _check_enrolment(user: str, name: str, role: str, password: str, pin: str) -> None:
    if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,31}", user):
        raise InputError("user: use up to 32 letters, digits, dots, hyphens and underscores")
    if not name.strip() or not name.isprintable():
        raise InputError("name: give the name that signatures should show, on one line")
    if role not in list(Role):
        raise InputError(f"role: {role!r} is not one of {', '.join(Role)}")
    if len(password) < MIN_PASSWORD:
        raise InputError(f"password: use at least {MIN_PASSWORD} characters")
    if len(pin) < MIN_PIN:
        raise InputError(f"PIN: use at least {MIN_PIN} characters")
