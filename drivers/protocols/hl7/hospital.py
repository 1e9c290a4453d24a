"""Notices from the hospital's messages."""

from collections.abc import Mapping
from typing import Literal

from drivers.clinical.record import Notice, PatientRecord
from drivers.clinical.signals import SIGNALS
from drivers.clinical.site_map import Target
from drivers.protocols.hl7.fields import Fields
from drivers.protocols.hl7.message import Message, Segment, first, groups
from drivers.protocols.hl7.orders import read_administrations, read_orders, read_prescriptions
from drivers.protocols.hl7.patients import read_patient
from drivers.protocols.hl7.places import bed_names, by_patient
from drivers.protocols.hl7.results import ResultReader
from drivers.protocols.values import Unreadable, identifier

Movement = Literal["admit", "transfer", "discharge", "swap", "merge", "update"]

_EVENTS: dict[str, Movement] = {
    **dict.fromkeys(("A01", "A04", "A13"), "admit"),
    **dict.fromkeys(("A02", "A06", "A12"), "transfer"),
    **dict.fromkeys(("A03", "A11"), "discharge"),
    **dict.fromkeys(("A05", "A07", "A08", "A28", "A31", "A60"), "update"),
    **dict.fromkeys(("A18", "A34", "A36", "A40", "A47"), "merge"),
    "A17": "swap",
}
_NEED_A_BED = ("A04", "A06")  # A registration or a change of status moves nobody unless it says where to.
_NOT_YET_THERE = ("A05",)
_RESULTS = ("ORU", "OUL")
_ORDERS = ("ORM", "OMG", "OML", "OMI")
_PHARMACY = ("RDE", "OMP")


def read_notices(message: Message, site_map: Mapping[str, Target], source: str, now: float) -> list[Notice]:
    """A notice for each patient, or none from a kind of message that Vigil has no use for."""
    fields = Fields(message)
    results = ResultReader(fields, site_map, source, now)
    kind = message.text(message.header, 9)
    if kind == "ADT":
        return _movements(fields, results, source)
    if kind not in (*_RESULTS, *_ORDERS, *_PHARMACY, "RAS"):
        return []
    # The location in an order or result is where the patient once was, so it is left out.
    return [
        Notice(kind="update", source=source, record=_record(fields, results, kind, part), sent=fields.sent)
        for part in _patients(message)
    ]


def _patients(message: Message) -> list[list[Segment]]:
    whole = [segment for part in by_patient(message) for segment in part]
    return groups(whole, "PID") or [whole]


def _record(fields: Fields, results: ResultReader, kind: str, segments: list[Segment]) -> PatientRecord:
    news: dict[str, tuple[object, ...]] = {}
    if kind in _RESULTS:
        news["results"] = tuple(results.read(segments))
    elif kind == "RAS":
        news["administrations"] = tuple(read_administrations(fields, segments))
    else:
        news["prescriptions"] = tuple(read_prescriptions(fields, segments, pharmacy=kind in _PHARMACY))
        news["orders"] = tuple(read_orders(fields, segments)) if kind in _ORDERS else ()
    return read_patient(fields, segments).model_copy(update=news)


def _movements(fields: Fields, results: ResultReader, source: str) -> list[Notice]:
    message = fields.message
    event = message.text(message.header, 9, 2) or message.text(first(message.segments, "EVN"), 1)
    if event not in _EVENTS:
        return []
    notices = []
    for segments in _patients(message):
        beds = () if event in _NOT_YET_THERE else bed_names(message, first(segments, "PV1"))
        kind = "update" if event in _NEED_A_BED and not beds else _EVENTS[event]
        # Of an admission's observations, only such as the weight are of use.
        known = tuple(result for result in results.read(segments) if result.reading.signal in SIGNALS)
        notices.append(
            Notice(
                kind=kind,
                source=source,
                record=read_patient(fields, segments).model_copy(update={"results": known}),
                sent=fields.sent,
                beds=beds,
                other_patient=_retired_id(message, segments) if kind == "merge" else None,
            )
        )
    if _EVENTS[event] != "swap":
        return notices
    if len(notices) != 2:
        raise Unreadable("a swap needs two patients")
    return [notices[0].model_copy(update={"other_patient": notices[1].record.patient})]


def _retired_id(message: Message, segments: list[Segment]) -> str:
    merge = first(segments, "MRG")
    retired = identifier(message.text(merge, 1) or message.text(merge, 4), "patient id")
    if retired is None:
        raise Unreadable("a merge names no earlier patient id in MRG-1")
    return retired
