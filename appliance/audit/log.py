"""The one audit writer."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit import record as audit
from appliance.audit.checkpoint import Checkpoint
from appliance.audit.merkle import Tree
from appliance.audit.record import Entry, Record
from appliance.config.paths import StateDir
from appliance.store.files import open_database, write_durably
from appliance.store.keys import StayKeys
from drivers.clinical.errors import Refused

# The insert guard also stops INSERT OR REPLACE, which would get round the delete guard.
SCHEMA = """
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, actor TEXT NOT NULL,
    stay TEXT NOT NULL, ref TEXT NOT NULL, body BLOB NOT NULL, prev BLOB NOT NULL, hash BLOB NOT NULL
);
CREATE INDEX audit_kind ON audit (kind, stay);
CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit
    BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END;
CREATE TRIGGER audit_only_append BEFORE INSERT ON audit
    WHEN NEW.seq IS NOT (SELECT COALESCE(MAX(seq), 0) + 1 FROM audit)
    BEGIN SELECT RAISE(ABORT, 'the audit is append-only'); END
"""


class AuditLog:
    """Only the holder of the state directory's lock opens one, so the head can be kept in memory."""

    def __init__(self, state: StateDir, keys: StayKeys, now: float) -> None:
        self._db = open_database(state.audit_db, audit.FORMAT, SCHEMA)
        self._keys = keys
        self._tree, self._head = Tree(), audit.NO_PREVIOUS
        self._signed = 0
        try:
            self._resume(state, now)
        except (ValueError, KeyError, TypeError):
            raise Refused(f"{state.audit_db} is damaged; `vigil audit verify` says where") from None

    @property
    def size(self) -> int:
        return self._tree.size

    @property
    def unsigned(self) -> int:
        """How many records have come since the last checkpoint."""
        return self._tree.size - self._signed

    def append(self, entries: Iterable[Entry]) -> None:
        """All of them are on disk when this returns, or none is."""
        tree, head = Tree(self._tree.size, list(self._tree.peaks)), self._head
        with self._db.atomic():
            for entry in entries:
                texts = (audit.utc_text(entry.time), entry.kind, entry.actor, entry.stay or "", entry.ref)
                body = self._keys.seal(entry.stay, entry.kind, audit.canonical_json(entry.body))
                seq = tree.size + 1
                digest = audit.record_hash(Record._make((seq, *map(str.encode, texts), body, head, b"")))
                row = (seq, *texts, body, head, digest)
                self._db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
                tree.add(digest)
                head = digest
        self._tree, self._head = tree, head

    def checkpoint(self, now: float) -> Checkpoint:
        """Sign all that is recorded, keep that in the audit, and return a checkpoint that covers it too."""
        note = Checkpoint.sign(self._tree, self._key).text()
        peaks = [peak.hex() for peak in self._tree.peaks]
        self.append([Entry(now, audit.CHECKPOINT, {"note": note, "peaks": peaks})])
        self._signed = self._tree.size
        return Checkpoint.sign(self._tree, self._key)

    def has(self, kind: str) -> bool:
        return self._db.execute("SELECT 1 FROM audit WHERE kind = ? LIMIT 1", [kind]).fetchone() is not None

    def refs(self, kind: str) -> set[str]:
        return {ref for (ref,) in self._db.execute("SELECT ref FROM audit WHERE kind = ?", [kind])}

    def last_ref(self, kind: str, stay: str) -> str | None:
        query = "SELECT ref FROM audit WHERE kind = ? AND stay = ? ORDER BY seq DESC LIMIT 1"
        row = self._db.execute(query, [kind, stay]).fetchone()
        return str(row[0]) if row else None

    def bodies(self, kind: str, ref: str) -> Iterator[Any]:
        """Raises `Unreadable` if the stay's key has gone."""
        for stay, body in self._db.execute(
            "SELECT stay, body FROM audit WHERE kind=? AND ref=?", [kind, ref]
        ):
            yield json.loads(self._keys.unseal(stay or None, kind, body))

    def close(self) -> None:
        self._db.close()

    def _resume(self, state: StateDir, now: float) -> None:
        key_file = state.keys / "audit.key"
        genesis = self._db.execute("SELECT body FROM audit ORDER BY seq LIMIT 1").fetchone()
        if genesis is None and state.state_db.exists():
            raise Refused(f"{state.audit_db} has been removed or emptied; restore it, or name a new --state")
        if not key_file.exists():
            if genesis is not None:
                raise Refused(f"{key_file} is missing, and the audit cannot be continued without it")
            write_durably(key_file, Ed25519PrivateKey.generate().private_bytes_raw())
        try:
            self._key = Ed25519PrivateKey.from_private_bytes(key_file.read_bytes())
        except ValueError:
            raise Refused(f"{key_file} is damaged, and the audit cannot be continued without it") from None
        public = self._key.public_key().public_bytes_raw().hex()
        if genesis is None:
            self.append([Entry(now, audit.GENESIS, {"format": audit.FORMAT, "public_key": public})])
        elif json.loads(genesis[0])["public_key"] != public:
            raise Refused(f"{key_file} is not the key of this audit")
        else:
            self._find_head()

    def _find_head(self) -> None:
        """Carry on from the last checkpoint, so that start-up does not grow with the audit."""
        query = "SELECT seq, body FROM audit WHERE kind = ? AND stay = '' ORDER BY seq DESC LIMIT 1"
        if row := self._db.execute(query, [audit.CHECKPOINT]).fetchone():
            body = json.loads(row[1])
            self._tree = Tree(row[0] - 1, [bytes.fromhex(peak) for peak in body["peaks"]])
            self._signed = row[0]
            if self._tree.root() != Checkpoint.parse(body["note"]).root:
                raise ValueError("the peaks are not those that were signed")
        for seq, digest in self._db.execute("SELECT seq, hash FROM audit WHERE seq > ?", [self._tree.size]):
            if seq != self._tree.size + 1:
                raise ValueError("a record is missing")
            self._tree.add(digest)
            self._head = digest
