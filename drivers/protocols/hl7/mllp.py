"""MLLP framing: 0B, the message, 1C 0D."""

import re
from typing import NamedTuple

MAX_MESSAGE = 256 * 1024

START = b"\x0b"
END = b"\x1c\r"
_BOUNDARY = re.compile(rb"\x0b|\x1c\r")
_PADDING = b" \t\r\n\x00\xef\xbb\xbf"
_HEAD = 1024


class Damage(NamedTuple):
    """Bytes that make no message. `head` is their beginning, if the sender is waiting for an answer."""

    reason: str
    head: bytes | None = None


def frame(message: bytes) -> bytes:
    return START + message + END


class Framer:
    """Finds the messages in a stream. The result does not depend on how the stream is split."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._inside = False
        self._searched = 0
        self._skipping = False

    def feed(self, data: bytes) -> list[bytes | Damage]:
        found: list[bytes | Damage] = []
        self._buffer += data
        while self._leave(found) if self._inside else self._enter(found):
            self._inside = not self._inside
        return found

    @property
    def held(self) -> int:
        """How many of the last bytes fed belong to a frame that is still open."""
        return len(START) + len(self._buffer) if self._inside else 0

    def finish(self) -> list[Damage]:
        """What was left open when the stream ended."""
        return [Damage("a frame never ended")] if self._inside else []

    def _enter(self, found: list[bytes | Damage]) -> bool:
        start = self._buffer.find(START)
        stray = self._buffer if start < 0 else self._buffer[:start]
        if not self._skipping and stray.strip(_PADDING):
            found.append(Damage("bytes outside an MLLP frame"))
            self._skipping = True
        del self._buffer[: len(stray) + 1]
        if start < 0:
            return False
        self._skipping = False
        self._searched = 0
        return True

    def _leave(self, found: list[bytes | Damage]) -> bool:
        boundary = _BOUNDARY.search(self._buffer, self._searched)
        # With no boundary yet, the last byte may be the first half of one.
        length = boundary.start() if boundary else len(self._buffer) - 1
        if length > MAX_MESSAGE:
            found.append(Damage(f"a message is over {MAX_MESSAGE // 1024} KiB", bytes(self._buffer[:_HEAD])))
            self._skipping = True
        elif boundary is None:
            self._searched = max(length, 0)
            return False
        elif self._buffer.startswith(START, length):
            found.append(Damage("a frame never ended"))
        else:
            found.append(bytes(self._buffer[:length]))
            length += len(END)
        del self._buffer[:length]
        return True
