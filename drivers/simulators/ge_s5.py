"""A GE S/5 monitor."""

import struct
from collections.abc import Sequence

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.clinical.reading import Reading, Report
from drivers.protocols.ge_s5 import alarms, layout
from drivers.protocols.ge_s5.frames import (
    ALARMS,
    AUXILIARY,
    DISPLAYED,
    NUMERICS,
    ON_CHANGE,
    Framer,
    Record,
    frame,
    read_request,
)
from drivers.simulators.device import Device, clock_of

# The signal shown in each field.
_WIRING = {
    "ecg": {"hr": "hr"},
    "p1": {"sys": "art_sys", "dia": "art_dia", "mean": "art_mean"},
    "p2": {"mean": "cvp"},
    "p3": {"mean": "pa_mean"},
    "nibp": {"sys": "nibp_sys", "dia": "nibp_dia", "mean": "nibp_mean"},
    "t1": {"temp": "temp"},
    "spo2": {"spo2": "spo2", "pr": "pulse"},
    "co2": {"et_pct": "etco2", "rr": "rr"},
    "o2": {"fi": "fio2"},
    "aa": {"mac": "mac"},
    "co": {"co": "cardiac_output"},
    "bis": {"bis": "bis"},
}
_LABELS = {"p1": 1, "p2": 2, "p3": 3, "t1": 15}  # ART, CVP, PA, core.
_AMBIENT_MMHG = 760
_AUXILIARY_SIZE = 114
_LEVEL = 11
_ECG_FLAGS = {Event.ASYSTOLE: layout.ASYSTOLE, Event.LEADS_OFF: layout.ALL_CHANNELS_OFF}
_PRIORITIES = {name: number for number, name in alarms.PRIORITIES.items()}


def encode(report: Report) -> bytes:
    """One frame: the cuff's time, then the displayed values at the protocol's resolution."""
    now = int(clock_of(report))
    readings = {reading.signal: reading for reading in report.readings}
    cuff = next((readings[signal] for signal in _WIRING["nibp"].values() if signal in readings), None)
    cuff_time = now if cuff is None or cuff.device_time is None else int(cuff.device_time)
    events = {alarm.event for alarm in report.alarms if alarm.active}
    classes = {0: _subrecord(0, now)}
    for group in layout.GROUPS:
        shown = {
            field: readings[signal]
            for field, signal in _WIRING.get(group.name, {}).items()
            if signal in readings
        }
        if shown:
            status, label = layout.PRESENT | layout.MEASURING, _LABELS.get(group.name, 0)
            if group.name == "ecg":
                status |= layout.HR_FROM_ECG << layout.HR_SOURCE_SHIFT
                status |= sum(bits for event, bits in _ECG_FLAGS.items() if event in events)
            if group.name == "nibp" and now - cuff_time > layout.CUFF_OLD_AFTER_S:
                label |= layout.CUFF_IS_OLD
            values = [_raw(field, shown.get(field.name)) for field in group.fields]
            subrecord = classes.setdefault(group.record_class, _subrecord(group.record_class, now))
            struct.pack_into(
                f"<IH{len(values)}h", subrecord, layout.BODY_START + group.offset, status, label, *values
            )
    auxiliary = [(AUXILIARY, struct.pack("<I", cuff_time).ljust(_AUXILIARY_SIZE, b"\0"))] if cuff else []
    displayed = [(DISPLAYED, bytes(subrecord)) for subrecord in classes.values()]
    return frame(Record(NUMERICS, [*auxiliary, *displayed], time=now, simulated=True, level=_LEVEL))


def _subrecord(record_class: int, now: int) -> bytearray:
    subrecord = bytearray(struct.pack("<I", now).ljust(layout.SUBRECORD_SIZE, b"\0"))
    subrecord[-1] = record_class
    return subrecord


def _raw(field: layout.Field, reading: Reading | None) -> int:
    if field.name == "amb_mmhg":
        return _AMBIENT_MMHG * field.divisor
    if reading is None:
        return layout.NOT_UPDATED
    if reading.value is None or isinstance(reading.value, str):
        return layout.INVALID
    value = 100 * reading.value / _AMBIENT_MMHG if field.name == "et_pct" else reading.value
    raw = round(value * field.divisor)
    return raw if layout.LARGEST_CODE < raw < 1 << 15 else layout.INVALID


def encode_alarms(shown: Sequence[DeviceAlarm], now: int) -> bytes:
    entries = b"".join(
        alarms.ENTRY.pack(alarm.text.encode("latin-1", "replace"), _PRIORITIES[alarm.priority])
        for alarm in shown[: alarms.ENTRIES]
    )
    body = bytes(alarms.FIRST_ENTRY) + entries.ljust(alarms.ENTRIES * alarms.ENTRY.size, b"\0")
    return frame(Record(ALARMS, [(alarms.MESSAGES, body)], time=now, simulated=True, level=_LEVEL))


class GeS5Monitor(Device):
    """Sends nothing until it is asked for displayed values, and then one record for each report."""

    carried = frozenset(signal for fields in _WIRING.values() for signal in fields.values())

    def __init__(self) -> None:
        super().__init__()
        self._framer = Framer()
        self._alarms_wanted = False
        self._alarms: list[DeviceAlarm] = []
        self._now = 0

    def answer(self, data: bytes) -> bytes:
        reply = b""
        for record in self._framer.feed(data):
            if isinstance(record, Record) and record.main_type == ALARMS:
                self._alarms_wanted = any(body[:1] == bytes([ON_CHANGE]) for _, body in record.subrecords)
                # An empty list is not worth a record, so that playing vital signs gives one for each report.
                if self._alarms_wanted and self._alarms:
                    reply += encode_alarms(self._alarms, self._now)
            elif isinstance(record, Record) and (asked := read_request(record)) and asked[0] == DISPLAYED:
                self.is_asked = asked[1] != 0
        return reply

    def show(self, report: Report) -> bytes:
        before, self._alarms = self._alarms, [alarm for alarm in report.alarms if alarm.active]
        self._now = int(clock_of(report))
        changed = self._alarms_wanted and self._alarms != before
        return encode(report) + (encode_alarms(self._alarms, self._now) if changed else b"")
