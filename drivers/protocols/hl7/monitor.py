"""Reports from a monitor's or gateway's observation message."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Report, Validity
from drivers.clinical.spellings import Meaning
from drivers.protocols.hl7 import alarms, codes
from drivers.protocols.hl7.history import History
from drivers.protocols.hl7.message import Message, Segment, first
from drivers.protocols.hl7.places import bed_names, patient_id
from drivers.protocols.hl7.times import age_in_years, read_date, read_times
from drivers.protocols.hl7.vitals import LAST_RESORT, RowReader
from drivers.protocols.values import Candidate, choose, identifier

_TIME_FIELDS = {"MSH": 7, "OBR": 7, "OBX": 14}
_MAX_BEDS = 1024
# In an older Mindray's messages MSH-10 is the kind. Those not here are limits, menus and heartbeats.
_LEGACY_VALUES = ("204", "503", "103")
_LEGACY_IS_TECHNICAL = {"54": False, "56": True}


@dataclass(slots=True)
class Link:
    """One connection. An older Mindray names its bed once, and lists its two kinds of alarm apart."""

    peer: str = ""
    beds: tuple[str, ...] = ()
    alarms: dict[str, tuple[DeviceAlarm, ...]] = field(default_factory=dict)


def sender(message: Message) -> str:
    return " ".join(filter(None, message.components(message.header, 3)[:2]))


class MonitorReader:
    """One for a feed, since a monitor's alarms and values may come on different connections."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._rows = RowReader()
        self._histories: dict[tuple[str, tuple[str, ...]], History] = {}

    def read(
        self, message: Message, segments: list[Segment], dialect: codes.Dialect, link: Link, now: float
    ) -> Report | None:
        """What one patient's segments say, or None if that is nothing of use."""
        legacy = dialect.name == codes.LEGACY
        beds = bed_names(message, first(segments, "PV1"), legacy=legacy)
        if legacy:
            beds = link.beds = beds or link.beds
        times = read_times(_stamps([message.header, *segments]))
        report = Report(
            source=self._source,
            readings=(),
            device_time=times.get(_stamp(message.header)),
            bed=beds[-1] if beds else None,
            bed_names=beds[:-1],
            patient=patient_id(message, first(segments, "PID")),
            device=_device(message, segments) or link.peer,
        )
        if legacy and (kind := message.text(message.header, 10)) not in _LEGACY_VALUES:
            return _with_legacy_alarms(report, message, kind, link)
        history = self._history(report.device, beds)
        candidates: list[Candidate] = []
        raised: list[tuple[DeviceAlarm, bool]] = []
        simulated, only_alarms = False, True
        for order, rows in _by_order(segments):
            found, rows, is_alarm = _take_alarms(message, order, rows, times)
            raised += [(alarm, history.is_late(time, report.device_time)) for alarm, time in found]
            ordered = times.get(_stamp(order), report.device_time)
            values, demo = self._rows.read(message, dialect, rows, times, ordered)
            simulated |= demo
            if not is_alarm:
                candidates += values
                only_alarms = False
        shown = tuple(replace(alarm, event=None) if late else alarm for alarm, late in raised)
        if only_alarms:
            report = replace(report, alarms=shown, simulated=simulated)
            return _attributed(report, history, all(late for _, late in raised))
        history.patient = report.patient or history.patient
        clock = history.clock(report.device_time, candidates, now)
        if dialect.undated_cuff and clock is not None:
            candidates = history.date_cuff(candidates, clock, now)
        # The age is taken on our clock, since the monitor's may be years out.
        if born := read_date(message.text(first(segments, "PID"), 7)):
            age = age_in_years(born, now)
            candidates.append(Candidate("PID-7", Meaning("age", LAST_RESORT), age, "", Validity.VALID, clock))
        readings = choose(candidates, self._source, now)
        return replace(report, readings=readings, device_time=clock, alarms=shown, simulated=simulated)

    def _history(self, device: str, beds: tuple[str, ...]) -> History:
        history = self._histories.pop((device, beds), None) or History()
        if len(self._histories) >= _MAX_BEDS:
            del self._histories[next(iter(self._histories))]
        self._histories[device, beds] = history
        return history


def _stamp(segment: Segment) -> str:
    return next(_stamps([segment]), "") if segment else ""


def _stamps(segments: list[Segment]) -> Iterator[str]:
    for segment in segments:
        place = _TIME_FIELDS.get(segment[0])
        if place is not None and place < len(segment):
            yield segment[place]


def _device(message: Message, segments: list[Segment]) -> str | None:
    named = f"{sender(message)} {message.text(first(segments, 'ORC'), 18)}".strip()
    return identifier(named or message.text(first(segments, "OBX"), 18), "device id")


def _by_order(segments: list[Segment]) -> list[tuple[Segment, list[Segment]]]:
    """Each OBR with its rows. Some monitors send rows under no OBR, and some neither."""
    orders: list[tuple[Segment, list[Segment]]] = [([], [])]
    for segment in segments:
        if segment[0] == "OBX":
            orders[-1][1].append(segment)
        elif segment[0] == "OBR":
            orders.append((segment, []))
    return orders if orders[0][1] or len(orders) == 1 else orders[1:]


def _take_alarms(
    message: Message, order: Segment, rows: list[Segment], times: Mapping[str, float]
) -> tuple[list[tuple[DeviceAlarm, float | None]], list[Segment], bool]:
    """One order's alarms with their times, the rows to read for values, and whether it is all alarm."""

    def latest(*segments: Segment) -> float | None:
        return max((times[stamp] for stamp in map(_stamp, segments) if stamp in times), default=None)

    service = message.text(order, 4)
    if service == alarms.ALARM_CODE or message.text(message.header, 9, 2) == "R40":
        alarm = alarms.pcd_alarm(message, rows)
        return [(alarm, latest(order, *rows))] if alarm else [], rows, True
    alerts = [row for row in rows if len(row) > 3 and alarms.PHILIPS_SYSTEM in row[3]]
    found = [
        (alarm, latest(row) or latest(order))
        for row in alerts
        if (alarm := alarms.philips_alarm(message, row))
    ]
    if service == "ALARM" or (alerts and len(alerts) == len(rows)):
        return found, rows, True
    return found, [row for row in rows if row not in alerts] if alerts else rows, False


def _attributed(report: Report, history: History, late: bool) -> Report | None:
    """A late alarm is no evidence of who is in the bed now, and is dropped if that is someone else."""
    if not report.alarms:
        return None
    if not late:
        return report
    if report.patient and history.patient and report.patient != history.patient:
        return None
    return replace(report, patient=None)


def _with_legacy_alarms(report: Report, message: Message, kind: str, link: Link) -> Report | None:
    if kind not in _LEGACY_IS_TECHNICAL:
        return None
    rows = [segment for segment in message.segments if segment[0] == "OBX"]
    link.alarms[kind] = alarms.legacy_alarms(message, rows, technical=_LEGACY_IS_TECHNICAL[kind])
    listed = tuple(alarm for of_a_kind in link.alarms.values() for alarm in of_a_kind)
    simulated = any("DEMO" in message.repeats(row, 8) for row in rows)
    return replace(report, alarms=listed, all_alarms=True, simulated=simulated)
