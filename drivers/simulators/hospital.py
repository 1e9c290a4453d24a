"""A hospital's admission, laboratory, ordering and pharmacy systems."""

from collections.abc import Iterator, Sequence
from functools import partial

from drivers.clinical.record import Allergy, Item, Medication, Notice, Result
from drivers.protocols.hl7.codes import LOCAL_SYSTEM, code_for
from drivers.protocols.hl7.message import escape
from drivers.protocols.hl7.times import write_time
from drivers.simulators.mllp import MllpSender, Writing, figure, join, location, segment

_EVENTS = {
    "admit": "A01",
    "transfer": "A02",
    "discharge": "A03",
    "swap": "A17",
    "merge": "A40",
    "update": "A08",
}
_STAGES = {"pending": "I", "preliminary": "P", "final": "F", "corrected": "C", "withdrawn": "W"}
_CONTROLS = {"active": "NW", "completed": "SC", "stopped": "DC", "withdrawn": "CA"}


class HospitalSender(MllpSender):
    async def send(self, notice: Notice) -> None:
        """Returns once every message that the notice needs has been acknowledged."""
        await self._send(messages(notice))


def messages(notice: Notice) -> Iterator[Writing]:
    """An ADT message, then one for each kind of news in the record. An update with only news has no ADT."""
    record = notice.record
    news = {
        "ORU^R01": [line for result in record.results for line in _result(result)],
        "ORM^O01": [line for order in record.orders for line in _order(order)],
        "RDE^O11": [line for drug in record.prescriptions for line in _prescription(drug)],
        "RAS^O17": [line for dose in record.administrations for line in _administration(dose)],
    }
    history = [
        *map(_allergy, record.allergies),
        *(_listed("DG1", item, action=21) for item in record.conditions),
        *(_listed("PR1", item, action=20) for item in record.procedures),
    ]
    if notice.kind != "update" or notice.beds or history or not any(news.values()):
        other = escape(notice.other_patient or "")
        merge = [f"MRG|{other}"] if notice.kind == "merge" else []
        swap = [f"PID|2||{other}", "PV1|2|I"] if notice.kind == "swap" else []
        visit = f"PV1|1|I|{'^'.join(location(notice.beds))}"
        yield partial(_message, notice, f"ADT^{_EVENTS[notice.kind]}", [*merge, visit, *history, *swap])
    for kind, segments in news.items():
        if segments:
            yield partial(_message, notice, kind, segments)


def _message(notice: Notice, kind: str, segments: Sequence[str], control_id: str) -> bytes:
    record = notice.record
    given, _, family = record.name.rpartition(" ")
    header = {3: "VIGIL_HOSPITAL", 7: write_time(notice.sent), 9: kind, 10: control_id, 11: "T", 12: "2.5"}
    person = {
        1: 1,
        3: "~".join(map(escape, (record.patient, *record.other_ids))),
        5: f"{escape(family)}^{escape(given)}",
        7: f"{record.birth_date:%Y%m%d}" if record.birth_date else "",
        8: escape(record.sex[:1].upper()),
    }
    return join((segment("MSH", header), segment("PID", person), *segments))


def _coded(item: Item) -> str:
    return f"{escape(item.code)}^{escape(item.text)}"


def _allergy(allergy: Allergy) -> str:
    fields = {
        3: _coded(allergy),
        4: escape(allergy.severity),
        5: escape(allergy.reaction),
        6: "D" if allergy.status == "withdrawn" else "A",
        11: write_time(allergy.time),
        17: "I" if allergy.status == "stopped" else "",
    }
    return segment("IAM", fields)


def _listed(name: str, item: Item, action: int) -> str:
    done = "D" if item.status == "withdrawn" else "A"
    return segment(name, {3: _coded(item), 5: write_time(item.time), action: done})


def _result(result: Result) -> Iterator[str]:
    reading = result.reading
    loinc = code_for("LN", reading.signal)
    code = f"{loinc}^{reading.signal}^LN" if loinc else f"{escape(reading.signal)}^^{LOCAL_SYSTEM}"
    if result.bound is not None:
        kind, value = "SN", f"{result.bound[0]}^{figure(result.bound[1])}"
    elif isinstance(reading.value, str):
        kind, value = "ST", escape(reading.value)
    else:
        kind, value = "NM", figure(reading.value)
    yield segment("OBR", {3: escape(result.id), 4: code, 7: write_time(reading.device_time), 15: "BLD"})
    yield segment(
        "OBX", {1: 1, 2: kind, 3: code, 5: value, 6: escape(reading.unit), 11: _STAGES[result.status]}
    )


def _control(item: Item, control: str = "") -> str:
    stands = "CM" if item.status == "completed" else ""
    fields = {1: control or _CONTROLS[item.status], 2: escape(item.id), 5: stands, 9: write_time(item.time)}
    return segment("ORC", fields)


def _order(order: Item) -> tuple[str, ...]:
    return _control(order), segment("OBR", {2: escape(order.id), 4: _coded(order)})


def _prescription(drug: Medication) -> tuple[str, ...]:
    encoded = segment("RXE", {2: _coded(drug), 3: figure(drug.dose), 5: escape(drug.unit)})
    return _control(drug), encoded, f"RXR|{escape(drug.route)}"


def _administration(dose: Medication) -> tuple[str, ...]:
    given = {
        1: 0,
        2: 1,
        3: write_time(dose.time),
        5: _coded(dose),
        6: figure(dose.dose),
        7: escape(dose.unit),
        21: "D" if dose.status == "withdrawn" else "A",
    }
    return _control(dose, "RE"), segment("RXA", given), f"RXR|{escape(dose.route)}"
