"""The monitor's alarms: its status bits, and on a CARESCAPE the five messages that it displays."""

import struct

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.protocols.device_text import Priority, fault, plain, without_numbers, worded_alarm
from drivers.protocols.ge_s5 import layout
from drivers.protocols.ge_s5.frames import Record
from drivers.protocols.values import Unreadable

MESSAGES = 1  # The subrecord's type.
FIRST_ENTRY = 10
ENTRIES = 5
ENTRY = struct.Struct("<80s2xh14x")  # Text, priority.
PRIORITIES: dict[int, Priority] = {1: "low", 2: "medium", 3: "high"}

_ASYSTOLE = DeviceAlarm(key="ecg.asystole", text="Asystole", priority="high", event=Event.ASYSTOLE)
_APNOEA = DeviceAlarm(key="co2.apnoea", text="Apnoea", priority="high", event=Event.APNOEA)
_LEADS_OFF = fault("ecg.leads_off", "ECG leads off", Event.LEADS_OFF)


def leads_are_off(ecg_status: int) -> bool:
    return ecg_status & layout.ALL_CHANNELS_OFF == layout.ALL_CHANNELS_OFF


def says_apnoea(co2_status: int) -> bool:
    return co2_status & (layout.APNOEA | layout.APNOEA_DETECTION_OFF) == layout.APNOEA


class Alarms:
    """The two kinds come in different records, so each is held until its next one."""

    def __init__(self) -> None:
        self._flagged: list[DeviceAlarm] = []
        self._displayed: dict[str, DeviceAlarm] = {}

    def current(self) -> tuple[DeviceAlarm, ...]:
        events = {alarm.event for alarm in self._flagged}
        return (*self._flagged, *(alarm for alarm in self._displayed.values() if alarm.event not in events))

    def read_status(self, ecg: int, co2: int) -> None:
        flags = (
            (_ASYSTOLE, ecg & layout.ASYSTOLE),
            (_APNOEA, says_apnoea(co2)),
            (_LEADS_OFF, leads_are_off(ecg)),
        )
        self._flagged = [alarm for alarm, is_set in flags if is_set]

    def read_record(self, record: Record) -> bool:
        """Whether the record held the displayed messages."""
        body = next((body for kind, body in record.subrecords if kind == MESSAGES), None)
        if body is None:
            return False
        entries = body[FIRST_ENTRY : FIRST_ENTRY + ENTRIES * ENTRY.size]
        if len(entries) < ENTRIES * ENTRY.size:
            raise Unreadable("an alarm subrecord is cut short")
        self._displayed = {}
        for raw, priority in ENTRY.iter_unpack(entries):
            if priority in PRIORITIES:
                text = plain(raw.partition(b"\0")[0].decode("latin-1")) or "Alarm"
                key = f"text.{without_numbers(text)}"
                self._displayed.setdefault(key, worded_alarm(key, text, PRIORITIES[priority]))
        return True
