"""Reports from FHIR Observations, alone or in a Bundle."""

from collections.abc import Iterator

from drivers.clinical.reading import Report, Validity
from drivers.protocols.fhir import observation
from drivers.protocols.fhir.references import Entry, Index
from drivers.protocols.fhir.tree import Node, resources, text
from drivers.protocols.mqtt.assembly import Origin, by_time
from drivers.protocols.values import Candidate, Unreadable, identifier


def read(documents: list[Node], source: str, arrival_time: float) -> list[Report]:
    entries = [Entry(0, url, resource) for document in documents for url, resource in resources(document)]
    reports = by_time(_values(entries), source, arrival_time)
    if len({report.patient for report in reports} - {None}) > 1:
        raise Unreadable("the bundle is about several patients, and FHIR names no bed")
    return reports


def _values(entries: list[Entry]) -> Iterator[tuple[Origin, Candidate]]:
    index = Index(entries)
    for entry in entries:
        resource = entry.resource
        if entry.kind != "Observation" or observation.status(resource) in ("withdrawn", "pending"):
            continue
        person = index.patient_of(entry)
        device = text(resource, "device.identifier.value", "device.reference").rpartition("/")[2]
        origin = Origin(
            patient=person.ids[0] if person else None,
            device=identifier(device, "device id") or "",
            simulated=observation.is_simulated(resource),
        )
        for candidate, comparator in observation.measurements(resource):
            if candidate.meaning or not isinstance(candidate.value, str):
                yield origin, candidate._replace(validity=Validity.QUESTIONABLE) if comparator else candidate
