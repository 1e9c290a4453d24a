"""A GE S/5 monitor on a pseudo-terminal."""

import asyncio
import os
import select
import struct
import time
import tty
from contextlib import suppress

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Reading, Report
from drivers.protocols.ge_s5 import layout
from drivers.protocols.ge_s5.frames import AUXILIARY, DISPLAYED, NUMERICS, Framer, Record, frame, read_request
from drivers.simulators.sender import TIMEOUT_S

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
_DRAIN_S = 2.0
_POLL_S = 0.005

CARRIED = frozenset(signal for fields in _WIRING.values() for signal in fields.values())
"""The only signals that the protocol has a place for. It has none for a patient or a bed."""


def encode(report: Report) -> bytes:
    """One frame: the cuff's time, then the displayed values at the protocol's resolution."""
    now = int(time.time() if report.device_time is None else report.device_time)
    readings = {reading.signal: reading for reading in report.readings}
    cuff = next((readings[signal] for signal in _WIRING["nibp"].values() if signal in readings), None)
    cuff_time = now if cuff is None or cuff.device_time is None else int(cuff.device_time)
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
            if group.name == "nibp" and now - cuff_time > layout.CUFF_OLD_AFTER_S:
                label |= layout.CUFF_IS_OLD
            values = [_raw(field, shown.get(field.name)) for field in group.fields]
            subrecord = classes.setdefault(group.record_class, _subrecord(group.record_class, now))
            struct.pack_into(
                f"<IH{len(values)}h", subrecord, layout.BODY_START + group.offset, status, label, *values
            )
    auxiliary = [(AUXILIARY, struct.pack("<I", cuff_time).ljust(_AUXILIARY_SIZE, b"\0"))] if cuff else []
    displayed = [(DISPLAYED, bytes(subrecord)) for subrecord in classes.values()]
    return frame(Record(NUMERICS, [*auxiliary, *displayed], time=now, simulated=True))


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


class GeS5Monitor:
    """Sends nothing until it is asked for displayed values, and then one record for each report."""

    def __init__(self) -> None:
        self.port = ""
        self._ends: tuple[int, int] | None = None
        self._framer = Framer()
        self._asked = asyncio.Event()

    async def open(self) -> None:
        # Holding the far end open too lets a reader come and go, as at a real socket.
        ours, theirs = self._ends = os.openpty()
        tty.setraw(theirs)
        os.set_blocking(ours, False)
        self.port = os.ttyname(theirs)
        asyncio.get_running_loop().add_reader(ours, self._listen, ours)

    async def asked(self) -> None:
        await self._asked.wait()

    async def send(self, report: Report) -> None:
        if self._ends is None or not self._asked.is_set():
            return
        data = encode(report)
        deadline = time.monotonic() + TIMEOUT_S
        while data:
            try:
                data = data[os.write(self._ends[0], data) :]
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Refused(f"nothing is reading {self.port}") from None
                await asyncio.sleep(_POLL_S)

    async def close(self) -> None:
        if self._ends is None:
            return
        (ours, theirs), self._ends = self._ends, None
        asyncio.get_running_loop().remove_reader(ours)
        try:
            # Closing discards what the reader has not taken yet.
            deadline = time.monotonic() + _DRAIN_S
            while select.select([theirs], [], [], 0)[0] and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_S)
        finally:
            os.close(ours)
            os.close(theirs)
            self._asked.clear()

    def _listen(self, descriptor: int) -> None:
        with suppress(BlockingIOError):
            for record in self._framer.feed(os.read(descriptor, 4096)):
                match read_request(record) if isinstance(record, Record) else None:
                    case (kind, 0) if kind == DISPLAYED:
                        self._asked.clear()
                    case (kind, _) if kind == DISPLAYED:
                        self._asked.set()
