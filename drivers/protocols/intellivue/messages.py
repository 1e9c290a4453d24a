"""Taking messages apart. Everything is big-endian."""

import struct
from typing import NamedTuple

from drivers.protocols.device_text import clock_time, plain
from drivers.protocols.intellivue import codes
from drivers.protocols.intellivue.frames import MAX_MESSAGE
from drivers.protocols.values import Unreadable

DATA_HEADER = b"\xe1\x00\x00\x02"
ANNOUNCEMENT_HEADER = b"\x00\x00\x01\x00"

Attributes = dict[int, bytes]


class Cursor:
    """Reads on through a message, and raises `Unreadable` rather than pass its end."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise Unreadable("a message is shorter than its contents say")
        return self._data[start : self._at]

    def numbers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f">{layout}", self.take(struct.calcsize(f">{layout}")))

    def u16(self) -> int:
        return int.from_bytes(self.take(2))

    def sized(self) -> bytes:
        return self.take(self.u16())

    def listed(self) -> tuple[range, "Cursor"]:
        """A list's count, and a cursor over its items."""
        return range(self.u16()), Cursor(self.sized())

    def attributes(self) -> Attributes:
        count, items = self.listed()
        return {items.u16(): items.sized() for _ in count}

    def text(self) -> str:
        return plain(self.sized().decode("utf-16-be", "replace"))


class Envelope(NamedTuple):
    operation: int
    invoke_id: int
    command: int
    body: bytes


class Event(NamedTuple):
    ticks: int
    kind: int
    body: bytes


class PollResult(NamedTuple):
    """`poll` is the same for all the parts of one result. Objects are (handle, attributes)."""

    poll: tuple[int, ...]
    ticks: int
    time: float | None
    object_class: int
    objects: list[tuple[int, Attributes]]


def is_bare(capture: bytes) -> bool:
    """Whether a capture is one datagram, with no serial framing."""
    return capture.startswith((DATA_HEADER, ANNOUNCEMENT_HEADER)) and (
        len(capture) == 8 + int.from_bytes(capture[6:8]) <= MAX_MESSAGE
    )


def envelope(message: bytes) -> Envelope:
    outer = Cursor(message)
    if outer.take(len(DATA_HEADER)) not in (DATA_HEADER, ANNOUNCEMENT_HEADER):
        raise Unreadable("a message is of no known kind")
    operation, inner = outer.u16(), Cursor(outer.sized())
    if operation == codes.LINKED_RESULT:
        inner.take(2)
    return Envelope(operation, inner.u16(), inner.u16(), inner.sized())


def event(body: bytes) -> Event:
    cursor = Cursor(body)
    ticks, kind = cursor.numbers("6xIH")
    return Event(ticks, kind, cursor.sized())


def poll_result(message: Envelope) -> PollResult | None:
    """None for the result of some other action."""
    outer = Cursor(message.body)
    (action,) = outer.numbers("6xH")
    if action not in (codes.POLL_ONCE, codes.POLL_REPEATING):
        return None
    cursor = Cursor(outer.sized())
    *numbering, ticks = cursor.numbers("HHI" if action == codes.POLL_REPEATING else "HI")
    time = absolute_time(cursor.take(8))
    (object_class,) = cursor.numbers("2xH2x")
    objects = []
    count, contexts = cursor.listed()
    for _ in count:
        contexts.u16()
        held, items = contexts.listed()
        objects += [(items.u16(), items.attributes()) for _ in held]
    return PollResult((message.invoke_id, *numbering, ticks), ticks, time, object_class, objects)


def absolute_time(raw: bytes) -> float | None:
    digits = raw.hex()
    if len(digits) != 16 or not digits.isdigit():
        return None
    month, day, hour, minute, second, hundredths = (int(digits[at : at + 2]) for at in range(4, 16, 2))
    whole = clock_time(int(digits[:4]), month, day, hour, minute, second)
    return None if whole is None else whole + hundredths / 100


def decimal(raw: int) -> float | None:
    """The protocol's FLOAT: a signed exponent of ten, and a signed 24-bit mantissa."""
    if raw & 0xFFFFFF in codes.RESERVED_MANTISSAS:
        return None
    packed = raw.to_bytes(4)
    return float(f"{int.from_bytes(packed[1:], signed=True)}e{int.from_bytes(packed[:1], signed=True)}")
