"""Reports from the monitor's poll results."""

from collections.abc import Iterator
from dataclasses import replace

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Report, Validity
from drivers.protocols.device_text import plain, worded_alarm
from drivers.protocols.dialogue import Remark
from drivers.protocols.intellivue import codes
from drivers.protocols.intellivue.clock import Clock, seconds_between
from drivers.protocols.intellivue.messages import Attributes, Cursor, PollResult, absolute_time, decimal
from drivers.protocols.values import MAX_VALUES, Candidate, Unreadable, choose

# A result whose last part was lost is used when the next one starts, unless that is later than this.
_UNFINISHED_FOR_S = 3
# How long an alarm is shown when the list that would end it has not come whole.
_UNLISTED_FOR_S = 10.0
_ALARM_LISTS = (codes.PATIENT_ALARMS, codes.TECHNICAL_ALARMS)
_DOUBTS = {codes.QUESTIONABLE: Validity.QUESTIONABLE, codes.CALIBRATING: Validity.CALIBRATING}


class Decoder:
    """Reads one monitor's results in the order that they came. It needs no association."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._clock = Clock()
        self._bed: str | None = None
        self._in_demo = False
        self._unfinished: dict[int, PollResult] = {}
        self._first_stamps: dict[int, float] = {}

    def describe(self, system: Attributes, ticks: int) -> Remark:
        """Take the monitor's clock, bed and mode."""
        ticks = int.from_bytes(system[codes.TICKS][:4]) if codes.TICKS in system else ticks
        self._clock.at(ticks, absolute_time(system.get(codes.DATE, b"")))
        model = None
        if codes.MODEL in system:
            names = Cursor(system[codes.MODEL])
            model = plain(b" ".join((names.sized(), names.sized())).decode("latin-1"))
        if codes.BED in system:
            self._bed = Cursor(system[codes.BED]).text() or None
        mode = system.get(codes.MODE, b"")[:2]
        if mode:
            self._in_demo = bool(int.from_bytes(mode) & codes.DEMO_MODE)
        return Remark("device", {"model": model, "bed_label": self._bed, "mode": mode.hex().upper()})

    def take(self, part: PollResult, arrival_time: float, *, is_last: bool) -> list[Report | Remark]:
        if part.object_class == codes.SYSTEM:
            return [self.describe(system, part.ticks) for _, system in part.objects]
        if part.object_class not in (codes.NUMERICS, codes.ALARMS):
            return []
        ready = []
        held = self._unfinished.pop(part.object_class, None)
        if held is not None and held.poll == part.poll:
            part = held._replace(objects=held.objects + part.objects)
        elif held is not None and 0 <= seconds_between(held.ticks, part.ticks) <= _UNFINISHED_FOR_S:
            ready.append(held)
        if len(part.objects) > MAX_VALUES:
            raise Unreadable(f"a poll result holds more than {MAX_VALUES} objects")
        if is_last:
            ready.append(part)
        else:
            self._unfinished[part.object_class] = part
        return [self._report(result, arrival_time) for result in ready]

    def _report(self, result: PollResult, arrival_time: float) -> Report:
        time = self._clock.at(result.ticks, result.time)
        report = Report(
            source=self._source,
            readings=(),
            device_time=time,
            bed=self._bed,
            device="IntelliVue",
            simulated=self._in_demo,
        )
        if result.object_class == codes.ALARMS:
            return _with_alarms(report, result)
        candidates, states = [], 0
        for handle, found in result.objects:
            stamp = absolute_time(found.get(codes.MEASURED_AT, b""))
            of_unknown_age = stamp is not None and self._is_first(handle, stamp) and time is None
            for physio, state, unit, raw in _values(found):
                states |= state
                doubts = state & codes.UNUSABLE or (codes.QUESTIONABLE if of_unknown_age else 0)
                candidates.append(
                    Candidate(
                        f"{physio:04X}",
                        codes.MEANINGS.get(physio),
                        decimal(raw),
                        codes.UNITS.get(unit, f"unit {unit:04X}"),
                        _DOUBTS.get(doubts, Validity.INVALID) if doubts else Validity.VALID,
                        time if stamp is None else stamp,
                        f"{handle:04X}",
                    )
                )
        return replace(
            report,
            readings=choose(candidates, self._source, arrival_time),
            simulated=self._in_demo or bool(states & codes.DEMO_VALUE),
        )

    def _is_first(self, handle: int, stamp: float) -> bool:
        """Without the monitor's clock, only a measurement that we saw appear is known to be recent."""
        return self._first_stamps.setdefault(handle, stamp) == stamp


def _values(found: Attributes) -> Iterator[tuple[int, ...]]:
    if codes.VALUE in found:
        yield Cursor(found[codes.VALUE]).numbers("3HI")
    if codes.VALUES in found:
        count, items = Cursor(found[codes.VALUES]).listed()
        yield from (items.numbers("3HI") for _ in count)


def _with_alarms(report: Report, result: PollResult) -> Report:
    lists = [(key, found[key]) for _, found in result.objects for key in _ALARM_LISTS if key in found]
    whole = len({key for key, _ in lists}) == len(_ALARM_LISTS)
    alarms = {
        alarm.key: alarm if whole else replace(alarm, lasts_s=_UNLISTED_FOR_S)
        for key, entries in lists
        for alarm in _alarms(entries, technical=key == codes.TECHNICAL_ALARMS)
    }
    return replace(report, alarms=tuple(alarms.values()), all_alarms=whole)


def _alarms(entries: bytes, *, technical: bool) -> Iterator[DeviceAlarm]:
    count, items = Cursor(entries).listed()
    for _ in count:
        source, code, kind, state, info_kind = items.numbers("4H6xH")
        info, key, text = Cursor(items.sized()), f"{source:04X}.{code:04X}", ""
        if info_kind == codes.WITH_TEXT:
            info.take(10)
            text = info.text().strip("*! ")
        priorities = [name for bit, name in codes.PRIORITIES.items() if kind & (bit | bit >> 8)]
        priority = priorities[0] if priorities else "medium"
        alarm = worded_alarm(key, text or f"Alarm {key}", priority, technical=technical)
        # A latched alarm is still displayed, but its cause has passed.
        yield replace(alarm, event=None) if state & codes.LATCHED else alarm
