"""Orders, prescriptions and the doses given."""

from collections.abc import Iterator

from drivers.clinical.record import Item, Medication, Status
from drivers.protocols.hl7.fields import Fields, item_id
from drivers.protocols.hl7.message import Segment, first, groups, printable

# By ORC-1 (what to do), then by ORC-5 (how the order stands). Anything else is active.
_STATUSES: dict[str, Status] = {
    **dict.fromkeys(("CA", "CR", "OC"), "withdrawn"),
    **dict.fromkeys(("DC", "DR", "OD", "HD", "OH", "RP", "RU"), "stopped"),
    "CM": "completed",
}
_PRESCRIPTION_FIELDS = {"RXE": (2, 3, 5), "RXO": (1, 2, 4)}  # Drug, dose and unit; the pharmacy's first.
_NOT_GIVEN = ("RE", "NA")
_UNKNOWN_AMOUNT = 999


def read_orders(fields: Fields, segments: list[Segment]) -> Iterator[Item]:
    for group in _by_order(segments):
        if not _drug(group):
            requests = [segment for segment in group if segment[0] == "OBR"]
            text = printable(", ".join(fields.label(request, 4) for request in requests))
            yield _order(fields, group, text, fields.text(first(group, "OBR"), 4))


def read_prescriptions(fields: Fields, segments: list[Segment], *, pharmacy: bool) -> Iterator[Medication]:
    """From the `pharmacy`, an order with no drug in it is the end of a prescription."""
    for group in _by_order(segments):
        drug = _drug(group)
        if drug or pharmacy:
            name, dose, unit = _PRESCRIPTION_FIELDS[drug[0] if drug else "RXE"]
            following = group[group.index(drug) :] if drug else []
            yield Medication(
                **dict(_order(fields, group, fields.label(drug, name), fields.text(drug, name))),
                dose=fields.amount(drug, dose),
                unit=_unit(fields, drug, unit),
                route=fields.text(first(following, "RXR") or first(group, "RXR"), 1),
            )


def read_administrations(fields: Fields, segments: list[Segment]) -> Iterator[Medication]:
    for group in groups(segments, "ORC") or [segments]:
        order = _number(fields, group)
        for place, dose in enumerate(group):
            if dose[0] != "RXA":
                continue
            # Many senders never advance the dose counter in RXA-2, so the time tells doses apart.
            time = fields.time(dose, fields.message.header)
            struck_out = fields.text(dose, 21) == "D" or _status(fields, first(group, "ORC")) == "withdrawn"
            amount = fields.amount(dose, 6)
            yield Medication(
                id=item_id(order, fields.text(dose, 5) or fields.label(dose, 5), fields.text(dose, 2), time),
                text=fields.label(dose, 5),
                code=fields.text(dose, 5),
                status="withdrawn" if struck_out or fields.text(dose, 20) in _NOT_GIVEN else "completed",
                time=time,
                dose=None if amount == _UNKNOWN_AMOUNT and not _unit(fields, dose, 7) else amount,
                unit=_unit(fields, dose, 7),
                route=fields.text(first(group[place:], "RXR"), 1),
            )


def _by_order(segments: list[Segment]) -> list[list[Segment]]:
    return groups(segments, "ORC") or groups(segments, "OBR") or groups(segments, "RXE")


def _drug(group: list[Segment]) -> Segment:
    return next(filter(None, (first(group, name) for name in _PRESCRIPTION_FIELDS)), [])


def _order(fields: Fields, group: list[Segment], text: str, code: str) -> Item:
    control = first(group, "ORC")
    time = fields.time(first(group[::-1], "TQ1"), control, fields.message.header)
    name = _number(fields, group) or item_id(code or text, time)
    return Item(id=name, text=text, code=code, status=_status(fields, control), time=time)


def _number(fields: Fields, group: list[Segment]) -> str:
    """The placer's number, which every message about the order carries, else the filler's."""
    numbers = (fields.text(first(group, name), field) for field in (2, 3) for name in ("ORC", "OBR"))
    return next(filter(None, numbers), "")


def _status(fields: Fields, control: Segment) -> Status:
    return _STATUSES.get(fields.text(control, 1)) or _STATUSES.get(fields.text(control, 5), "active")


def _unit(fields: Fields, segment: Segment, field: int) -> str:
    """The unit's code, unless that is only a number in the sender's own table."""
    code = fields.text(segment, field)
    return fields.label(segment, field) if not code or code.isdigit() else code
