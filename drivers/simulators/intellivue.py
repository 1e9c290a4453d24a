"""A Philips IntelliVue monitor in demo mode, on a serial line or on UDP."""

import struct
import time
from contextlib import suppress

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Reading, Report
from drivers.protocols.intellivue import codes, messages, requests
from drivers.protocols.intellivue.frames import Framer, frame
from drivers.protocols.intellivue.messages import Cursor, Envelope
from drivers.protocols.intellivue.requests import SYSTEM_OBJECT, attributes, listed, sized
from drivers.protocols.values import Unreadable
from drivers.simulators.device import Device, clock_of
from drivers.simulators.wires import Wire

_UNITS = {unit: code for code, unit in reversed(codes.UNITS.items())}
_TYPES = {name: bit for bit, name in codes.PRIORITIES.items()}
_OBJECTS_IN_A_PART = 8
_MONITOR_ROLE = 0x00800000


def ticks_at(seconds: float) -> int:
    return round(seconds * codes.TICKS_PER_S) % (1 << 32)


def absolute_time(seconds: float) -> bytes:
    return bytes.fromhex(time.strftime("%Y%m%d%H%M%S", time.gmtime(seconds)) + f"{int(seconds % 1 * 100):02}")


def result(
    object_class: int,
    objects: list[dict[int, bytes]],
    ticks: int,
    *,
    stated: float | None = None,
    invoke_id: int = 1,
    numbering: tuple[int, ...] = (1, 0),
) -> list[bytes]:
    """One poll result: linked parts, then an empty end. A sequence number makes it a repeating poll's."""
    action = codes.POLL_REPEATING if len(numbering) > 1 else codes.POLL_ONCE
    head = struct.pack(f">{len(numbering)}HI", *numbering, ticks)
    head += (b"\xff" * 8 if stated is None else absolute_time(stated)) + struct.pack(">HH2x", 1, object_class)
    items = [handle.to_bytes(2) + attributes(each) for handle, each in enumerate(objects)]
    parts = [items[at : at + _OBJECTS_IN_A_PART] for at in range(0, len(items), _OBJECTS_IN_A_PART)]
    frames = []
    for count, part in enumerate([*parts, []], start=1):
        contexts = listed([bytes(2) + listed(part)] if part else [])
        body = SYSTEM_OBJECT + action.to_bytes(2) + sized(head + contexts)
        link = bytes([1 if count == 1 else 3 if count == len(parts) else 2, count]) if part else b""
        operation = codes.LINKED_RESULT if part else codes.RESULT
        frames.append(frame(requests.data(operation, invoke_id, codes.ACTION, body, link)))
    return frames


def alarm_lists(alarms: list[DeviceAlarm]) -> dict[int, bytes]:
    return {
        key: listed([_alarm(alarm) for alarm in alarms if alarm.technical == (key == codes.TECHNICAL_ALARMS)])
        for key in (codes.PATIENT_ALARMS, codes.TECHNICAL_ALARMS)
    }


def _alarm(alarm: DeviceAlarm) -> bytes:
    kind = _TYPES[alarm.priority] >> (8 if alarm.technical else 0)
    code = sum(place * byte for place, byte in enumerate(alarm.key.encode(), start=1)) % (1 << 16)
    info = bytes(10) + sized(alarm.text.encode("utf-16-be"))
    return struct.pack(">4H6xH", 0, code, kind, 0, codes.WITH_TEXT) + sized(info)


def _numeric(reading: Reading, now: float) -> dict[int, bytes]:
    state, raw = codes.INVALID, codes.NOT_A_NUMBER
    if isinstance(reading.value, float):
        state, raw = 0, 0xFE << 24 | round(reading.value * 100) & 0xFFFFFF
    found = {
        codes.VALUE: struct.pack(">3HI", codes.SOURCES[reading.signal][0], state, _UNITS[reading.unit], raw)
    }
    if reading.device_time is not None and reading.device_time != now:
        found[codes.MEASURED_AT] = absolute_time(reading.device_time)
    return found


class IntelliVueMonitor(Device):
    """Sends one result for each report, once it has been associated with and asked for repeating numerics."""

    carried = frozenset(codes.SOURCES)

    def __init__(self, wire: Wire | None = None) -> None:
        super().__init__(wire)
        self._framer = Framer()
        self._is_confirmed = False
        self._now = float(int(time.time()))
        self._alarms: list[DeviceAlarm] = []
        self._poll = 0, 0
        self._sequence = 0

    def answer(self, data: bytes) -> bytes:
        reply = b""
        for message in self._framer.feed(data):
            with suppress(Unreadable):
                reply += self._reply(message) if isinstance(message, bytes) else b""
        return reply

    def show(self, report: Report) -> bytes:
        self._now, self._sequence = clock_of(report), (self._sequence + 1) % (1 << 16)
        self._alarms = [alarm for alarm in report.alarms if alarm.active]
        objects = [_numeric(each, self._now) for each in report.readings if each.signal in self.carried]
        invoke_id, number = self._poll
        return self._result(codes.NUMERICS, objects, invoke_id, number, self._sequence)

    def _reply(self, message: bytes) -> bytes:
        if message[0] in (codes.ASSOCIATE, codes.RELEASE):
            self._is_confirmed = self.is_asked = False
            return self._accept() if message[0] == codes.ASSOCIATE else frame(bytes([codes.RELEASED, 0]))
        request = messages.envelope(message)
        if (request.operation, request.command) == (codes.RESULT, codes.EVENT):
            self._is_confirmed = True
        elif self._is_confirmed and (request.operation, request.command) == (codes.INVOKE, codes.ACTION):
            return self._polled(request)
        return b""

    def _accept(self) -> bytes:
        terms = requests.BEFORE_GRANT + requests.user_data(_MONITOR_ROLE)
        event = SYSTEM_OBJECT + struct.pack(">IH", ticks_at(self._now), codes.CREATED)
        event += sized(SYSTEM_OBJECT + attributes(self._system()))
        accept = requests.control(codes.ACCEPT, requests.SESSION, terms)
        return frame(accept) + frame(requests.data(codes.INVOKE, 1, codes.EVENT, event))

    def _polled(self, request: Envelope) -> bytes:
        action, number, object_class = Cursor(request.body).numbers("10xH2xH2xH")
        if object_class == codes.NUMERICS and action == codes.POLL_REPEATING:
            self._poll, self.is_asked = (request.invoke_id, number), True
            return b""
        objects = {codes.ALARMS: [alarm_lists(self._alarms)], codes.SYSTEM: [self._system()]}
        return self._result(object_class, objects.get(object_class, []), request.invoke_id, number)

    def _result(
        self, object_class: int, objects: list[dict[int, bytes]], invoke_id: int, *numbering: int
    ) -> bytes:
        ticks = ticks_at(self._now)
        return b"".join(
            result(object_class, objects, ticks, stated=self._now, invoke_id=invoke_id, numbering=numbering)
        )

    def _system(self) -> dict[int, bytes]:
        return {
            codes.MODEL: sized(b"Vigil\0") + sized(b"simulator\0"),
            codes.MODE: codes.DEMO_MODE.to_bytes(2),
            codes.DATE: absolute_time(self._now),
            codes.TICKS: ticks_at(self._now).to_bytes(4),
        }
