"""Following references between resources, and saying whose each resource is."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from drivers.protocols.fhir.terms import TERMS
from drivers.protocols.fhir.tree import Node, nodes, text, texts
from drivers.protocols.values import Unreadable, identifier

_MAX_IDS = 16


class Entry(NamedTuple):
    """`scope` numbers the document that held it. `url` is its `fullUrl` there."""

    scope: int
    url: str
    resource: Node

    @property
    def kind(self) -> str:
        return text(self.resource, "resourceType")


class Person(NamedTuple):
    """`ids` has the hospital's number first. `key` tells apart two people who share that number."""

    key: tuple[str, ...]
    ids: tuple[str, ...]
    resource: Node


class Index:
    """Patients and medicines, by every name that a reference may use."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        # For each name, what it may mean. Copies count once, and two are enough to know that it is ambiguous.
        self._named: dict[tuple[int | None, str], dict[object, Person | Entry]] = defaultdict(dict)
        for entry in entries:
            if entry.kind == "Medication":
                self._add(entry, json.dumps(entry.resource, sort_keys=True), entry)
            elif entry.kind == "Patient" and (person := _person(entry.resource, entry.url)):
                self._add(entry, person.key, person)

    def patient_of(self, entry: Entry) -> Person | None:
        if entry.kind == "Patient":
            return _person(entry.resource, entry.url)
        reference = next(iter(nodes(entry.resource, "subject") + nodes(entry.resource, "patient")), {})
        people = [each for each in self._follow(entry, reference, "Patient") if isinstance(each, Person)]
        if len(people) > 1:
            raise Unreadable("a reference could mean either of two patients")
        if people:
            return people[0]
        inside = _contained(entry, reference, "Patient")
        return _person(inside.resource if inside else _implied(reference), "")

    def medicine(self, entry: Entry, reference: Node) -> Entry | None:
        """None if there is no such Medication, or several that differ."""
        found = self._follow(entry, reference, "Medication")
        only = found[0] if len(found) == 1 else _contained(entry, reference, "Medication")
        return only if isinstance(only, Entry) else None

    def _add(self, entry: Entry, identity: object, target: Person | Entry) -> None:
        for name in _names(entry):
            for meanings in (self._named[entry.scope, name], self._named[None, name]):
                if len(meanings) < 2:
                    meanings.setdefault(identity, target)

    def _follow(self, entry: Entry, reference: Node, kind: str) -> list[Person | Entry]:
        """The referring resource's own bundle is tried first, since two bundles may reuse an id."""
        target = text(reference, "reference")
        names = (target, _tail(target), *(_token(kind, each) for each in nodes(reference, "identifier")))
        found = (self._named.get((scope, name)) for scope in (entry.scope, None) for name in names)
        return list(next(filter(None, found), {}).values())


def _contained(entry: Entry, reference: Node, kind: str) -> Entry | None:
    inside = (Entry(entry.scope, "", each) for each in nodes(entry.resource, "contained"))
    target = text(reference, "reference")
    return next(
        (each for each in inside if (each.kind, "#" + text(each.resource, "id")) == (kind, target)), None
    )


def _names(entry: Entry) -> set[str]:
    resource_id = text(entry.resource, "id")
    by_id = (f"{entry.kind}/{resource_id}", f"urn:uuid:{resource_id}") if resource_id else ()
    tokens = (_token(entry.kind, each) for each in nodes(entry.resource, "identifier"))
    return {entry.url, *by_id, *tokens} - {""}


def _token(kind: str, known_as: Node) -> str:
    value = text(known_as, "value")
    return value and f"{kind}?identifier={text(known_as, 'system')}|{value}"


def _tail(reference: str) -> str:
    """The "Patient/1" of an absolute or versioned reference."""
    return "/".join(reference.partition("/_history/")[0].split("/")[-2:])


def _implied(reference: Node) -> Node:
    """What a reference says of a Patient who is not in the source. Nothing, if it is to anything else."""
    target = text(reference, "reference")
    if target.startswith("Patient?identifier="):
        return {"identifier": {"value": target.partition("=")[2].rpartition("|")[2]}}
    *path, resource_id = _tail(target).split("/")
    if path not in ([], ["Patient"]) or text(reference, "type") not in ("", "Patient") or "#" in target:
        return {}
    return {"id": resource_id.removeprefix("urn:uuid:"), "identifier": reference.get("identifier")}


def _person(patient: Node, url: str) -> Person | None:
    usable = [
        each
        for each in nodes(patient, "identifier")
        if text(each, "use") != "old"
        and not set(texts(each, "type.coding.code")) & set(TERMS["civil_identifiers"])
    ]
    usable.sort(key=lambda each: "MR" not in texts(each, "type.coding.code"))
    ids = [value for each in usable for value in texts(each, "value")]
    resource_id = text(patient, "id")
    # A server's row number may well be another patient's hospital number.
    if not (ids and resource_id.isdigit()):
        ids.append(resource_id or ("" if ids else url))
    known = tuple(dict.fromkeys(filter(None, (identifier(each, "patient id") for each in ids[:_MAX_IDS]))))
    return Person((known[0], resource_id, text(patient, "birthDate")), known, patient) if known else None
