"""Who a patient is, with the allergies, diagnoses and procedures that come alongside."""

from collections.abc import Iterator

from drivers.clinical.record import Allergy, Item, PatientRecord, Status
from drivers.protocols.hl7.fields import Fields
from drivers.protocols.hl7.message import Segment, first, printable
from drivers.protocols.hl7.places import patient_id
from drivers.protocols.hl7.times import read_date
from drivers.protocols.values import Unreadable, identifier

_SEXES = {"F": "female", "M": "male", "O": "other", "A": "other"}
_SEVERITIES = {"SV": "severe", "MO": "moderate", "MI": "mild", "U": ""}
# Social security, licence, passport, account and visit numbers could equal another patient's hospital number.
_NOT_PATIENT_NUMBERS = ("SS", "DL", "PPN", "AN", "VN")
_NO_ALLERGY = {"nka", "nkda", "none", "no known allergies", "no known allergy", "no known drug allergies"}


def read_patient(fields: Fields, segments: list[Segment]) -> PatientRecord:
    message, person = fields.message, first(segments, "PID")
    patient = patient_id(message, person) or identifier(message.text(person, 2), "patient id")
    if patient is None:
        raise Unreadable("the message names no patient in PID-3")
    listed = zip(message.repeats(person, 3), message.repeats(person, 3, 5), strict=True)
    others = (printable(name) for name, kind in listed if kind not in _NOT_PATIENT_NUMBERS)
    family, given = fields.text(person, 5), fields.text(person, 5, 2)
    return PatientRecord(
        patient=patient,
        other_ids=tuple(name for name in dict.fromkeys(others) if name not in ("", patient)),
        name=printable(f"{given} {family}"),
        birth_date=read_date(fields.text(person, 7)),
        sex=_SEXES.get(fields.text(person, 8).upper(), ""),
        allergies=tuple(_allergies(fields, segments)),
        conditions=tuple(_coded(fields, segments, "DG1", "active", action=21)),
        procedures=tuple(_coded(fields, segments, "PR1", "completed", action=20)),
    )


def _allergies(fields: Fields, segments: list[Segment]) -> Iterator[Allergy]:
    """The allergen is the id, so that an IAM can withdraw what an AL1 said."""
    for segment in segments:
        text = fields.label(segment, 3) if segment[0] in ("AL1", "IAM") else ""
        if not text or text.casefold() in _NO_ALLERGY:
            continue
        standing = fields.text(segment, 17)
        withdrawn = (segment[0] == "IAM" and fields.text(segment, 6) == "D") or standing == "E"
        reactions = zip(
            fields.message.repeats(segment, 5, 2), fields.message.repeats(segment, 5), strict=True
        )
        yield Allergy(
            id=fields.text(segment, 3) or text,
            text=text,
            code=fields.text(segment, 3),
            status="withdrawn" if withdrawn else "stopped" if standing == "I" else "active",
            time=fields.time(segment),
            reaction=printable(", ".join(words or code for words, code in reactions)),
            severity=_SEVERITIES.get(fields.text(segment, 4), fields.label(segment, 4)),
        )


def _coded(fields: Fields, segments: list[Segment], name: str, status: Status, action: int) -> Iterator[Item]:
    for segment in (each for each in segments if each[0] == name):
        code = fields.text(segment, 3)
        if text := fields.text(segment, 3, 2) or fields.text(segment, 4) or code:
            stands = "withdrawn" if fields.text(segment, action) == "D" else status
            yield Item(id=code or text, text=text, code=code, status=stands, time=fields.time(segment))
