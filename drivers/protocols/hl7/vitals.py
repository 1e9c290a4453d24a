"""The measurements in a monitor's OBX rows. This is on the alarm path."""

from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import Meaning
from drivers.protocols.hl7 import codes
from drivers.protocols.hl7.message import Message, Segment
from drivers.protocols.values import Candidate, number

LAST_RESORT = 1000
"""Added to the rank of a source that should be used only when there is no other."""

_FLAGS = {
    "INV": Validity.INVALID,
    "NAV": Validity.INVALID,
    "TEST": Validity.INVALID,
    "QUES": Validity.QUESTIONABLE,
    "CAL": Validity.CALIBRATING,
}
_NUMERIC_TYPES = ("NM", "SN")
_TEXT_TYPES = ("ST", "TX", "CE", "CWE", "CNE", "IS", "ID")
_PENDING_OR_WITHDRAWN = ("I", "D", "W")
_SETTING_METHODS = ("MSET", "ASET")
_METRIC_DEPTH = 4
_PADDING = [""] * 18
_DESCRIPTION = itemgetter(2, 3, 4, 6, 8, 11, 17)
_MAX_REMEMBERED = 4096
_MAX_REMEMBERED_LENGTH = 400


class _Layout(NamedTuple):
    """All that a row says apart from its value and time. `code` is empty if it measures nothing."""

    code: str
    meaning: Meaning | None = None
    unit: str = ""
    flagged: Validity | None = None
    instance: str = ""
    wants_number: bool = False
    demo: bool = False


class RowReader:
    """A monitor describes its rows in the same way every time, so each description is worked out once."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[object, ...], _Layout] = {}

    def read(
        self,
        message: Message,
        dialect: codes.Dialect,
        rows: list[Segment],
        times: Mapping[str, float],
        otherwise: float | None,
    ) -> tuple[list[Candidate], bool]:
        """The rows' values, and whether any is marked as simulated. `otherwise` dates a row with no time."""
        sender = message.marks, message.encoding, dialect.name
        candidates = []
        simulated = False
        for row in rows:
            fields = row + _PADDING
            description = _DESCRIPTION(fields)
            layout = self._layouts.get((sender, description))
            if layout is None:
                layout = _layout(message, dialect, row)
                self._remember((sender, description), layout, sum(map(len, description)))
            code, meaning, unit, flagged, instance, wants_number, demo = layout
            simulated |= demo
            if not code:
                continue
            value: float | str | None
            validity = Validity.VALID
            if not wants_number:
                value = message.text(row, 5, 2) or message.text(row, 5) or None
            else:
                value = number(fields[5])
                if value is None:
                    value, validity = _structured_number(message, row)
                if value in codes.NO_VALUE:
                    value = None
            time = times.get(fields[14], otherwise)
            candidates.append(Candidate(code, meaning, value, unit, flagged or validity, time, instance))
        return candidates, simulated

    def _remember(self, key: tuple[object, ...], layout: _Layout, length: int) -> None:
        if len(self._layouts) >= _MAX_REMEMBERED:
            self._layouts.clear()
        if length <= _MAX_REMEMBERED_LENGTH:
            self._layouts[key] = layout


def _layout(message: Message, dialect: codes.Dialect, row: Segment) -> _Layout:
    kind, status, instance = message.text(row, 2), message.text(row, 11), message.text(row, 4)
    flags = message.repeats(row, 8)
    code, meaning = codes.identify(message.components(row, 3), dialect.system)
    meaning = meaning and _placed(meaning, dialect, instance, message.text(row, 17))
    # What is left out here is a device, a waveform or a withdrawn result.
    readable = kind in _NUMERIC_TYPES or kind in _TEXT_TYPES or (not kind and meaning is not None)
    if not readable or status in _PENDING_OR_WITHDRAWN:
        return _Layout("", demo="DEMO" in flags)
    unit = codes.unit_of_test(code, codes.unit(message.components(row, 6)))
    unusable = status == "X" or (meaning and not unit and codes.needs_unit(meaning.signal))
    flagged = next((_FLAGS[flag] for flag in flags if flag in _FLAGS), Validity.INVALID if unusable else None)
    wants_number = not SIGNALS[meaning.signal].is_word if meaning else kind in _NUMERIC_TYPES
    return _Layout(code, meaning, unit, flagged, instance, wants_number, "DEMO" in flags)


def _placed(meaning: Meaning, dialect: codes.Dialect, instance: str, method: str) -> Meaning | None:
    """What a vital's code means here. Below a metric it is a facet, such as a limit."""
    levels = instance.split(".")
    if len(levels) > _METRIC_DEPTH or method in _SETTING_METHODS:
        return None
    home = dialect.modules.get(meaning.signal)
    if home is not None and levels[1:2] != [home]:
        return Meaning(meaning.signal, meaning.rank + LAST_RESORT)
    return meaning


def _structured_number(message: Message, row: Segment) -> tuple[float | None, Validity]:
    parts = message.components(row, 5)
    if message.text(row, 2) == "SN" and len(parts) > 1:
        if parts[0] not in ("", "=") or any(parts[2:]):
            return None, Validity.QUESTIONABLE  # A bound or a ratio.
        parts = parts[1:2]
    if parts[0].startswith(("(", "<", ">")):
        return None, Validity.QUESTIONABLE
    return None if any(parts[1:]) else number(parts[0]), Validity.VALID
