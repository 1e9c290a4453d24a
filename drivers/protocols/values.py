"""What every decoder does with the values that it finds: read them, then choose one for each signal."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drivers.clinical.reading import Reading, Report, Validity, make_reading
from drivers.clinical.record import Notice
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import Meaning

MAX_VALUES = 1000
MAX_NAME = 128
MAX_TEXT = 256

# A comma before exactly three digits may group thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)


class Unreadable(Exception):
    """A frame or message that gives no report. The text says why, and quotes none of its content."""


Outcome = Sequence[Report | Notice] | Unreadable
"""What one frame gave. A good frame, such as a waveform, may give nothing."""


def chunks(data: bytes, size: int = 64 * 1024) -> Iterator[bytes]:
    return (data[start : start + size] for start in range(0, len(data), size))


class Candidate(NamedTuple):
    """A value as sent. `meaning` is None for an unknown code; `instance` tells apart two with one code."""

    code: str
    meaning: Meaning | None
    value: float | str | None
    unit: str
    validity: Validity
    device_time: float | None
    instance: str = ""


def number(text: str) -> float | None:
    """A plain decimal number. `float` alone would also take "nan" and "1_0"."""
    text = text.strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def identifier(text: str, what: str) -> str | None:
    """A patient, bed or device name, or None if empty. Cutting a long one short could merge two."""
    text = text.strip()
    if len(text) > MAX_NAME or not text.isprintable():
        raise Unreadable(f"the {what} is longer than {MAX_NAME} characters or is not printable")
    return text or None


def choose(candidates: Sequence[Candidate], source: str, arrival_time: float) -> tuple[Reading, ...]:
    """One reading for each signal: valid first, then by rank, then the newest, then the first sent.

    Every other candidate is kept under its own code.
    """
    if len(candidates) > MAX_VALUES:
        raise Unreadable(f"the message holds more than {MAX_VALUES} values")
    best: dict[str, tuple[tuple[bool, int, float, int], Reading]] = {}
    for place, candidate in enumerate(candidates):
        if candidate.meaning is not None:
            signal, rank = candidate.meaning
            reading = _reading(signal, candidate, source, arrival_time)
            order = (reading.value is None, rank, -(candidate.device_time or 0), place)
            if signal not in best or order < best[signal][0]:
                best[signal] = order, reading
    chosen = {order[-1]: reading for order, reading in best.values()}
    readings: dict[str, Reading] = {}
    for place, candidate in enumerate(candidates):
        kept = chosen.get(place) or _reading(
            _spare_name(candidate, place, readings), candidate, source, arrival_time
        )
        readings[kept.signal] = kept
    return tuple(readings.values())


def _spare_name(candidate: Candidate, place: int, taken: dict[str, Reading]) -> str:
    """The candidate's code, unless that would pass for a known signal or repeat a name in the report."""
    name = candidate.code[:MAX_NAME]
    if candidate.instance and name in taken:
        name = f"{name}@{candidate.instance[:MAX_NAME]}"
    while name in taken or name in SIGNALS:
        name = f"{name}#{place + 1}"
    return name


def _reading(signal: str, candidate: Candidate, source: str, arrival_time: float) -> Reading:
    value = candidate.value
    return make_reading(
        signal,
        value[:MAX_TEXT] if isinstance(value, str) else value,
        candidate.unit[:MAX_NAME],
        source=source,
        device_time=candidate.device_time,
        arrival_time=arrival_time,
        code=candidate.code[:MAX_NAME],
        validity=candidate.validity,
    )
