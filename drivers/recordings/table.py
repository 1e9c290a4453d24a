"""A recording from a table with one row for each moment."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drivers.clinical.errors import InputError
from drivers.clinical.phase import Phase
from drivers.clinical.reading import Reading, make_reading
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import fold
from drivers.recordings.case import Case, Moment, Recording
from drivers.recordings.columns import SignalColumn
from drivers.recordings.delimited import MAX_BYTES, read_delimited
from drivers.recordings.numbers import NumberReader
from drivers.recordings.parquet import read_parquet
from drivers.recordings.sheet import Numbers, Sheet, is_empty
from drivers.recordings.times import Rows, read_times
from drivers.recordings.vital import is_vital, read_vital

SOURCE = "recording"
PHASE = "phase"
"""The signal of a reading whose value is a `Phase`."""

_MAX_WORD = 256
_BLOCK_ROWS = 4096
_PHASES = {fold(phase): phase.value for phase in Phase}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a spreadsheet or archive; save the table as CSV",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save the table as CSV",
}


class _Track(NamedTuple):
    """One column's values. For a signal that is a word, they are places in `words`."""

    signal: str
    unit: str
    header: str
    values: Numbers
    words: list[str]


def read_recording(path: Path) -> Recording:
    """Every fault in the file is raised here, so none can interrupt a case part-way."""
    sheet = _read_sheet(path)
    layout = sheet.layout
    if len(sheet.cells[layout.time]) == 0:
        raise InputError(f"{path}: the table has no rows")
    numbers = NumberReader(sheet)
    rows_by_case = _rows_by_case(sheet)
    times = read_times(sheet, numbers, list(rows_by_case.values()))
    tracks = [_track(sheet, numbers, column) for column in layout.signals]
    if layout.bis_quality is not None:
        quality = numbers.read(layout.bis_quality)
        tracks = [_without_unmeasured(track, quality) if track.signal == "bis" else track for track in tracks]
    if layout.phase is not None:
        tracks.append(_phases(sheet, layout.phase))
    return Recording(
        cases=[
            Case(
                name,
                _Moments(rows, times, tracks),
                (float(times[rows].min()), float(times[rows].max())),
                _traits(sheet, rows),
            )
            for name, rows in rows_by_case.items()
        ],
        unknown_columns=layout.unknown,
        spare_columns=layout.spare,
    )


def _read_sheet(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            start = file.peek(8)[:8]
            if is_vital(start):
                return read_vital(path, file)
            if path.suffix.lower() == ".vital":
                raise InputError(f"{path}: not a Vital Recorder file")
            if start.startswith(b"PAR1"):
                return read_parquet(path)
            for mark, cause in _OTHER_FORMATS.items():
                if start.startswith(mark):
                    raise InputError(f"{path}: the file is {cause}")
            return read_delimited(path, file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"{path}: {os.strerror(error.errno or 0)}") from None


def _rows_by_case(sheet: Sheet) -> dict[str | None, Rows]:
    """Each case's rows, with the cases in the order in which they first appear."""
    place = sheet.layout.case
    everything: dict[str | None, Rows] = {None: np.arange(len(sheet.cells[sheet.layout.time]))}
    if place is None:
        return everything
    cells = sheet.cells[place]
    if isinstance(cells, list):
        keys, empty = np.array(cells, dtype=object), np.array([not cell for cell in cells])
    else:
        keys, empty = cells, np.isnan(cells)
    if empty.all():
        return everything
    if empty.any():
        raise sheet.fault(place, int(empty.argmax()), "does not say which case the row belongs to")
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1)
    return {_case_name(keys[rows[0]]): rows for rows in sorted(groups, key=lambda rows: int(rows[0]))}


def _case_name(key: str | float) -> str:
    return key if isinstance(key, str) else str(key).removesuffix(".0")


