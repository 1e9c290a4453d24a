"""Reports from an observation message (ORU^R01)."""

import re
from collections.abc import Iterator

from drivers.clinical.reading import Report, Validity
from drivers.clinical.signals import SIGNALS, Kind
from drivers.clinical.spellings import Meaning
from drivers.protocols.hl7 import codes
from drivers.protocols.hl7.message import Message, Segment
from drivers.protocols.hl7.times import age_in_years, read_times
from drivers.protocols.values import MAX_VALUES, Candidate, Unreadable, choose, identifier, number

_FLAGS = {
    "INV": Validity.INVALID,
    "NAV": Validity.INVALID,
    "TEST": Validity.INVALID,
    "QUES": Validity.QUESTIONABLE,
    "CAL": Validity.CALIBRATING,
}
_NO_VALUE = -100.0
_NUMERIC_TYPES = ("NM", "SN")
_TEXT_TYPES = ("ST", "TX", "CE", "CWE", "CNE", "IS", "ID")
_PENDING_OR_WITHDRAWN = ("I", "D", "W")
_SETTING_METHODS = ("MSET", "ASET")
_ALARM_TRIGGERS = ("R40", "R41", "R42")
_ALARM_ORDERS = ("196616", "ALARM")
_METRIC_DEPTH = 4
_LAST_RESORT = 1000
_TIME_FIELDS = {"MSH": 7, "OBR": 7, "OBX": 14}
_MESSAGE_TYPE = re.compile(r"[A-Z]{3}")


def read_reports(message: Message, source: str, arrival_time: float) -> list[Report]:
    """One report for each patient in the message. Alarms and limits are understood, and give none."""
    header = message.header
    kind = message.text(header, 9)
    if kind != "ORU":
        named = kind if _MESSAGE_TYPE.fullmatch(kind) else "untyped"
        raise Unreadable(f"only ORU messages are read, not {named} messages")
    if len(message.segments) > MAX_VALUES:
        raise Unreadable(f"the message has more than {MAX_VALUES} segments")
    reader = _Reader(message, source, arrival_time)
    kinds = reader.dialect.kinds
    if message.text(header, 9, 2) in _ALARM_TRIGGERS or (kinds and message.text(header, 10) not in kinds):
        return []
    return [reader.report(part) for part in _by_patient(message.segments[1:]) if not reader.only_alarms(part)]


def _by_patient(segments: list[Segment]) -> list[list[Segment]]:
    """Split where a second patient or location begins, so that no value goes to the one before."""
    parts: list[list[Segment]] = [[]]
    seen: set[str] = set()
    for segment in segments:
        name = segment[0]
        if name == "MSH":
            raise Unreadable("one frame holds two messages")
        if name in ("PID", "PV1") and (name in seen or ("OBX" in seen and seen & {"PID", "PV1"})):
            parts.append([])
            seen = set()
        seen.add(name)
        parts[-1].append(segment)
    return parts


def _first(segments: list[Segment], name: str) -> Segment:
    return next((segment for segment in segments if segment[0] == name), [])


