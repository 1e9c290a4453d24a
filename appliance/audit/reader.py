"""Reading an audit without keys or a lock, and without writing beside it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from appliance.audit.record import COLUMNS, FORMAT, Record
from drivers.clinical.errors import InputError, Refused


def read_records(path: Path) -> Iterator[Record]:
    """Raises `Refused` if the file is too damaged to read."""
    if not path.is_file():
        raise InputError(f"{path}: there is no audit here")
    # With no write-ahead log there is no writer, and a plain read-only open would create one.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as connection:
            connection.text_factory = bytes
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found > FORMAT:
                raise InputError(f"{path}: format {found} is newer than this Vigil, which reads {FORMAT}")
            yield from map(Record._make, connection.execute(f"SELECT {COLUMNS} FROM audit ORDER BY seq"))
    except sqlite3.Error as error:
        raise Refused(f"{path}: {error}") from None
