"""Keeping a MEDIBUS link up, and polling it. A neglected link can raise a fault on the machine itself."""

import math
from collections import deque

from drivers.protocols.dialogue import Dialogue, Every, Said
from drivers.protocols.medibus import codes
from drivers.protocols.medibus.curves import Curves
from drivers.protocols.medibus.frames import (
    COMMAND,
    DAMAGED_COMMAND,
    DAMAGED_RESPONSE,
    REAL_TIME,
    RESPONSE,
    Frame,
    Framer,
    frame,
)
from drivers.protocols.medibus.responses import Decoder
from drivers.protocols.values import Unreadable

_IDENTITY = b"0161'Vigil'01.00:06.00"
_POLLS = (codes.CLOCK, codes.MEASURED, codes.MEASURED_2, *codes.ALARM_PAGES)
_POLL_EVERY_S = 1
_SETTLE_S = 0.2
_IDLE_S = 2
_BROKEN_S = 3
_RESPONSE_S = 10


class MedibusDialogue(Dialogue[Frame]):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._framer = Framer()
        self._decoder = Decoder(source)
        self._curves = Curves()
        self._initialise = Every(_BROKEN_S)
        self._cycle = Every(_POLL_EVERY_S)
        self._polls = list(_POLLS)
        self._answers: deque[bytes] = deque(maxlen=8)
        self._to_ask: deque[int] = deque()
        self._awaited: int | None = None
        self._ignored_last: int | None = None
        self._is_up = False
        self._up_at: float | None = None
        self._heard = 0
        self._heard_at = self._spoke_at = self._asked_at = self._free_at = -math.inf

    def frames(self, data: bytes) -> list[Frame | Unreadable]:
        return self._framer.feed(data)

    def finish(self) -> list[Frame | Unreadable]:
        return self._framer.finish()

    def read(self, frame: Frame, arrival_time: float) -> Said:
        if frame.kind == REAL_TIME:
            return [self._curves.samples(frame.data)]
        if frame.kind in (DAMAGED_COMMAND, DAMAGED_RESPONSE):
            if frame.kind == DAMAGED_RESPONSE:
                self._awaited = None
            elif self._is_up:
                self._answer(codes.NAK)
            raise Unreadable("a frame's checksum is wrong")
        if frame.code in (codes.INITIALISE, codes.STOP):
            self._begin(is_up=frame.code == codes.INITIALISE)
        if frame.kind == COMMAND:
            self._answer(frame.code)
            return []
        if frame.code in (self._awaited, codes.NAK):
            self._awaited = None
        if frame.code == self._ignored_last:
            self._ignored_last = None
        if frame.code == codes.CURVES_OFFERED:
            return [self._curves.offered(frame.data)]
        return self._decoder.read(frame.code, frame.data, arrival_time)

    def restart(self) -> None:
        self._begin(is_up=False)
        self._initialise.reset()

    def speak(self, now: float) -> bytes:
        if self._framer.heard != self._heard:
            self._heard, self._heard_at = self._framer.heard, now
        # Noise can look like a request to pause, and none can be meant to outlast the link.
        if self._framer.paused and now - self._free_at < _BROKEN_S:
            return b""
        self._framer.paused, self._free_at = False, now
        command = self._command(now)
        spoken = b"".join(self._answers) + (b"" if command is None else frame(COMMAND, command))
        self._answers.clear()
        if spoken:
            self._spoke_at = now
        return spoken

    def farewell(self) -> bytes:
        return frame(COMMAND, codes.STOP) if self._is_up else b""

    def _begin(self, *, is_up: bool) -> None:
        self._is_up, self._up_at, self._awaited = is_up, None, None
        self._to_ask = deque([codes.IDENTIFY])
        self._cycle.reset()

    def _answer(self, command: int) -> None:
        self._answers.append(frame(RESPONSE, command, _IDENTITY if command == codes.IDENTIFY else b""))

    def _command(self, now: float) -> int | None:
        if self._is_up and self._is_broken(now):
            self.restart()
        if not self._is_up:
            return codes.INITIALISE if self._initialise.due(now) else None
        if self._up_at is None:
            self._up_at = now
        if self._awaited is None and now - self._up_at >= _SETTLE_S:
            if not self._to_ask and self._cycle.due(now):
                self._to_ask.extend(self._polls)
            if self._to_ask:
                self._awaited, self._asked_at = self._to_ask.popleft(), now
                return self._awaited
        idle = not self._answers and now - max(self._spoke_at, self._up_at) >= _IDLE_S
        return codes.NOP if idle else None

    def _is_broken(self, now: float) -> bool:
        if now - self._heard_at > _BROKEN_S:
            return True
        if self._awaited is None or now - self._asked_at <= _RESPONSE_S:
            return False
        self._ignored(self._awaited)
        return True

    def _ignored(self, command: int) -> None:
        """A device that never answers some poll would otherwise give values only once in ten seconds."""
        if command == self._ignored_last and command in self._polls and command != codes.MEASURED:
            self._polls.remove(command)
            self._decoder.forget_alarms(command)
        self._ignored_last = command