class _Reader:
    """What the rows of one message share: its marks, its dialect and its clock."""

    def __init__(self, message: Message, source: str, arrival_time: float) -> None:
        self._message = message
        self._source = source
        self._arrival_time = arrival_time
        self._sender = " ".join(filter(None, message.components(message.header, 3)[:2]))
        self.dialect = codes.dialect(self._sender, message.text(message.header, 12))
        self._times = read_times(self._stamp(each) for each in message.segments if each[0] in _TIME_FIELDS)

    def only_alarms(self, segments: list[Segment]) -> bool:
        """An alarm can arrive minutes late, so it is no evidence of who is in the bed now."""
        orders = [segment for segment in segments if segment[0] == "OBR"]
        return bool(orders) and all(map(self._is_alarm, orders))

    def report(self, segments: list[Segment]) -> Report:
        text = self._message.text
        patient = _first(segments, "PID")
        sent = self._time(self._message.header)
        candidates = list(self._candidates(segments, sent))
        if sent is None:
            ordered = (self._time(segment) for segment in segments if segment[0] == "OBR")
            sent = max((time for time in ordered if time is not None), default=None)
        # The age is taken on our clock, since the monitor's may be years out.
        if (age := age_in_years(text(patient, 7), self._arrival_time)) is not None:
            candidates.append(Candidate("PID-7", Meaning("age", _LAST_RESORT), age, "", Validity.VALID, sent))
        device = f"{self._sender} {text(_first(segments, 'ORC'), 18)}".strip() or text(
            _first(segments, "OBX"), 18
        )
        return Report(
            source=self._source,
            readings=choose(candidates, self._source, self._arrival_time),
            device_time=sent,
            bed=identifier(text(_first(segments, "PV1"), 3, 3, self.dialect.bed_subcomponent), "bed"),
            patient=identifier(text(patient, 3), "patient id"),
            device=identifier(device, "device id") or "",
            simulated=any("DEMO" in self._message.repeats(row, 8) for row in segments if row[0] == "OBX"),
        )

    def _stamp(self, segment: Segment) -> str:
        return self._message.text(segment, _TIME_FIELDS[segment[0]])

    def _time(self, segment: Segment, otherwise: float | None = None) -> float | None:
        return self._times.get(self._stamp(segment), otherwise)

    def _is_alarm(self, order: Segment) -> bool:
        return self._message.text(order, 4) in _ALARM_ORDERS

    def _candidates(self, segments: list[Segment], sent: float | None) -> Iterator[Candidate]:
        ordered, in_alarm = sent, False
        for segment in segments:
            if segment[0] == "OBR":
                ordered, in_alarm = self._time(segment, sent), self._is_alarm(segment)
            elif segment[0] == "OBX" and not in_alarm and (found := self._candidate(segment, ordered)):
                yield found

    def _candidate(self, row: Segment, ordered: float | None) -> Candidate | None:
        """None for a row that measures nothing: a device, a waveform, an alarm or a withdrawn result."""
        message = self._message
        kind, status = message.text(row, 2), message.text(row, 11)
        identity = [*message.components(row, 3), "", "", "", "", ""]
        code, name, system = identity[:3]
        code = name if code in ("", "0") else code
        if not code or system == "MDIL-ALERT" or status in _PENDING_OR_WITHDRAWN:
            return None
        instance = message.text(row, 4)
        meaning = codes.meaning(system or self.dialect.name, code) or codes.meaning(identity[5], identity[3])
        meaning = meaning and self._placed(meaning, instance, message.text(row, 17))
        if kind not in _NUMERIC_TYPES and kind not in _TEXT_TYPES and (kind or meaning is None):
            return None
        wants_number = not SIGNALS[meaning.signal].is_word if meaning else kind in _NUMERIC_TYPES
        value, validity = self._number(row, kind) if wants_number else self._word(row)
        unit = codes.unit(message.components(row, 6))
        if status == "X" or (meaning and not unit and _needs_unit(meaning.signal)):
            validity = Validity.INVALID
        validity = next((_FLAGS[flag] for flag in message.repeats(row, 8) if flag in _FLAGS), validity)
        return Candidate(code, meaning, value, unit, validity, self._time(row, ordered), instance)

    def _placed(self, meaning: Meaning, instance: str, method: str) -> Meaning | None:
        """What a vital's code means here. Below a metric it is a facet, such as a limit."""
        levels = instance.split(".")
        if len(levels) > _METRIC_DEPTH or method in _SETTING_METHODS:
            return None
        home = self.dialect.modules.get(meaning.signal)
        if home is not None and levels[1:2] != [home]:
            return Meaning(meaning.signal, meaning.rank + _LAST_RESORT)
        return meaning

    def _number(self, row: Segment, kind: str) -> tuple[float | None, Validity]:
        parts = self._message.components(row, 5)
        if kind == "SN" and len(parts) > 1:
            if parts[0] not in ("", "=") or any(parts[2:]):
                return None, Validity.QUESTIONABLE  # A bound or a ratio.
            parts = parts[1:2]
        if parts[0].startswith("("):
            return None, Validity.QUESTIONABLE
        value = None if any(parts[1:]) else number(parts[0])
        return None if value == _NO_VALUE else value, Validity.VALID

    def _word(self, row: Segment) -> tuple[str | None, Validity]:
        """The text of a coded value, else its code."""
        return self._message.text(row, 5, 2) or self._message.text(row, 5) or None, Validity.VALID


def _needs_unit(signal: str) -> bool:
    """Laboratories differ in their units by factors that leave a wrong value plausible."""
    return SIGNALS[signal].kind is Kind.LABORATORY and SIGNALS[signal].unit != ""
