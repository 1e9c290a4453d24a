"""The numeric tracks of a Vital Recorder file, as a table.

The file is gzipped and little-endian: a header, then packets of a type byte, a length and a body.
"""

import gzip
import logging
import math
import struct
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import numpy as np

from drivers.clinical.errors import InputError
from drivers.clinical.units import conversion
from drivers.recordings.columns import MAX_COLUMNS, Layout, SignalColumn, bis_quality, signal_column
from drivers.recordings.sheet import Numbers, Sheet

MAX_UNPACKED_BYTES = 2 * 1024**3
MAX_PACKETS = 20_000_000
MAX_CELLS = 50_000_000

_MAGIC = b"VITA"
_MAX_PACKET = 16 * 1024 * 1024
_MAX_NAME = 100
_TRACK, _RECORD, _DEVICE = 0, 1, 9
_NUMERIC = 2
_FILE_HEAD = struct.Struct("<4sIH")  # Magic, version, length of the rest of the header.
_PACKET_HEAD = struct.Struct("<BI")
_TRACK_HEAD = struct.Struct("<HBB")  # Id, kind, format. The name and unit follow.
_TRACK_TAIL = struct.Struct("<33xI")  # Display range, colour, rate, gain, offset, monitor type; device id.
_RECORD_HEAD = struct.Struct("<HdH")  # Length of these fields after the first, time, track id.
_WORD = struct.Struct("<I")
_FORMATS = {number: struct.Struct(f"<{letter}") for number, letter in enumerate("fdbBhHiI", start=1)}

_log = logging.getLogger(__name__)


class _Damaged(Exception):
    """Nothing more can be read."""


@dataclass(slots=True)
class _Track:
    """`form` is None for a waveform or text, whose records are passed over."""

    name: str
    unit: str
    device: int
    form: struct.Struct | None
    times: "array[float]" = field(default_factory=lambda: array("d"))
    values: "array[float]" = field(default_factory=lambda: array("d"))


class _Contents:
    def __init__(self) -> None:
        self.devices: dict[int, str] = {}
        self.tracks: list[_Track] = []
        self.start = math.inf
        self._by_id: dict[int, _Track] = {}

    def take(self, kind: int, body: bytes) -> None:
        if kind == _RECORD:
            self._record(body)
        elif kind == _TRACK:
            self._track(body)
        elif kind == _DEVICE and len(self.devices) < MAX_COLUMNS:
            model, end = _string(body, _WORD.size)
            self.devices[_WORD.unpack_from(body)[0]] = _string(body, end)[0] or model

    def _track(self, body: bytes) -> None:
        track_id, kind, number = _TRACK_HEAD.unpack_from(body)
        name, end = _string(body, _TRACK_HEAD.size)
        unit, end = _string(body, end)
        device = _TRACK_TAIL.unpack_from(body, end)[0] if len(body) >= end + _TRACK_TAIL.size else 0
        if len(self.tracks) == MAX_COLUMNS:
            raise _Damaged
        self._by_id[track_id] = _Track(name, unit, device, _FORMATS.get(number) if kind == _NUMERIC else None)
        self.tracks.append(self._by_id[track_id])

    def _record(self, body: bytes) -> None:
        length, time, track_id = _RECORD_HEAD.unpack_from(body)
        track = self._by_id.get(track_id)
        if track is None or not 0 < time < 4e9:
            return
        self.start = min(self.start, time)
        if track.form is not None:
            track.values.append(track.form.unpack_from(body, 2 + length)[0])
            track.times.append(time)


def is_vital(start: bytes) -> bool:
    """Whether a file's first bytes are gzip's, or an unpacked header's. A table's title may begin "VITAL"."""
    return start.startswith(b"\x1f\x8b") or (start.startswith(_MAGIC) and b"\0" in start)


