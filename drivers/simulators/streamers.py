"""Devices that talk unasked: a BIS monitor, and Masimo and Nonin oximeters."""

import time

from drivers.clinical.device_alarm import Event
from drivers.clinical.reading import Report
from drivers.protocols import bis, masimo, nonin
from drivers.simulators.device import Streamer, clock_of, numbers_in

_OXIMETER = frozenset({"spo2", "pulse"})


def _probe_is_off(report: Report) -> bool:
    return any(alarm.active and alarm.event is Event.PROBE_OFF for alarm in report.alarms)


def _has_none_of(report: Report, signals: frozenset[str]) -> bool:
    """A recording's moment may be about other signals. That is no reason to say that a sensor failed."""
    return not (report.alarms or any(reading.signal in signals for reading in report.readings))


class BisMonitor(Streamer):
    """With no valid index it sends 0.0 at a signal quality of 0.0, as the real one does."""

    carried = frozenset({"bis"})

    def show(self, report: Report) -> bytes:
        if _has_none_of(report, self.carried):
            return b""
        index = numbers_in(report).get("bis")
        fields = [""] * bis.FIELDS
        fields[0] = time.strftime("%m/%d/%Y %H:%M:%S", time.gmtime(clock_of(report)))
        fields[bis.MARK_FIELD], fields[bis.ALARM_FIELD] = bis.SIMULATED, bis.NO_ALARM
        fields[bis.COLUMNS["BIS"][0]] = f"{index or 0:.1f}"
        fields[bis.COLUMNS["SQI"][0]] = "0.0" if index is None else "100.0"
        return "".join(f"{field:>{bis.WIDTH}}|" for field in fields).encode() + b"\r\n\0"


class MasimoOximeter(Streamer):
    carried = _OXIMETER

    def show(self, report: Report) -> bytes:
        if _has_none_of(report, self.carried):
            return b""
        numbers = numbers_in(report)
        spo2, pulse = (f"{numbers[name]:03.0f}" if name in numbers else "---" for name in ("spo2", "pulse"))
        stamp = time.strftime("%m/%d/%y %H:%M:%S", time.gmtime(clock_of(report)))
        status = masimo.SENSOR_OFF if _probe_is_off(report) else masimo.NORMAL
        return (
            f"{stamp} SN={masimo.SIMULATED} SPO2={spo2}% BPM={pulse} ALARM=0000 EXC={status:06X}\r\n".encode()
        )


class NoninOximeter(Streamer):
    """One packet for each report. The formats have no place for a clock, or to say that it is simulated."""

    carried = _OXIMETER

    def __init__(self, data_format: int = 2) -> None:
        super().__init__()
        self._format = data_format

    def show(self, report: Report) -> bytes:
        if _has_none_of(report, self.carried):
            return b""
        numbers = numbers_in(report)
        spo2 = round(numbers.get("spo2", nonin.NO_SPO2))
        high, low = divmod(round(numbers.get("pulse", nonin.NO_PULSE)), 128)
        alarm = nonin.SENSOR_ALARM if _probe_is_off(report) else 0
        if self._format == 8:
            return bytes([nonin.STATUS | high, low, spo2, alarm])
        slots = {0: high, 1: low, 2: spo2, 8: spo2, 19: high, 20: low}
        packet = b""
        for number in range(nonin.PACKET_FRAMES):
            status = nonin.STATUS | alarm | (0 if number else nonin.FIRST_FRAME)
            start = (nonin.FORMAT_2_START, status, 0) if self._format == 2 else (status, 0, 0)
            content = bytes([*start, slots.get(number, 0)])
            packet += content + bytes([sum(content) % 256])
        return packet
