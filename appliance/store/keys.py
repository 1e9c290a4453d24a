"""One AES-256-GCM key for each stay, kept outside the databases."""

import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from appliance.store.files import write_durably

NONCE_BYTES = 12
CACHED_KEYS = 512


class Unreadable(Exception):
    """The key is gone, or the content is not what was sealed."""


class StayKeys:
    """`label` says what the content is, so that sealed bytes cannot be passed off as something else."""

    def __init__(self, keys: Path) -> None:
        self._folder = keys / "stays"
        self._ciphers: dict[str, AESGCM] = {}

    def seal(self, stay: str | None, label: str, content: bytes) -> bytes:
        """Content that belongs to no stay holds nothing about a patient, and stays clear."""
        if stay is None:
            return content
        if stay not in self._ciphers and not self._path(stay).exists():
            write_durably(self._path(stay), AESGCM.generate_key(256))
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._cipher(stay).encrypt(nonce, content, label.encode())

    def unseal(self, stay: str | None, label: str, sealed: bytes) -> bytes:
        if stay is None:
            return sealed
        try:
            return self._cipher(stay).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], label.encode())
        except (OSError, InvalidTag, ValueError):
            raise Unreadable(f"{self._path(stay)} is missing or does not open this content") from None

    def _path(self, stay: str) -> Path:
        return self._folder / f"{stay}.key"

    def _cipher(self, stay: str) -> AESGCM:
        if stay not in self._ciphers:
            if len(self._ciphers) >= CACHED_KEYS:
                self._ciphers.clear()
            self._ciphers[stay] = AESGCM(self._path(stay).read_bytes())
        return self._ciphers[stay]
