"""Our side of a conversation with a bedside device, as decisions with no I/O and no clock of their own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from drivers.clinical.reading import Report
from drivers.protocols.values import Unreadable

Frame = TypeVar("Frame")


class Remark(NamedTuple):
    """What a device said that is neither reading nor alarm, such as its model. `vigil decode` shows it."""

    kind: str
    facts: Mapping[str, object]


Said = Sequence[Report | Remark]


class Dialogue(ABC, Generic[Frame]):
    """Reading never depends on speaking, so the same code follows a conversation that another host leads."""

    trouble = ""
    """Why the device gives no values, if it has told us."""

    def __init__(self, source: str) -> None:
        self.source = source

    @abstractmethod
    def frames(self, data: bytes) -> Iterable[Frame | Unreadable]:
        """The frames that these bytes complete. They do not depend on how the stream was split."""

    @abstractmethod
    def finish(self) -> Iterable[Frame | Unreadable]:
        """What was left open when a capture ended."""

    @abstractmethod
    def read(self, frame: Frame, arrival_time: float) -> Said:
        """Raises `Unreadable`."""

    @abstractmethod
    def restart(self) -> None:
        """Negotiate from the beginning, because no values have come for too long."""

    def speak(self, now: float) -> bytes:
        """What is due to be sent. Asked after every read and several times a second, in monotonic time."""
        return b""

    def farewell(self) -> bytes:
        """What to send before closing the link."""
        return b""


class Splitter:
    """Cuts a stream at a boundary byte. A piece over `limit` is kept only far enough to show that it is."""

    def __init__(self, boundary: bytes, limit: int) -> None:
        self._boundary = boundary
        self._limit = limit
        self._open = b""

    def feed(self, data: bytes) -> list[bytes | Unreadable]:
        *pieces, rest = (self._open + data).split(self._boundary)
        self._open = rest[: self._limit + 1]
        return [
            piece if len(piece) <= self._limit else Unreadable("a frame is longer than the protocol allows")
            for piece in pieces
            if piece
        ]

    def finish(self) -> list[bytes | Unreadable]:
        return self.feed(self._boundary)


class Every:
    """Says yes at once, and then once in each period."""

    def __init__(self, period_s: float) -> None:
        self._period_s = period_s
        self._next: float | None = None

    def due(self, now: float) -> bool:
        if self._next is not None and now < self._next:
            return False
        # Being asked a little late must not stretch the period, nor a long pause cause a burst.
        if self._next is None or now > self._next + self._period_s / 2:
            self._next = now
        self._next += self._period_s
        return True

    def reset(self) -> None:
        self._next = None
