"""MEDIBUS framing: commands and responses, with real-time bytes and flow control woven through them."""

from typing import NamedTuple

from drivers.protocols.medibus.codes import CURVES_OFFERED
from drivers.protocols.values import Unreadable

COMMAND, RESPONSE = 0x1B, 0x01
# Kinds of frame that have no start byte of their own.
DAMAGED_COMMAND, DAMAGED_RESPONSE, REAL_TIME = -1, -2, -3

_END = 0x0D
_PAUSE, _RESUME, _ABANDON = 0x11, 0x13, 0x18
_MAX_FRAME = 3845
_MAX_RECORD = 64


class Frame(NamedTuple):
    kind: int
    code: int = 0
    data: bytes = b""


def frame(kind: int, code: int, data: bytes = b"") -> bytes:
    content = bytes([kind, code]) + data
    return content + _checksum(content) + bytes([_END])


def _checksum(content: bytes) -> bytes:
    return b"%02X" % (sum(content) % 256)


class Framer:
    """`paused` is whether the other side has asked us not to send. `heard` counts ordinary bytes."""

    def __init__(self) -> None:
        self.paused = False
        self.heard = 0
        self._open: dict[int, bytearray] = {}
        self._record = bytearray()
        self._has_curves = False

    def feed(self, data: bytes) -> list[Frame | Unreadable]:
        found = (self._real_time(byte) if byte & 0x80 else self._ordinary(byte) for byte in data)
        return [each for each in found if each is not None]

    def finish(self) -> list[Frame | Unreadable]:
        cut = [Unreadable("a frame never ended") for _ in self._open]
        return [*cut, *self.feed(b"\xd0")]

    def _real_time(self, byte: int) -> Frame | None:
        """Noise is full of such bytes, so they make records only once the device has offered curves."""
        if byte & 0xF0 == 0xD0 and self._has_curves:
            record, self._record = bytes(self._record), bytearray([byte])
            return Frame(REAL_TIME, data=record) if record else None
        if 0 < len(self._record) < _MAX_RECORD:
            self._record.append(byte)
        return None

    def _ordinary(self, byte: int) -> Frame | Unreadable | None:
        self.heard += 1
        if byte in (_PAUSE, _RESUME):
            self.paused = byte == _PAUSE
        elif byte == _ABANDON:
            self._open.clear()
        elif byte in (COMMAND, RESPONSE):
            # A command may sit inside a response, but nothing may sit inside a command.
            cut = self._open.pop(COMMAND, None) or self._open.get(byte)
            self._open[byte] = bytearray([byte])
            return Unreadable("a frame never ended") if cut else None
        elif self._open:
            kind = COMMAND if COMMAND in self._open else RESPONSE
            if byte == _END:
                return self._close(bytes(self._open.pop(kind)))
            self._open[kind].append(byte)
            if len(self._open[kind]) > _MAX_FRAME:
                del self._open[kind]
                return Unreadable("a frame is longer than the protocol allows")
        return None

    def _close(self, content: bytes) -> Frame:
        if len(content) < 4 or _checksum(content[:-2]) != content[-2:]:
            return Frame(DAMAGED_COMMAND if content[0] == COMMAND else DAMAGED_RESPONSE)
        self._has_curves |= (content[0], content[1]) == (RESPONSE, CURVES_OFFERED)
        return Frame(content[0], content[1], content[2:-2])
