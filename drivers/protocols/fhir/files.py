"""FHIR resources from a JSON or NDJSON file, gzipped or not, or from a folder of them."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from drivers.clinical.errors import InputError
from drivers.protocols.fhir.records import Records, read_records
from drivers.protocols.fhir.references import Entry
from drivers.protocols.fhir.tree import DECODER, Node, resources, text
from drivers.protocols.values import Unreadable

MAX_BYTES = 128 * 1024 * 1024
MAX_RESOURCES = 200_000

_SUFFIXES = (".json", ".ndjson", ".jsonl")
_CONTENT = re.compile(r"[^\s\ufeff\x1a]")


def open_records(path: Path, now: float) -> Records:
    """Every patient in a file or folder. Any fault is an `InputError`, so no record is read in part."""
    entries: list[Entry] = []
    room, scopes = MAX_BYTES, count()
    try:
        for file in _files(path):
            data = _read(file, room)
            room -= len(data)
            for document, scope in zip(_documents(file, _decode(data)), scopes, strict=False):
                entries += (Entry(scope, url, resource) for url, resource in resources(document))
                if len(entries) > MAX_RESOURCES:
                    raise Unreadable(f"more than {MAX_RESOURCES:,} resources; export fewer patients")
        records = read_records(entries, now)
    except Unreadable as error:
        raise InputError(f"{path}: {error}") from None
    if not records.patients:
        raise InputError(f"{path}: no FHIR resource here is about a patient")
    return records


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.iterdir())
        if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
        and not file.name.startswith(".")
        and file.is_file()
    ]
    if not found:
        raise InputError(f"{path}: the folder holds no .json or .ndjson file")
    return found


def _read(file: Path, room: int) -> bytes:
    try:
        with file.open("rb") as raw:
            data = (gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw).read(room + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{file}: the compressed file is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if len(data) > room:
        raise InputError(f"{file}: over {MAX_BYTES >> 20} MiB of JSON in all; export fewer patients")
    return data


def _decode(data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        return data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")


def _documents(file: Path, content: str) -> Iterator[Node]:
    """Each JSON value in turn, whether it takes a line or the whole file. An array holds resources."""

    def fault(place: int, cause: str) -> InputError:
        return InputError(f"{file}, line {content.count(chr(10), 0, place) + 1}: {cause}")

    end = 0
    while start := _CONTENT.search(content, end):
        try:
            value, end = DECODER.raw_decode(content, start.start())
        except json.JSONDecodeError as error:
            raise fault(error.pos, f"not valid JSON ({error.msg.removesuffix(' at').lower()})") from None
        except RecursionError:
            raise fault(start.start(), "the JSON is nested too deeply") from None
        for document in value if isinstance(value, list) else [value]:
            if not isinstance(document, dict) or not text(document, "resourceType"):
                raise fault(start.start(), "not a FHIR resource, since it has no resourceType")
            yield document
