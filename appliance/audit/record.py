"""An audit record and its canonical bytes. docs/audit.md states the format; test vectors fix it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

FORMAT = 1
NO_PREVIOUS = bytes(32)

GENESIS = "audit.created"
CHECKPOINT = "audit.checkpoint"


@dataclass(frozen=True, slots=True)
class Entry:
    """Something to record. Only `body` may hold patient content, and only if `stay` is given."""

    time: float
    kind: str
    body: Mapping[str, object]
    stay: str | None = None
    actor: str = "core"
    ref: str = ""


class Record(NamedTuple):
    """A row of the `audit` table, its text as UTF-8. An empty `stay` means that `body` is clear."""

    seq: int
    time: bytes
    kind: bytes
    actor: bytes
    stay: bytes
    ref: bytes
    body: bytes
    prev: bytes
    hash: bytes


COLUMNS = ", ".join(Record._fields)


def record_hash(record: Record) -> bytes:
    """The leading zero makes this the record's RFC 6962 leaf hash as well."""
    parts = [b"\x00vigil-audit-1", record.seq.to_bytes(8, "big")]
    for field in record[1:8]:
        parts += len(field).to_bytes(4, "big"), field
    return hashlib.sha256(b"".join(parts)).digest()


def canonical_json(value: object) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def utc_text(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def key_id(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:16]
