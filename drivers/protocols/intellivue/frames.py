"""Serial framing. Datagrams are given it too, so that one decoder and one form of capture serve both."""

import binascii
import re
import struct

from drivers.protocols.dialogue import Splitter
from drivers.protocols.values import Unreadable

MAX_MESSAGE = 2500

_START, _END, _ESCAPE = b"\xc0", b"\xc1", b"\x7d"
_HEADER = struct.Struct(">2sH")
_PROTOCOL = b"\x11\x01"
_CRC_SIZE = 2
_MAX_FRAME = 2 * (_HEADER.size + MAX_MESSAGE + _CRC_SIZE) + 1
_RESERVED = re.compile(rb"[\xc0\xc1\x7d]")
_ESCAPED = re.compile(rb"\x7d(.)", re.DOTALL)
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(content: bytes) -> bytes:
    """CRC-16/X-25, low byte first. It is the standard library's CCITT CRC with every bit order reversed."""
    return (binascii.crc_hqx(content.translate(_MIRRORED), 0xFFFF) ^ 0xFFFF).to_bytes(2).translate(_MIRRORED)


def frame(message: bytes) -> bytes:
    content = _HEADER.pack(_PROTOCOL, len(message)) + message
    escaped = _RESERVED.sub(lambda match: _ESCAPE + bytes([match[0][0] ^ 0x20]), content + crc(content))
    return _START + escaped + _END


def unframe(stream: bytes) -> list[bytes]:
    """The messages in whole frames."""
    return [message for message in Framer().feed(stream) if isinstance(message, bytes)]


class Framer:
    def __init__(self) -> None:
        self._splitter = Splitter(_END, _MAX_FRAME)

    def feed(self, data: bytes) -> list[bytes | Unreadable]:
        # A start byte also ends whatever came before it, so a frame that lost its end costs only itself.
        pieces = self._splitter.feed(data.replace(_START, _END + _START))
        return [_message(piece) if isinstance(piece, bytes) else piece for piece in pieces]

    def finish(self) -> list[bytes | Unreadable]:
        return self.feed(_END)


def _message(piece: bytes) -> bytes | Unreadable:
    if not piece.startswith(_START):
        return Unreadable("bytes lie outside any frame")
    if piece.endswith(_ESCAPE):
        return Unreadable("the sender abandoned a frame")
    content = _ESCAPED.sub(lambda match: bytes([match[1][0] ^ 0x20]), piece[1:])
    message = content[_HEADER.size : -_CRC_SIZE]
    if not message or content[: _HEADER.size] != _HEADER.pack(_PROTOCOL, len(message)):
        return Unreadable("a frame's length is wrong")
    if crc(content[:-_CRC_SIZE]) != content[-_CRC_SIZE:]:
        return Unreadable("a frame's CRC is wrong")
    return message
