"""Patients' records from FHIR resources, and the pieces in which one is sent to the core."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any, NamedTuple

from drivers.clinical.record import MAX_TEXT, Item, PatientRecord, Result
from drivers.protocols.fhir.items import items
from drivers.protocols.fhir.references import Entry, Index, Person
from drivers.protocols.fhir.terms import PARTS
from drivers.protocols.fhir.tree import Node, nodes, text, texts
from drivers.protocols.values import Unreadable

FIELDS = tuple(dict.fromkeys(PARTS.values()))
"""The fields of a record that hold items."""

_YEAR_OR_MONTH = re.compile(r"(?:[0-9]{4}(?:-[0-9]{2})?)?")


class Records(NamedTuple):
    """`unused` counts, by kind, the resources that added nothing to any record."""

    patients: list[PatientRecord]
    unused: Counter[str]


def read_records(entries: Sequence[Entry], now: float) -> Records:
    """One record for each patient, with its items oldest first. A resource met again replaces itself."""
    index = Index(entries)
    people: dict[tuple[str, ...], Person] = {}
    held: dict[tuple[tuple[str, ...], str], dict[str, Item | Result]] = defaultdict(dict)
    unused: Counter[str] = Counter()
    for entry in entries:
        try:
            person = index.patient_of(entry) if entry.kind in ("Patient", *PARTS) else None
            found = items(entry, index, now) if person and entry.kind in PARTS else ()
        except Unreadable as error:
            raise Unreadable(f"{entry.kind}/{text(entry.resource, 'id') or '(no id)'}: {error}") from None
        if person is not None:
            people.setdefault(person.key, person)
        if person is not None and found:
            held[person.key, PARTS[entry.kind]].update((item.id, item) for item in found)
        elif entry.kind != "Medication" and not (person and entry.kind == "Patient"):
            unused[entry.kind] += 1
    return Records(
        [
            _record(person, {field: sorted(held[key, field].values(), key=_when) for field in FIELDS})
            for key, person in people.items()
        ],
        unused,
    )


def pieces(record: PatientRecord, max_bytes: int) -> Iterator[PatientRecord]:
    """Records for the same patient that hold every item between them, newest last.

    Each is at most `max_bytes` of JSON, which must leave room for the patient's details and one item.
    """
    empty = record.model_copy(update=dict.fromkeys(FIELDS, ()))
    everything = [(field, item) for field in FIELDS for item in getattr(record, field)]
    piece: dict[str, list[Item | Result]] = defaultdict(list)
    size = base = _size(empty)
    for field, item in sorted(everything, key=lambda pair: _when(pair[1])):
        needed = _size(item)
        if size + needed > max_bytes:
            yield _with(empty, piece)
            piece, size = defaultdict(list), base
        piece[field].append(item)
        size += needed
    yield _with(empty, piece)


def _with(record: PatientRecord, held: dict[str, list[Item | Result]]) -> PatientRecord:
    return record.model_copy(update={field: tuple(found) for field, found in held.items()})


def _size(fact: PatientRecord | Item | Result) -> int:
    return len(json.dumps(fact.model_dump(mode="json"))) + len(", ")


def _when(item: Item | Result) -> float:
    time = item.reading.device_time if isinstance(item, Result) else item.time
    return -math.inf if time is None else time


def _record(person: Person, held: dict[str, Any]) -> PatientRecord:
    return PatientRecord(
        patient=person.ids[0],
        other_ids=person.ids[1:],
        name=_name(person.resource),
        birth_date=_birth_date(person),
        sex=text(person.resource, "gender"),
        **held,
    )


def _name(patient: Node) -> str:
    names = sorted(nodes(patient, "name"), key=lambda name: text(name, "use") != "official")
    name = names[0] if names else None
    return (" ".join(texts(name, "given") + texts(name, "family")) or text(name, "text"))[:MAX_TEXT]


def _birth_date(person: Person) -> date | None:
    """Only a whole date: a year alone would give a wrong age."""
    written = text(person.resource, "birthDate")
    if _YEAR_OR_MONTH.fullmatch(written):
        return None
    try:
        return date.fromisoformat(written[:10])
    except ValueError:
        raise Unreadable(f"patient {person.ids[0]}: birthDate is not like 1950-03-25") from None
