"""Each row's `t_s`, from a column that counts or from a clock."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from drivers.recordings.dates import DAY_S, Stamp, read_stamp
from drivers.recordings.numbers import NumberReader, is_number
from drivers.recordings.sheet import Numbers, Sheet

Rows = NDArray[np.intp]

MAX_T_S = 4e9

_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064.
_EARLIEST_EPOCH_MS = 1e11
_COMPACT_DIGITS = (8, 12, 14)


def read_times(sheet: Sheet, numbers: NumberReader, cases: Sequence[Rows]) -> Numbers:
    """A count is kept as it is. A clock counts from each case's earliest row."""
    layout = sheet.layout
    cells = sheet.cells[layout.time]
    if layout.tick_s is not None:
        times = numbers.read(layout.time)
        times = times if layout.tick_s == 1 else np.round(times * layout.tick_s, 6)
    elif not isinstance(cells, list):
        times = _from_numbers(sheet, cells, cases)
    elif is_number(cells[0]) and not (len(cells[0]) in _COMPACT_DIGITS and cells[0].startswith(("19", "20"))):
        times = _from_numbers(sheet, numbers.read(layout.time), cases)
    else:
        times = _from_stamps(sheet, _stamps(sheet, cells), cases)
    _check(sheet, np.abs(times) <= MAX_T_S, "is not a time in seconds")
    return times


def _check(sheet: Sheet, good: NDArray[np.bool_] | list[bool], cause: str) -> None:
    if not np.all(good):
        raise sheet.fault(sheet.layout.time, int(np.argmin(good)), cause)


def _from_numbers(sheet: Sheet, values: Numbers, cases: Sequence[Rows]) -> Numbers:
    """Seconds from any origin, or milliseconds since 1970."""
    _check(sheet, np.isfinite(values), "is not a time")
    if values.min() >= _SPREADSHEET_DAYS[0] and values.max() <= _SPREADSHEET_DAYS[1]:
        cause = "could be a spreadsheet's day number or seconds; format it as a date, or call the column t_s"
        raise sheet.fault(sheet.layout.time, 0, cause)
    return _from_earliest(values / 1000 if values.min() >= _EARLIEST_EPOCH_MS else values, cases)


def _stamps(sheet: Sheet, cells: list[str]) -> list[Stamp]:
    if sheet.layout.date is not None and (first := read_stamp(cells[0])) and not first.has_date:
        cells = [
            f"{day} {clock}" if clock else ""
            for day, clock in zip(sheet.cells[sheet.layout.date], cells, strict=True)
        ]
    known = {cell: stamp for cell in set(cells) if (stamp := read_stamp(cell))}
    _check(sheet, [cell in known for cell in cells], "is not a date and time, such as 2024-03-25 14:30:00")
    stamps = [known[cell] for cell in cells]
    _check(sheet, [stamp.has_date == stamps[0].has_date for stamp in stamps], "has a date only in some rows")
    _check(
        sheet, [stamp.has_zone == stamps[0].has_zone for stamp in stamps], "has a time zone only in some rows"
    )
    return stamps


def _from_stamps(sheet: Sheet, stamps: list[Stamp], cases: Sequence[Rows]) -> Numbers:
    both = np.array([stamp[:2] for stamp in stamps], dtype=np.float64).T
    if not stamps[0].has_date:
        for rows in cases:
            # With no date, a step back of over half a day is midnight.
            both[:, rows[1:]] += DAY_S * np.cumsum(np.diff(both[0, rows]) < -DAY_S / 2)
    possible = [_from_earliest(times, cases) for times in both if not np.isnan(times).any()]
    if not possible:
        row = int(np.isnan(both).argmax(axis=1).max())
        raise sheet.fault(
            sheet.layout.time, row, "has its day and month in another order than an earlier row"
        )
    _check(sheet, possible[0] == possible[-1], "could be day first or month first; write dates as 2024-03-25")
    return possible[0]


def _from_earliest(times: Numbers, cases: Sequence[Rows]) -> Numbers:
    counted = np.empty_like(times)
    for rows in cases:
        counted[rows] = times[rows] - times[rows].min()
    # A float holds a date to a quarter of a microsecond, so finer digits are noise.
    return np.round(counted, 6)
