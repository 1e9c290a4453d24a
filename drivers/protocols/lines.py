"""Devices that print a line of text unasked, with no checksum."""

import re

from drivers.protocols.device_text import clock_time
from drivers.protocols.dialogue import Dialogue, Splitter
from drivers.protocols.values import Unreadable

_MAX_LINE = 1024
_STAMP = re.compile(r"(\d\d)/(\d\d)/(\d{4}|\d\d) (\d\d):(\d\d):(\d\d)", re.ASCII)


class LineDialogue(Dialogue[bytes]):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._splitter = Splitter(b"\n", _MAX_LINE)

    def frames(self, data: bytes) -> list[bytes | Unreadable]:
        return self._splitter.feed(data.replace(b"\r", b"\n").replace(b"\0", b""))

    def finish(self) -> list[bytes | Unreadable]:
        return self._splitter.finish()

    def restart(self) -> None:
        # Half a line from before a silence could join half a line from after it.
        self._splitter.finish()


def stamped(line: bytes) -> tuple[float | None, str]:
    """The month-first time that starts a whole line, and the text after it."""
    text = line.decode("latin-1")
    stamp = _STAMP.match(text)
    if stamp is None or not (text.isascii() and text.isprintable()):
        raise Unreadable("a line does not start with a date, or is not text")
    month, day, year, hour, minute, second = map(int, stamp.groups())
    year += 2000 if len(stamp[3]) == 2 else 0
    return clock_time(year, month, day, hour, minute, second), text[stamp.end() :]
