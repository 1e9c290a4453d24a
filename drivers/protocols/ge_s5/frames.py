"""S/5 framing and record headers. All integers are little-endian."""

import re
import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from drivers.protocols.dialogue import Splitter
from drivers.protocols.values import Unreadable

# Main types of record.
NUMERICS = 0
ALARMS = 4

# Types of numeric subrecord.
DISPLAYED = 1
AUXILIARY = 4

# Commands in a request for alarms.
ON_CHANGE = 2
STOP = 3

FIRST_LEVEL_WITH_ALARMS = 10

_FLAG = b"\x7e"
_ESCAPED = re.compile(rb"\x7d(.)", re.DOTALL)
_MAX_PIECE = 2 * (1490 + 1)
# Length, counter, interface level, plug id, time, four reserved bytes, main type.
_HEADER = struct.Struct("<hBBHI4sh")
_DESCRIPTOR = struct.Struct("<hB")
_HEADER_SIZE = 40
_END_OF_LIST = 0xFF
_SIMULATED = b"DEMO"
_REQUEST = struct.Struct("<BhIh")
_ALARM_REQUEST = struct.Struct("<h10x")
_ALL_CLASSES = 0x0E


class Record(NamedTuple):
    """Subrecords are (type, bytes). Our simulator says `simulated` in the reserved bytes."""

    main_type: int
    subrecords: Sequence[tuple[int, bytes]]
    time: int = 0
    simulated: bool = False
    level: int = 0


class Framer:
    """Finds the records in a stream. The result does not depend on how the stream is split."""

    def __init__(self) -> None:
        self._splitter = Splitter(_FLAG, _MAX_PIECE)

    def feed(self, data: bytes) -> list[Record | Unreadable]:
        return [_record(piece) if isinstance(piece, bytes) else piece for piece in self._splitter.feed(data)]

    def finish(self) -> list[Record | Unreadable]:
        """What was left open when the stream ended."""
        return self.feed(_FLAG)


def _record(piece: bytes) -> Record | Unreadable:
    content = _ESCAPED.sub(lambda match: bytes([match[1][0] | 0x20]), piece)
    record = content[:-1]
    if len(record) < _HEADER_SIZE:
        return Unreadable("a frame is shorter than a record header")
    length, _, level, _, time, reserved, main_type = _HEADER.unpack_from(record)
    if length != len(record):
        return Unreadable("a frame's length is wrong")
    if sum(record) % 256 != content[-1]:
        return Unreadable("a frame's checksum is wrong")
    subrecords = []
    for offset, kind in _DESCRIPTOR.iter_unpack(record[_HEADER.size : _HEADER_SIZE]):
        if kind == _END_OF_LIST:
            break
        if not 0 <= offset <= length - _HEADER_SIZE:
            return Unreadable("a subrecord lies outside its record")
        # Each runs to the record's end, since only its type says how long it is.
        subrecords.append((kind, record[_HEADER_SIZE + offset :]))
    return Record(main_type, subrecords, time, reserved == _SIMULATED, level)


def frame(record: Record) -> bytes:
    bodies = [body for _, body in record.subrecords]
    offsets = accumulate(map(len, bodies), initial=0)
    listed = [_DESCRIPTOR.pack(at, kind) for at, (kind, _) in zip(offsets, record.subrecords, strict=False)]
    length = _HEADER_SIZE + sum(map(len, bodies))
    reserved = _SIMULATED if record.simulated else b""
    header = _HEADER.pack(length, 0, record.level, 0, record.time, reserved, record.main_type)
    header = b"".join((header, *listed, _DESCRIPTOR.pack(0, _END_OF_LIST)))
    content = header[:_HEADER_SIZE].ljust(_HEADER_SIZE, b"\0") + b"".join(bodies)
    content += bytes([sum(content) % 256])
    return _FLAG + content.replace(b"\x7d", b"\x7d\x5d").replace(_FLAG, b"\x7d\x5e") + _FLAG


def request(kind: int, interval_s: int) -> bytes:
    """Ask for DISPLAYED or AUXILIARY subrecords at an interval; 0 stops them. It changes no setting."""
    classes = _ALL_CLASSES if interval_s and kind == DISPLAYED else 0
    return frame(Record(NUMERICS, [(0, _REQUEST.pack(kind, interval_s, classes, 0))]))


def alarm_request(command: int) -> bytes:
    """Ask to be told of alarms ON_CHANGE, or to STOP being told. The alarms themselves are not touched."""
    return frame(Record(ALARMS, [(0, _ALARM_REQUEST.pack(command))]))


def read_request(record: Record) -> tuple[int, int] | None:
    """The kind and interval that a record asks for, or None if it is no request for numbers."""
    if record.main_type == NUMERICS and record.subrecords:
        subrecord_type, body = record.subrecords[0]
        if subrecord_type == 0 and len(body) >= _REQUEST.size:
            kind, interval_s, _, _ = _REQUEST.unpack_from(body)
            return kind, interval_s
    return None
