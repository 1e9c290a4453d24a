"""A Dräger machine that speaks MEDIBUS.X."""

import time

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Report
from drivers.protocols.medibus import codes
from drivers.protocols.medibus.frames import COMMAND, DAMAGED_COMMAND, RESPONSE, Frame, Framer, frame
from drivers.protocols.medibus.responses import PRIORITIES, PRIORITY_OFFSET
from drivers.simulators.device import Device, clock_of, numbers_in

_CODES = {signal: sources[0] for signal, sources in (codes.SOURCES | codes.X_SOURCES).items()}
_IDENTITY = f"0000'{codes.SIMULATED}'01.00:{codes.FIRST_X_REVISION}"
_WIDTH = 4


class MedibusMachine(Device):
    """The device only ever answers, so each report waits to be polled. A value is shown until replaced."""

    carried = frozenset(_CODES)

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer()
        self._is_up = self._is_holding = False
        self._now = time.time()
        self._values: dict[str, float] = {}
        self._alarms: list[DeviceAlarm] = []

    def is_holding(self) -> bool:
        return self._is_holding

    def show(self, report: Report) -> bytes:
        replaced = {reading.signal for reading in report.readings}
        kept = {signal: value for signal, value in self._values.items() if signal not in replaced}
        self._values, self._now, self._is_holding = kept | numbers_in(report), clock_of(report), True
        self._alarms = [alarm for alarm in report.alarms if alarm.active]
        return b""

    def answer(self, data: bytes) -> bytes:
        return b"".join(self._reply(each) for each in self._framer.feed(data) if isinstance(each, Frame))

    def _reply(self, heard: Frame) -> bytes:
        if heard.kind == DAMAGED_COMMAND:
            return frame(RESPONSE, codes.NAK)
        if heard.kind != COMMAND:
            return b""
        if heard.code == codes.INITIALISE:
            self._is_up = True
            # As on real machines, the question of who we are comes inside the response.
            response = frame(RESPONSE, heard.code)
            return response[:2] + frame(COMMAND, codes.IDENTIFY) + response[2:]
        if not self._is_up:
            return b""
        if heard.code == codes.STOP:
            self._is_up = self.is_asked = False
        if heard.code == codes.MEASURED:
            self.is_asked, self._is_holding = True, False
        return frame(RESPONSE, heard.code, self._data(heard.code).encode("ascii", "replace"))

    def _data(self, command: int) -> str:
        if command == codes.MEASURED:
            shown = ((_CODES[signal], value) for signal, value in self._values.items() if signal in _CODES)
            return "".join(code + _digits(value) for code, value in shown)
        if command == codes.ALARM_PAGES[0]:
            return "".join(map(_alarm, self._alarms))
        if command == codes.CLOCK:
            now = time.gmtime(self._now)
            return time.strftime(f"%H:%M:%S%d-{codes.MONTHS[now.tm_mon - 1]}-%y", now)
        return _IDENTITY if command == codes.IDENTIFY else ""


def _digits(value: float) -> str:
    texts = (f"{round(value, places):g}" for places in (2, 1, 0))
    return next(text for text in texts if len(text) <= _WIDTH).rjust(_WIDTH)


def _alarm(alarm: DeviceAlarm) -> str:
    rank = chr(PRIORITY_OFFSET + PRIORITIES[alarm.priority])
    return f"{rank}{sum(alarm.key.encode()) % 256:02X}{alarm.text:<12.12}"
