"""Masimo Radical-7 and Rad-8 oximeters in "ASCII 1" mode."""

import re

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.clinical.reading import Report, Validity
from drivers.clinical.spellings import Meaning
from drivers.protocols.device_text import fault
from drivers.protocols.dialogue import Said
from drivers.protocols.lines import LineDialogue, stamped
from drivers.protocols.values import Candidate, Unreadable, choose, number

SIMULATED = "DEMO"
"""Our simulator's serial number."""

SENSOR_OFF = 0x020
NORMAL = 0x800

# Bits of EXC, and what each leaves of the values. The oximeter is made to read through the last two.
_EXCEPTIONS = {
    0x001: (Validity.INVALID, "No SpO2 sensor", Event.PROBE_OFF),
    0x002: (Validity.INVALID, "Faulty SpO2 sensor", None),
    SENSOR_OFF: (Validity.INVALID, "SpO2 sensor off the patient", Event.PROBE_OFF),
    0x080: (Validity.INVALID, "Unknown SpO2 sensor", None),
    0x008: (Validity.QUESTIONABLE, "SpO2 searching for a pulse", None),
    0x010: (Validity.QUESTIONABLE, "SpO2 interference", None),
    0x040: (Validity.QUESTIONABLE, "Too much light at the SpO2 sensor", None),
    0x004: (Validity.VALID, "SpO2 low perfusion", None),
    0x400: (Validity.VALID, "SpO2 low signal quality", None),
}
_ALARM_ACTIVE = 0x10
_ALARMS = {0x01: "SpO2 high", 0x02: "SpO2 low", 0x04: "Pulse high", 0x08: "Pulse low"}
_SIGNALS = {"SPO2": (Meaning("spo2", 0), "%"), "BPM": (Meaning("pulse", 0), "/min")}
_NOT_VALUES = ("SN", "ALARM", "EXC", "EXC1")
_PAIR = re.compile(r"([A-Z][A-Z0-9]*)=([^=]*)")
_HEX = re.compile(r"[0-9A-Fa-f]{1,16}")
_DIGITS = 3


class MasimoDialogue(LineDialogue):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._widths = dict.fromkeys(_SIGNALS, 0)

    def read(self, frame: bytes, arrival_time: float) -> Said:
        time, rest = stamped(frame)
        pairs = _pairs(rest)
        exceptions, alarm_bits = _bits(pairs["EXC"]), _bits(pairs.get("ALARM", "0"))
        raised = {bit: row for bit, row in _EXCEPTIONS.items() if exceptions & bit}
        validity = next((each for each, _, _ in raised.values()), Validity.VALID)
        candidates = []
        for key, text in pairs.items():
            if key not in _NOT_VALUES:
                meaning, unit = _SIGNALS.get(key, (None, "%" if text.endswith("%") else ""))
                digits = text.removesuffix("%")
                value = None if meaning and self._lost_a_digit(key, digits) else number(digits)
                candidates.append(Candidate(key, meaning, value, unit, validity, time))
        alarms = [fault(f"exc.{bit:03X}", text, event) for bit, (_, text, event) in raised.items()]
        alarms += [
            DeviceAlarm(key=f"alarm.{bit:02X}", text=text, priority="medium")
            for bit, text in _ALARMS.items()
            if alarm_bits & bit and alarm_bits & _ALARM_ACTIVE
        ]
        report = Report(
            source=self.source,
            readings=choose(candidates, self.source, arrival_time),
            device_time=time,
            device="Masimo",
            simulated=pairs.get("SN") == SIMULATED,
            alarms=tuple(alarms),
            all_alarms=True,
        )
        return [report]

    def _lost_a_digit(self, key: str, digits: str) -> bool:
        """Widths differ between models, so a short number is judged by its padding and by the line before."""
        before, self._widths[key] = self._widths[key], len(digits)
        return len(digits) < _DIGITS and (digits.startswith("0") or len(digits) < before)


def _pairs(text: str) -> dict[str, str]:
    found = [_PAIR.fullmatch(word) for word in text.split()]
    pairs = {pair[1]: pair[2] for pair in found if pair}
    if len(pairs) != len(found) or not pairs.keys() >= {*_SIGNALS, "EXC"}:
        raise Unreadable("a line's fields are missing, repeated or run together")
    return pairs


def _bits(text: str) -> int:
    if not _HEX.fullmatch(text):
        raise Unreadable("a line's status is not hexadecimal")
    return int(text, 16)
