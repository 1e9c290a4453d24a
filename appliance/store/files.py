"""Files that must survive a power cut, and the lock that makes one process the writer."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlite_utils import Database

from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused


def write_durably(path: Path, data: bytes) -> None:
    """After a crash the file is whole or absent."""
    if not path.parent.is_dir():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _sync(path.parent.parent)
    partial = path.with_name(f".{path.name}.partial")
    with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    _sync(path.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_database(path: Path, version: int, schema: str) -> Database:
    """Open for writing, creating it from `schema` if new. One thread at a time may use the result."""
    path.touch(mode=0o600)
    try:
        db = Database(sqlite3.connect(path, check_same_thread=False), execute_plugins=False)
        found = db.execute("PRAGMA user_version").fetchone()[0]
        if found > version:
            raise Refused(f"{path}: format {found} is newer than this Vigil, which reads up to {version}")
        db.enable_wal()
        db.execute("PRAGMA synchronous=FULL")
        if found == 0:
            db.executescript(f"BEGIN; {schema}; PRAGMA user_version={version}; COMMIT")
    except sqlite3.Error as error:
        raise Refused(f"{path}: {error}") from None
    return db


@contextmanager
def writer_lock(state: StateDir) -> Iterator[None]:
    """Create the state directory if need be, and hold it. The kernel lets go if we die."""
    state.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in (state.run, state.keys):
        folder.mkdir(mode=0o700, exist_ok=True)
    with state.lock.open("a+") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = state.lock.read_text().strip()
            raise Refused(f"{state.root} is in use: Vigil is already running there (pid {holder})") from None
        file.truncate(0)
        file.write(str(os.getpid()))
        file.flush()
        yield