def read_vital(path: Path, file: BufferedReader) -> Sheet:
    """A file that is cut short gives what it holds, with a warning."""
    contents, is_whole = _Contents(), True
    try:
        for kind, body in _packets(
            path, file if file.peek(4).startswith(_MAGIC) else gzip.GzipFile(fileobj=file)
        ):
            contents.take(kind, body)
    except (_Damaged, struct.error, EOFError, zlib.error, gzip.BadGzipFile):
        is_whole = False
    sheet = _sheet(path, contents)
    if sheet is None:
        cause = "no numeric track is a signal that Vigil knows" if is_whole else "damaged or cut short"
        raise InputError(f"{path}: {cause}")
    if not is_whole:
        last = sheet.cells[sheet.layout.time][-1]
        _log.warning("%s: damaged or cut short; only its first %.0f s were read", path, last)
    return sheet


def _packets(path: Path, stream: BufferedIOBase) -> Iterator[tuple[int, bytes]]:
    magic, _, length = _FILE_HEAD.unpack(stream.read(_FILE_HEAD.size))
    if magic != _MAGIC:
        raise InputError(f"{path}: the file is compressed, and is not a .vital file; unpack it first")
    unpacked = len(stream.read(length))
    for _ in range(MAX_PACKETS):
        head = stream.read(_PACKET_HEAD.size)
        if not head:
            return
        kind, length = _PACKET_HEAD.unpack(head)
        if (unpacked := unpacked + len(head) + length) > MAX_UNPACKED_BYTES and length <= _MAX_PACKET:
            break
        if length > _MAX_PACKET or len(body := stream.read(length)) < length:
            raise _Damaged
        yield kind, body
    raise InputError(
        f"{path}: over {MAX_UNPACKED_BYTES >> 20} MiB or {MAX_PACKETS:,} packets unpacked; split it"
    )


def _string(body: bytes, start: int) -> tuple[str, int]:
    """A string and its end. Older versions leave out a packet's last fields."""
    if start >= len(body):
        return "", start
    end = start + _WORD.size + _WORD.unpack_from(body, start)[0]
    text = body[start + _WORD.size : end][:_MAX_NAME].decode("utf-8", "replace")
    return "".join(filter(str.isprintable, text)), end


def _sheet(path: Path, contents: _Contents) -> Sheet | None:
    """A track is declared again when its device reconnects, so tracks of one name and unit are one column."""
    columns: dict[tuple[str, str], list[_Track]] = {}
    for track in contents.tracks:
        name = "/".join(filter(None, (contents.devices.get(track.device), track.name)))
        columns.setdefault((name, track.unit), []).append(track)
    headers = ["t_s", *(name for name, _ in columns)]
    filled = {
        place: (unit, tracks)
        for place, ((_, unit), tracks) in enumerate(columns.items(), start=1)
        if any(track.times for track in tracks)
    }
    signals = sorted(
        filter(None, (_signal(place, headers[place], unit) for place, (unit, _) in filled.items()))
    )
    if not signals:
        return None
    quality = bis_quality([header if place in filled else "" for place, header in enumerate(headers)])
    layout = Layout(headers=headers, time=0, tick_s=1.0, signals=signals, bis_quality=quality)
    series = {place: _series(filled[place][1], contents.start) for place in layout.used if place}
    times = np.unique(np.concatenate([at for at, _ in series.values()]))
    if len(times) * len(series) > MAX_CELLS:
        raise InputError(f"{path}: more than {MAX_CELLS:,} cells as a table; split it")
    cells: dict[int, list[str] | Numbers] = {0: times}
    for place, (at, values) in series.items():
        cells[place] = column = np.full(len(times), np.nan)
        column[np.searchsorted(times, at)] = values
    return Sheet(path=path, layout=layout, cells=cells)


def _signal(place: int, header: str, unit: str) -> SignalColumn | None:
    """A track in a unit that cannot be converted, such as CO2 in %, is left unknown."""
    column = signal_column(place, header)
    return column._replace(unit=unit) if column and conversion(column.signal, unit) else None


def _series(tracks: list[_Track], start: float) -> tuple[Numbers, Numbers]:
    times = np.concatenate([track.times for track in tracks]) - start
    # Most values are 32-bit floats, in which 36.6 is 36.599998.
    values = [float(f"{value:.7g}") for track in tracks for value in track.values]
    return np.round(times, 3), np.array(values)
