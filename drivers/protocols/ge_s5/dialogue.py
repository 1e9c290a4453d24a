"""Asking an S/5 monitor for its values and alarms."""

from drivers.protocols.dialogue import Dialogue, Every, Said
from drivers.protocols.ge_s5.frames import (
    AUXILIARY,
    DISPLAYED,
    FIRST_LEVEL_WITH_ALARMS,
    ON_CHANGE,
    STOP,
    Framer,
    Record,
    alarm_request,
    request,
)
from drivers.protocols.ge_s5.numerics import Decoder
from drivers.protocols.values import Unreadable

INTERVAL_S = 5
"""The shortest interval that GE documents."""

# Alarms are sent only when they change, so a damaged record would otherwise never be made good.
# The period is over the silence limit, so that the answers cannot hide that values have stopped.
_ALARMS_AGAIN_S = 20


class S5Dialogue(Dialogue[Record]):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._framer = Framer()
        self._decoder = Decoder(source)
        self._asked = False
        self._has_alarms = False
        self._alarms = Every(_ALARMS_AGAIN_S)

    def frames(self, data: bytes) -> list[Record | Unreadable]:
        return self._framer.feed(data)

    def finish(self) -> list[Record | Unreadable]:
        return self._framer.finish()

    def read(self, frame: Record, arrival_time: float) -> Said:
        report = self._decoder.report(frame, arrival_time)
        if report:
            self._has_alarms = frame.level >= FIRST_LEVEL_WITH_ALARMS
        return [report] if report else []

    def restart(self) -> None:
        self._asked = self._has_alarms = False
        self._alarms.reset()
        self._decoder.forget_alarms()

    def speak(self, now: float) -> bytes:
        if not self._asked:
            self._asked = True
            return request(AUXILIARY, INTERVAL_S) + request(DISPLAYED, INTERVAL_S)
        if self._has_alarms and self._alarms.due(now):
            return alarm_request(ON_CHANGE)
        return b""

    def farewell(self) -> bytes:
        alarms = alarm_request(STOP) if self._has_alarms else b""
        return request(AUXILIARY, 0) + request(DISPLAYED, 0) + alarms
