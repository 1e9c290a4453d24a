"""Puts a model into a models folder, whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from drivers.clinical.errors import InputError, Refused
from models.language.weights import Weights


@contextmanager
def workspace(target: Path, progress: Callable[[str], None]) -> Iterator[Path]:
    """An empty folder beside `target`, held by one process at a time and removed afterwards."""
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = target.with_name(f".{target.stem}.partial")
    with target.with_name(f".{target.stem}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress(f"Waiting for another process that is installing {target.stem}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)  # Left by a process that was killed.
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def publish(staged: Path, target: Path) -> None:
    """Gives a staged file its real name, once llama.cpp has loaded it and it is safely on disk."""
    Weights(staged)
    with staged.open("rb") as file:
        os.fsync(file.fileno())
    staged.replace(target)


def import_model(source: Path, target: Path, progress: Callable[[str], None]) -> None:
    if not source.is_file():
        raise InputError(f"{source}: no such file")
    with workspace(target, progress) as folder:
        progress(f"Copying and checking {source}")
        staged = shutil.copyfile(source, folder / target.name)
        try:
            publish(staged, target)
        except Refused as error:
            raise InputError(f"{source}: {error}") from error
