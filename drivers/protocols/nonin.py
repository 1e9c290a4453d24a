"""Nonin oximeters in data formats 2, 7 and 8, which are told apart by their shape."""

from collections.abc import Iterator
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from drivers.clinical.device_alarm import Event
from drivers.clinical.reading import Report, Validity
from drivers.clinical.spellings import Meaning
from drivers.protocols.device_text import fault
from drivers.protocols.dialogue import Dialogue, Said
from drivers.protocols.values import Candidate, Unreadable, choose

NO_PULSE = 511
NO_SPO2 = 127
STATUS = 0x80
SENSOR_ALARM = 0x08
FIRST_FRAME = 0x01
FORMAT_2_START = 0x01
PACKET_FRAMES = 25

_FRAME = 5
_PACKET = PACKET_FRAMES * _FRAME
_SHORT_FRAME = 4
# Format 8 has no checksum, and noise often has its shape. This many frames must agree before it is believed.
_FRAMES_TO_BELIEVE = 4
_SPO2_STEP, _PULSE_STEP = 10, 30

# What each flag leaves of the values, worst first.
_FLAGS = {
    "sensor": (Validity.INVALID, "SpO2 sensor off or faulty", Event.PROBE_OFF),
    "out_of_track": (Validity.QUESTIONABLE, "SpO2 cannot follow the pulse", None),
    "artefact": (Validity.QUESTIONABLE, "SpO2 artefact", None),
    "perfusion": (Validity.VALID, "SpO2 low perfusion", None),
    "battery": (Validity.VALID, "Oximeter battery low", None),
}


class Packet(NamedTuple):
    spo2: int
    pulse: int
    flags: frozenset[str]


class _Unfinished(Exception):
    """More bytes must come before anything can be said."""


class NoninDialogue(Dialogue[Packet]):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._open = b""
        self._skipped = 0
        self._last_short: Packet | None = None

    def frames(self, data: bytes) -> list[Packet | Unreadable]:
        stream, at = self._open + data, 0
        found: list[Packet | Unreadable] = []
        while at < len(stream):
            try:
                packets, size = self._packets(stream[at : at + _PACKET])
            except _Unfinished:
                break
            at += size
            self._skipped += not packets
            if self._skipped and (packets or self._skipped == _PACKET):
                found.append(Unreadable("bytes belong to no whole packet"))
                self._skipped = 0
            found += packets
        self._open = stream[at:]
        return found

    def finish(self) -> list[Packet | Unreadable]:
        return [Unreadable("the last packet is cut short")] if self._open or self._skipped else []

    def restart(self) -> None:
        self._open, self._last_short = b"", None

    def read(self, frame: Packet, arrival_time: float) -> Said:
        raised = {flag: row for flag, row in _FLAGS.items() if flag in frame.flags}
        validity = next((each for each, _, _ in raised.values()), Validity.VALID)
        candidates = [
            Candidate(code, Meaning(signal, 0), None if value == missing else value, "", validity, None)
            for code, signal, value, missing in (
                ("SPO2", "spo2", frame.spo2, NO_SPO2),
                ("PULSE", "pulse", frame.pulse, NO_PULSE),
            )
        ]
        report = Report(
            source=self.source,
            readings=choose(candidates, self.source, arrival_time),
            device="Nonin",
            alarms=tuple(fault(flag, text, event) for flag, (_, text, event) in raised.items()),
            all_alarms=True,
        )
        return [report]

    def _packets(self, window: bytes) -> tuple[list[Packet], int]:
        """The packets at the start of the window and their size, or none and one byte to skip."""
        if self._last_short is None and (packet := _long_packet(window)):
            return [packet], _PACKET
        packets = _short_packets(window, self._last_short)
        self._last_short = packets[-1] if packets else None
        return packets, len(packets) * _SHORT_FRAME or 1


def _pieces(window: bytes, size: int) -> Iterator[bytes]:
    for at in range(0, _PACKET, size):
        if at + size > len(window):
            raise _Unfinished
        yield window[at : at + size]


def _long_packet(window: bytes) -> Packet | None:
    """Formats 2 and 7: 25 frames, each with a checksum and one byte of the values."""
    status_at = 1 if window[0] == FORMAT_2_START else 0
    statuses: list[int] = []
    slots: list[int] = []
    for frame in _pieces(window, _FRAME):
        status = frame[status_at]
        if (
            sum(frame[:4]) % 256 != frame[4]
            or not status & STATUS
            or bool(status & FIRST_FRAME) == bool(slots)
        ):
            return None
        statuses.append(status)
        slots.append(frame[3])
    ever = reduce(or_, statuses)
    flags = _flags(
        sensor=ever & SENSOR_ALARM,
        out_of_track=ever & 0x10,
        artefact=ever & 0x20,
        perfusion=any(status >> 1 & 3 == 2 for status in statuses),
        battery=slots[7] & 1,
    )
    return Packet(slots[2], _pulse(slots[0], slots[1]), flags)


def _short_packets(window: bytes, last: Packet | None) -> list[Packet]:
    """Format 8. Once it is believed, a sudden change waits one frame, to show that it is aligned."""
    packets = []
    for status, low, spo2, second in _pieces(window, _SHORT_FRAME):
        if not status & STATUS or (low | spo2 | second) & STATUS:
            break
        flags = _flags(
            sensor=second & SENSOR_ALARM,
            out_of_track=status & 0x20,
            artefact=status & 0x04,
            perfusion=status & 0x10,
        )
        packets.append(Packet(spo2, _pulse(status, low), flags))
        if last is not None and (len(packets) > 1 or _agree(last, packets[0])):
            return packets
        if len(packets) == _FRAMES_TO_BELIEVE:
            return packets if all(_agree(*pair) for pair in pairwise(packets)) else []
    return []


def _agree(one: Packet, other: Packet) -> bool:
    return (NO_SPO2 in (one.spo2, other.spo2) or abs(one.spo2 - other.spo2) <= _SPO2_STEP) and (
        NO_PULSE in (one.pulse, other.pulse) or abs(one.pulse - other.pulse) <= _PULSE_STEP
    )


def _pulse(high: int, low: int) -> int:
    return (high & 3) * 128 + (low & 127)


def _flags(**bits: int) -> frozenset[str]:
    return frozenset(flag for flag, is_set in bits.items() if is_set)