def _traits(sheet: Sheet, rows: Rows) -> dict[str, str]:
    """From the first of the case's rows that gives each."""
    traits = {}
    for name, place in sheet.layout.traits:
        cells = (_case_name(sheet.cells[place][row]) for row in rows)
        if given := next((cell for cell in cells if not is_empty(cell)), None):
            traits[name] = given[:_MAX_WORD].lower()
    return traits


def _track(sheet: Sheet, numbers: NumberReader, column: SignalColumn) -> _Track:
    header, cells = sheet.layout.headers[column.place], sheet.cells[column.place]
    if not SIGNALS[column.signal].is_word or not isinstance(cells, list):
        return _Track(column.signal, column.unit, header, numbers.read(column.place, column), [])
    words = [word for word in dict.fromkeys(cells) if not is_empty(word)]
    if long := next((word for word in words if len(word) > _MAX_WORD), None):
        raise sheet.fault(column.place, cells.index(long), f"is longer than {_MAX_WORD} characters")
    places = {word: place for place, word in enumerate(words)}
    return _Track(column.signal, "", header, np.array([places.get(cell, np.nan) for cell in cells]), words)


def _without_unmeasured(bis: _Track, quality: Numbers) -> _Track:
    """With no sensor or no module, BIS is recorded as 0 and so is its quality. Infinity reads as invalid."""
    return bis._replace(values=np.where((bis.values == 0) & (quality == 0), np.inf, bis.values))


def _phases(sheet: Sheet, place: int) -> _Track:
    cells = [str(cell) for cell in sheet.cells[place]]
    words = list(_PHASES.values())
    places = {}
    for cell in dict.fromkeys(cells):
        if not is_empty(cell) and fold(cell) not in _PHASES:
            raise sheet.fault(place, cells.index(cell), f"is not a phase; use one of {', '.join(words)}")
        places[cell] = np.nan if is_empty(cell) else words.index(_PHASES[fold(cell)])
    return _Track(PHASE, "", sheet.layout.headers[place], np.array([places[cell] for cell in cells]), words)


@dataclass(frozen=True, slots=True)
class _Moments:
    """One case's moments, made as needed. Rows with one time are one moment, and the later row wins."""

    rows: Rows
    times: Numbers
    tracks: list[_Track]

    def __iter__(self) -> Iterator[Moment]:
        now = 0.0
        readings: dict[str, Reading] = {}
        for t_s, track, value in self._cells():
            if t_s != now and readings:
                yield Moment(now, tuple(readings.values()))
                readings = {}
            now = t_s
            readings[track.signal] = make_reading(
                track.signal,
                track.words[int(value)] if track.words else value,
                track.unit,
                source=SOURCE,
                device_time=t_s,
                arrival_time=t_s,
                code=track.header,
            )
        if readings:
            yield Moment(now, tuple(readings.values()))

    def _cells(self) -> Iterator[tuple[float, _Track, float]]:
        """The cells that are not empty, in time order, from each signal's best column so far."""
        times, taken_from = self.times[self.rows], dict.fromkeys((PHASE, *SIGNALS), np.inf)
        used: list[tuple[_Track, float]] = []
        for track in self.tracks:
            began = times[~np.isnan(track.values[self.rows])].min(initial=np.inf)
            if began < taken_from[track.signal]:
                used.append((track, taken_from[track.signal]))
                taken_from[track.signal] = began
        used.sort(key=lambda entry: list(taken_from).index(entry[0].signal))
        tracks, until = [track for track, _ in used], np.array([end for _, end in used])
        ordered = self.rows[np.argsort(self.times[self.rows], kind="stable")]
        for start in range(0, len(ordered) if tracks else 0, _BLOCK_ROWS):
            rows = ordered[start : start + _BLOCK_ROWS]
            block = np.column_stack([track.values[rows] for track in tracks])
            down, across = np.nonzero(~np.isnan(block) & (self.times[rows][:, None] < until))
            in_turn = map(tracks.__getitem__, across.tolist())
            yield from zip(
                self.times[rows][down].tolist(), in_turn, block[down, across].tolist(), strict=True
            )
