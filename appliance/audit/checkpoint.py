"""A signed statement of the audit's identity, length and Merkle root, as a C2SP checkpoint note."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from appliance.audit.merkle import Tree
from appliance.audit.record import key_id

MAX_BYTES = 4096


def origin_of(public_key: bytes) -> str:
    return f"vigil-audit/{key_id(public_key)}"


def _key_hint(origin: str, public_key: bytes) -> bytes:
    return hashlib.sha256(origin.encode() + b"\n\x01" + public_key).digest()[:4]


def _note(origin: str, size: int, root: bytes) -> str:
    return f"{origin}\n{size}\n{base64.b64encode(root).decode()}\n"


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes
    signature: bytes

    @classmethod
    def sign(cls, tree: Tree, key: Ed25519PrivateKey) -> Self:
        public = key.public_key().public_bytes_raw()
        origin, root = origin_of(public), tree.root()
        signature = key.sign(_note(origin, tree.size, root).encode())
        return cls(origin, tree.size, root, _key_hint(origin, public) + signature)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`. Line ends and spaces may have changed on the way through paper or mail."""
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        if len(lines) != 4:
            raise ValueError(f"it has {len(lines)} lines of text, not 4")
        origin, size, root, signature = lines
        if not (size.isascii() and size.isdigit() and len(size) < 19 and int(size) > 0):
            raise ValueError("line 2 is not a number of records")
        try:
            decoded = [base64.b64decode(part, validate=True) for part in (root, signature.split()[-1])]
        except ValueError:
            raise ValueError("its root or signature is not base64") from None
        return cls(origin, int(size), *decoded)

    def text(self) -> str:
        signature = base64.b64encode(self.signature).decode()
        return f"{_note(self.origin, self.size, self.root)}\n\u2014 {self.origin} {signature}\n"

    def signed_by(self, public_key: bytes) -> bool:
        note = _note(self.origin, self.size, self.root).encode()
        try:
            Ed25519PublicKey.from_public_bytes(public_key).verify(self.signature[4:], note)
        except (InvalidSignature, ValueError):
            return False
        return self.signature[:4] == _key_hint(self.origin, public_key)
