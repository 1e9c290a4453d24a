"""`state.db`: documents that are replaced whole, and the readings of each message."""

import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from appliance.config.paths import StateDir
from appliance.store.files import open_database
from appliance.store.keys import StayKeys
from appliance.twin.heard import Heard
from drivers.clinical.reading import Reading

FORMAT = 1
PRUNE_AT_ONCE = 5000

_HEARD = TypeAdapter(Heard)

SCHEMA = """
CREATE TABLE documents (
    kind TEXT NOT NULL, id TEXT NOT NULL, stay TEXT, body BLOB NOT NULL, PRIMARY KEY (kind, id)
);
CREATE TABLE readings (
    id INTEGER PRIMARY KEY, stay TEXT NOT NULL, number INTEGER NOT NULL, stored REAL NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX readings_stay ON readings (stay, number)
"""


class Document(NamedTuple):
    """JSON text, encrypted if it has a stay. A body of None deletes it."""

    kind: str
    id: str
    stay: str | None
    body: str | None


class Batch(NamedTuple):
    """A stay's `number`th message, taken at `at` on the stay's clock."""

    stay: str
    number: int
    at: float
    heard: Heard

    def content(self) -> bytes:
        """What is stored, and what the audit's digests cover."""
        return json.dumps((self.at, *self.heard), separators=(",", ":"), default=asdict).encode()

    @property
    def readings(self) -> Sequence[Reading]:
        return self.heard.readings


class StateDb:
    def __init__(self, state: StateDir, keys: StayKeys) -> None:
        self._db = open_database(state.state_db, FORMAT, SCHEMA)
        self._keys = keys

    def write(
        self, documents: Iterable[Document], batches: Iterable[tuple[Batch, bytes]], now: float
    ) -> None:
        """In one transaction. Each batch comes with its content."""
        with self._db.atomic():
            for kind, name, stay, body in documents:
                if body is None:
                    self._db.execute("DELETE FROM documents WHERE kind = ? AND id = ?", [kind, name])
                else:
                    sealed = self._keys.seal(stay, f"{kind}/{name}", body.encode())
                    self._db.execute("REPLACE INTO documents VALUES (?, ?, ?, ?)", [kind, name, stay, sealed])
            for batch, content in batches:
                sealed = self._keys.seal(batch.stay, f"readings/{batch.number}", zlib.compress(content, 1))
                row = [batch.stay, batch.number, now, sealed]
                self._db.execute("INSERT INTO readings VALUES (NULL, ?, ?, ?, ?)", row)

    def ids(self, kind: str) -> list[str]:
        query = "SELECT id FROM documents WHERE kind = ? ORDER BY rowid"
        return [name for (name,) in self._db.execute(query, [kind])]

    def document(self, kind: str, name: str) -> Any:
        """None if there is none. Raises `Unreadable` if its key has gone."""
        query = "SELECT stay, body FROM documents WHERE kind = ? AND id = ?"
        row = self._db.execute(query, [kind, name]).fetchone()
        return json.loads(self._keys.unseal(row[0], f"{kind}/{name}", row[1])) if row else None

    def stored(self, stay: str, after: int) -> Iterator[tuple[Batch, bytes]]:
        """Each later message, with its content exactly as it was written."""
        query = "SELECT number, body FROM readings WHERE stay = ? AND number > ? ORDER BY number"
        for number, sealed in self._db.execute(query, [stay, after]):
            content = zlib.decompress(self._keys.unseal(stay, f"readings/{number}", sealed))
            at, *heard = json.loads(content)
            yield Batch(stay, number, at, _HEARD.validate_python(heard)), content

    def batches(self, stay: str, after: int) -> Iterator[Batch]:
        return (batch for batch, _ in self.stored(stay, after))

    def prune(self, before: float) -> None:
        """Drop a bounded number of the oldest readings, so that no one commit takes long."""
        oldest = f"SELECT id FROM readings ORDER BY id LIMIT {PRUNE_AT_ONCE}"
        self._db.execute(f"DELETE FROM readings WHERE stored < ? AND id IN ({oldest})", [before])

    def close(self) -> None:
        self._db.close()
