"""What the hospital has sent about a patient. That it sent nothing does not mean that there is nothing."""

from appliance.api.messages import RecordView
from appliance.console.text import Line, Span, flow, wrap


def banner(record: RecordView, width: int) -> list[Line]:
    """The name and every allergy, never cut short."""
    name = wrap(record.name, width, "strong") if record.name else []
    if record.allergies:
        return flow(name + wrap(f"ALLERGIES: {'; '.join(record.allergies)}", width, "warning"), width)
    return flow(name + wrap("Allergies: NOT KNOWN, none sent", width), width)


def details(record: RecordView, width: int) -> list[Line]:
    lists = {
        "Conditions": record.conditions,
        "Orders": record.orders,
        "Prescriptions": record.prescriptions,
        "Administrations": record.administrations,
    }
    lines: list[Line] = []
    for title, items in lists.items():
        lines.append([Span(f"{title}:", "strong") if items else Span(f"{title}: none sent", "dim")])
        lines += [line for item in items for line in wrap(f"  - {item}", width)]
    return lines
