"""Numbers as people write them. Whether "1,200" is a thousand is settled by the rest of the file."""

import re
import unicodedata
from functools import cached_property

import numpy as np

from drivers.clinical.signals import SIGNALS
from drivers.clinical.units import conversion
from drivers.recordings.columns import SignalColumn
from drivers.recordings.sheet import Numbers, Sheet, is_empty

_CELL = re.compile(r"'?([+-]?[.,]?\d[\d.,' ]*(?:[eE][+-]?\d+)?)\s*(.*)", re.ASCII | re.DOTALL)
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d*)?")
_TYPESET = str.maketrans({"−": "-", "–": "-", "\u2019": "'"})
_YES_OR_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
_MAX_CELL = 64


def _split(cell: str) -> tuple[str, str] | None:
    """A cell's digits and marks, and the text after them."""
    match = len(cell) <= _MAX_CELL and _CELL.fullmatch(
        unicodedata.normalize("NFKC", cell).translate(_TYPESET)
    )
    return (match[1].rstrip(), match[2]) if match else None


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark that these digits prove, if they prove one."""
    if _EITHER_WAY.fullmatch(digits):
        return None
    if grouped := _GROUPED.fullmatch(digits):
        return grouped[2] or {",": ".", ".": ","}.get(grouped[1])
    return "," if "," in digits else "." if "." in digits else None


def is_number(cell: str) -> bool:
    parts = _split(cell)
    return parts is not None and not parts[1] and _value(parts[0], _decimal_mark(parts[0]) or ".") is not None


def _value(digits: str, mark: str) -> float | None:
    grouped = _GROUPED.fullmatch(digits)
    if grouped and grouped[1] != mark:
        digits = digits.replace(grouped[1], "")
    try:
        return float(digits.replace(mark, "."))
    except ValueError:
        return None


class NumberReader:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self._marks: dict[int, set[str]] = {}

    def read(self, place: int, signal: SignalColumn | None = None) -> Numbers:
        cells = self._sheet.cells[place]
        if not isinstance(cells, list):
            return cells
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = self._number(cell, place, signal)
            except ValueError as error:
                raise self._sheet.fault(place, cells.index(cell), str(error)) from None
        return np.array([values[cell] for cell in cells], dtype=np.float64)

    def _number(self, cell: str, place: int, column: SignalColumn | None) -> float:
        if is_empty(cell):
            return np.nan
        if column and cell.lower() in _YES_OR_NO and SIGNALS[column.signal].high == 1:
            return _YES_OR_NO[cell.lower()]
        digits, unit = _split(cell) or ("", "")
        if unit and not (
            column and conversion(column.signal, unit) == conversion(column.signal, column.unit)
        ):
            raise ValueError("is not a number in this column's unit")
        mark = self._usual_mark(place, digits) if _EITHER_WAY.fullmatch(digits) else _decimal_mark(digits)
        value = _value(digits, mark or ".")
        if value is None:
            raise ValueError("is not a number")
        return value

    def _usual_mark(self, place: int, digits: str) -> str:
        marks = self._marks_in(place) or self._marks_anywhere
        if len(marks) == 1:
            return next(iter(marks))
        if "." in digits and "," not in marks and self._sheet.delimiter != ";":
            return "."
        raise ValueError(
            "could have decimals or thousands; write it with no thousands mark, or add a final 0"
        )

    @cached_property
    def _marks_anywhere(self) -> set[str]:
        layout = self._sheet.layout
        places = [column.place for column in layout.signals if not SIGNALS[column.signal].is_word]
        return set().union(*map(self._marks_in, places if layout.tick_s is None else [layout.time, *places]))

    def _marks_in(self, place: int) -> set[str]:
        if place not in self._marks:
            cells = self._sheet.cells[place]
            split = filter(None, map(_split, set(cells) if isinstance(cells, list) else ()))
            self._marks[place] = set(filter(None, (_decimal_mark(digits) for digits, _ in split)))
        return self._marks[place]
