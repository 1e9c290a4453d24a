"""Whom and where a message is about."""

from drivers.protocols.hl7.message import Message, Segment
from drivers.protocols.values import Unreadable, identifier

_IDENTITY = frozenset(("PID", "PV1"))


def by_patient(message: Message) -> list[list[Segment]]:
    """Split where a second patient or location begins, so that no value goes to the one before."""
    parts: list[list[Segment]] = [[]]
    seen: set[str] = set()
    for segment in message.segments[1:]:
        name = segment[0]
        if name == "MSH":
            raise Unreadable("one frame holds two messages")
        if name in _IDENTITY and (name in seen or ("OBX" in seen and seen & _IDENTITY)):
            parts.append([])
            seen = set()
        seen.add(name)
        parts[-1].append(segment)
    return parts


def patient_id(message: Message, patient: Segment) -> str | None:
    return identifier(next(filter(None, message.repeats(patient, 3)), ""), "patient id")


def bed_names(message: Message, visit: Segment, *, legacy: bool = False) -> tuple[str, ...]:
    """The ways to write the location in PV1-3, fullest first. The last is the bed's own name."""
    if legacy:
        parts = message.text(visit, 3, 3, 1), "", message.text(visit, 3, 3, 2)
    else:
        parts = message.text(visit, 3, 1), message.text(visit, 3, 2), message.text(visit, 3, 3)
    unit, room, bed = (identifier(part, "bed") or "" for part in parts)
    names = []
    if bed and room:
        names += [f"{unit}^{room}^{bed}", f"{unit}-{room}-{bed}" if unit else f"{room}-{bed}"]
    if unit and bed:
        names += [f"{unit}^^{bed}", f"{unit}-{bed}"]
    elif unit and room:
        names += [f"{unit}^{room}", f"{unit}-{room}"]
    # An older Mindray with no bed number still names its unit, which its neighbours share.
    own = bed if legacy else bed or room or unit
    return (*names, own) if own else ()
