"""Reports from a device's responses. Limits and settings reuse the codes of measurements, and give none."""

import re
from dataclasses import replace

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Report, Validity
from drivers.protocols.device_text import Priority, clock_time, plain, worded_alarm
from drivers.protocols.dialogue import Remark, Said
from drivers.protocols.medibus import codes
from drivers.protocols.values import Candidate, Unreadable, choose, number

# The lowest of the device's 31 priorities that counts as each of ours.
PRIORITIES: dict[Priority, int] = {"high": 25, "medium": 11, "low": 1}
PRIORITY_OFFSET = 0x30

_IDENTITY = re.compile(r"(\w{4})'(.*)'(.{5}):(\d\d\.\d\d)")
_CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d) ?(\d\d)-([A-Z]{3})-(\d\d)")


def items(data: bytes, size: int) -> list[str]:
    if len(data) % size:
        raise Unreadable("a response does not hold a whole number of items")
    return [data[at : at + size].decode("ascii") for at in range(0, len(data), size)]


def value(text: str) -> float | None:
    """A minus sign can stand apart from its digits."""
    return number(text.replace(" ", ""))


class Decoder:
    """Reads one device's responses in the order that they came."""

    def __init__(self, source: str) -> None:
        self._report = Report(source=source, readings=(), device="MEDIBUS")
        self._meanings = codes.MEANINGS
        self._clock_ahead_s: float | None = None
        self._measured: dict[int, list[str]] = {}
        self._alarms: dict[int, list[DeviceAlarm]] = {}
        self._cuff: list[float | None] | None = None
        self._cuff_is_new = False
        self._cuff_time: float | None = None

    def read(self, command: int, data: bytes, arrival_time: float) -> Said:
        if command == codes.IDENTIFY:
            return self._identify(data.decode("ascii"))
        if command == codes.CLOCK:
            time = _time(data.decode("ascii"))
            self._clock_ahead_s = None if time is None else time - arrival_time
        time = None if self._clock_ahead_s is None else round(arrival_time + self._clock_ahead_s, 3)
        report = replace(self._report, device_time=time)
        if command in codes.ALARM_PAGES:
            self._alarms[command] = [_alarm(command, item) for item in items(data, 15)]
            alarms = {alarm.key: alarm for page in self._alarms.values() for alarm in page}
            return [replace(report, alarms=tuple(alarms.values()), all_alarms=True)]
        if command in (codes.MEASURED, codes.MEASURED_2):
            readings = choose(self._candidates(command, data, time), report.source, arrival_time)
            return [replace(report, readings=readings)] if readings or command == codes.MEASURED else []
        return []

    def forget_alarms(self, page: int) -> None:
        self._alarms.pop(page, None)

    def _identify(self, text: str) -> Said:
        identity = _IDENTITY.match(text)
        if identity is None:
            return []
        device_id, name, revision, protocol = identity.groups()
        self._meanings = codes.X_MEANINGS if protocol >= codes.FIRST_X_REVISION else codes.MEANINGS
        self._report = replace(self._report, simulated=name == codes.SIMULATED)
        return [Remark("device", {"id": device_id, "name": name, "revision": revision, "medibus": protocol})]

    def _candidates(self, page: int, data: bytes, time: float | None) -> list[Candidate]:
        prefix = "" if page == codes.MEASURED else f"{page:02X}."
        sent = {prefix + item[:2]: value(item[2:]) for item in items(data, 6)}
        percent, ambient_mbar = sent.get(codes.END_TIDAL_PERCENT), sent.get(codes.AMBIENT)
        if percent is not None and ambient_mbar:
            sent[codes.END_TIDAL_DERIVED] = round(percent * ambient_mbar / 1000, 3)
        # A value that is no longer measured is just left out. Saying so once ends it at once.
        values = dict.fromkeys(self._measured.get(page, ())) | sent
        self._measured[page] = list(sent)
        if page == codes.MEASURED:
            self._watch_cuff([sent.get(code) for code in codes.CUFF], time)
        candidates = []
        for code, number_sent in values.items():
            meaning = self._meanings.get(code)
            is_cuff = meaning is not None and code in codes.CUFF
            validity = Validity.QUESTIONABLE if is_cuff and not self._cuff_is_new else Validity.VALID
            measured = self._cuff_time if is_cuff else time
            candidates.append(
                Candidate(code, meaning, number_sent, codes.UNITS.get(code, ""), validity, measured)
            )
        return candidates

    def _watch_cuff(self, result: list[float | None], time: float | None) -> None:
        """A cuff pressure comes with no time, so its age is known only if we saw it appear."""
        if self._cuff is None:
            self._cuff = result
        elif any(result) and result != self._cuff:
            self._cuff, self._cuff_is_new, self._cuff_time = result, True, time


def _time(text: str) -> float | None:
    stamp = _CLOCK.match(text)
    if stamp is None or stamp[5] not in codes.MONTHS:
        return None
    hour, minute, second, day, year = map(int, stamp.group(1, 2, 3, 4, 6))
    return clock_time(2000 + year, codes.MONTHS.index(stamp[5]) + 1, day, hour, minute, second)


def _alarm(page: int, item: str) -> DeviceAlarm:
    rank, key = ord(item[0]) - PRIORITY_OFFSET, plain(f"{page:02X}.{item[1:3]}")
    priority: Priority = next((name for name, lowest in PRIORITIES.items() if rank >= lowest), "low")
    return worded_alarm(key, plain(item[3:]) or f"Alarm {key}", priority)
