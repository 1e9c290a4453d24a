"""Laboratory results."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Literal

from drivers.clinical.reading import Validity, make_reading
from drivers.clinical.record import Result
from drivers.clinical.signals import SIGNALS, Kind
from drivers.clinical.site_map import Target
from drivers.clinical.units import conversion
from drivers.protocols.hl7 import codes
from drivers.protocols.hl7.fields import Fields, item_id
from drivers.protocols.hl7.message import Segment, first, groups, printable
from drivers.protocols.values import MAX_NAME, number

Stage = Literal["pending", "preliminary", "final", "corrected", "withdrawn"]
Bound = tuple[Literal["<", ">"], float]

# By OBX-11, or by OBR-25 where that is empty. Any other letter is taken as preliminary.
_STAGES: dict[str, Stage] = {
    "I": "pending",
    "O": "pending",
    "": "final",
    "F": "final",
    "U": "final",
    "C": "corrected",
    "D": "withdrawn",
    "W": "withdrawn",
    "X": "withdrawn",
    "N": "withdrawn",
}
_VALUE_TYPES = ("", "NM", "SN", "ST", "TX", "FT", "CE", "CWE", "CNE", "IS", "ID")
_COMPARED = re.compile(r"([<>≤≥]=?|=)?(.*)")


class ResultReader:
    """The site's map is applied here already, so that a bound is converted along with its reading."""

    def __init__(self, fields: Fields, site_map: Mapping[str, Target], source: str, now: float) -> None:
        self._fields = fields
        self._site_map = site_map
        self._source = source
        self._now = now

    def read(self, segments: list[Segment]) -> Iterator[Result]:
        text = self._fields.text
        repeats: Counter[str] = Counter()
        for order, specimen, rows in _by_order(segments):
            for row in rows:
                collected = self._fields.time(order, specimen, row, self._fields.message.header)
                # The laboratory's number for the order outlasts a correction, even one of the time.
                request = text(order, 3) or text(order, 2) or collected
                name = item_id(request, text(row, 3) or text(row, 3, 2), text(row, 4) or "1")
                repeats[name] += 1
                name = name if repeats[name] == 1 else item_id(name, repeats[name])
                if result := self._result(name, row, text(row, 11) or text(order, 25), collected):
                    yield result

    def _result(self, name: str, row: Segment, status: str, collected: float | None) -> Result | None:
        fields = self._fields
        code, signal, unit, unit_is_known = self._test(row)
        kind, stage = fields.text(row, 2), _STAGES.get(status, "preliminary")
        parts = fields.message.components(row, 5)
        # "U" makes a result final without sending it again, and must not blank it.
        if not code or kind not in _VALUE_TYPES or (status == "U" and not any(parts)):
            return None
        value: float | str | None = None
        bound = None
        if stage not in ("pending", "withdrawn") and unit_is_known:
            value, bound = _quantity(parts, kind)
            if value is None and bound is None and signal not in SIGNALS and kind != "NM":
                value = (printable("".join(parts)) if kind == "SN" else fields.label(row, 5)) or None
        bound = bound and _converted(bound, signal, unit)
        reading = make_reading(
            signal,
            value,
            unit,
            source=self._source,
            device_time=collected,
            arrival_time=self._now,
            code=code,
            validity=Validity.QUESTIONABLE if bound else Validity.VALID,
        )
        return Result(id=name, status=stage, reading=reading, bound=bound)

    def _test(self, row: Segment) -> tuple[str, str, str, bool]:
        """The code, the signal, the unit, and whether a number can be understood with that unit."""
        identity = self._fields.message.components(row, 3)
        code, meaning = codes.identify(identity, "LN")
        system = self._fields.text(row, 3, 3)
        if meaning is None and system != "L" and not system.startswith("99"):
            meaning = codes.meaning("LN", code)  # Laboratories put all sorts in place of "LN".
        code = printable(code)[:MAX_NAME]
        unit = printable(codes.unit(self._fields.message.components(row, 6)))[:MAX_NAME]
        if target := self._site_map.get(code.lower()):
            return code, target.signal, target.unit or unit, True
        # A blood gas's saturation and temperature are not what the monitor shows now.
        if meaning and SIGNALS[meaning.signal].kind in (Kind.LABORATORY, Kind.FIXED):
            known = bool(unit) or not codes.needs_unit(meaning.signal)
            return code, meaning.signal, codes.unit_of_test(code, unit), known
        return code, f"{code}#1" if code in SIGNALS else code, unit, True


def _by_order(segments: list[Segment]) -> Iterator[tuple[Segment, Segment, list[Segment]]]:
    """Each order with its specimen and rows. Rows before the first order have neither."""
    orders = groups(segments, "OBR")
    before = segments[: len(segments) - sum(map(len, orders))]
    for group in (before, *orders):
        specimen = first(group, "SPM") or first(before, "SPM")
        yield first(group, "OBR"), specimen, [segment for segment in group if segment[0] == "OBX"]


def _quantity(parts: list[str], kind: str) -> tuple[float | None, Bound | None]:
    """A number, or a bound written as `>^10` or `>10`. A range or a ratio is neither."""
    used = 2 if kind == "SN" and number(parts[0]) is None else 1
    match = _COMPARED.fullmatch("".join(parts[:used]).strip())
    value = number(match[2]) if match and not any(parts[used:]) else None
    if match is None or value is None or not math.isfinite(value):
        return None, None
    if match[1] in (None, "="):
        return value, None
    return None, ("<" if match[1][0] in "<≤" else ">", value)


def _converted(bound: Bound, signal: str, unit: str) -> Bound | None:
    factors = conversion(signal, unit) if signal in SIGNALS else (1.0, 0.0)
    if factors is None:
        return None
    limit = round(bound[1] * factors[0] + factors[1], 6)
    return (bound[0], limit) if math.isfinite(limit) else None
