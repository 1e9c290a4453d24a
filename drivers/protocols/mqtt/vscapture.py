"""Reports from VSCapture: an array with an object for each value."""

import re
from collections.abc import Iterator
from datetime import datetime

from drivers.clinical.reading import Report
from drivers.clinical.spellings import fold
from drivers.protocols.fhir.tree import Node, text
from drivers.protocols.mqtt.assembly import Origin, by_time, named
from drivers.protocols.values import Candidate, Unreadable, identifier

# .NET writes the computer's own date and time separators.
_STAMP = re.compile(r"(\d\d)[-/.](\d\d)[-/.](\d{4}) (\d\d)[:.](\d\d)[:.](\d\d)(\.\d{1,6})?", re.ASCII)


def read(rows: list[Node], source: str, arrival_time: float) -> list[Report]:
    return by_time(_values(rows), source, arrival_time)


def _values(rows: list[Node]) -> Iterator[tuple[Origin, Candidate]]:
    for row in rows:
        code, sent = text(row, "PhysioID"), text(row, "Value")
        time = _time(text(row, "Timestamp"))
        # VSCapture never groups thousands, so any comma is a decimal comma.
        if candidate := named(fold(code), code, None if sent == "-" else sent.replace(",", "."), "", time):
            device = identifier(text(row, "DeviceID"), "device id") or ""
            yield Origin(device=device, simulated=text(row, "Simulated") == "true"), candidate


def _time(stamp: str) -> float:
    """Day first, and local to this machine, because its age is judged by this machine's clock."""
    try:
        if parts := _STAMP.fullmatch(stamp):
            return datetime.fromisoformat(parts.expand(r"\3-\2-\1T\4:\5:\6\7")).timestamp()
    except (ValueError, OverflowError):
        pass
    raise Unreadable("a VSCapture time is not like 25-03-2024 14:30:00")
