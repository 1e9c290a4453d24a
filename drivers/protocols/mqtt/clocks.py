"""How old a message is, when its publisher's clock may be wrong.

An old stamp may come from a backlog or from a slow clock. A backlog arrives faster than its stamps
advance, and a resent message's stamp stands still. Only a clock keeps step with arrival.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from drivers.clinical.reading import Report

LATE_S = 5.0
"""Up to this, a delay is taken for the ordinary difference between two clocks."""

STEADY_MESSAGES = 3
STEADY_FOR_S = 4.0

_JITTER_S = 1.5  # Stamps are often in whole seconds.
_RUNS = 8
_PUBLISHERS = 4096


@dataclass(slots=True)
class _Run:
    """Messages that all arrived about `behind_s` after their stamps."""

    behind_s: float
    began: float
    stamp: float
    messages: int = 1

    def fits(self, stamp: float, received: float) -> bool:
        allowed = min(LATE_S, _JITTER_S + (received - self.began) / 10)
        return abs(received - stamp - self.behind_s) <= allowed


@dataclass(slots=True)
class _Clock:
    """`behind_s` is how slow the clock is believed to be. A few runs are followed, so strays end none."""

    behind_s: float = 0.0
    runs: list[_Run] = field(default_factory=list)

    def lateness(self, stamp: float, received: float) -> float:
        behind = received - stamp
        # Nothing arrives before it is sent, so this message disproves any slower clock.
        self.behind_s = min(self.behind_s, max(behind, 0.0))
        self.runs = [run for run in self.runs if run.behind_s <= behind + LATE_S]
        run = next((run for run in self.runs if run.fits(stamp, received)), None)
        if run is None:
            run = _Run(behind, received, stamp)
        elif stamp > run.stamp:
            run.stamp, run.messages = stamp, run.messages + 1
            if run.messages >= STEADY_MESSAGES and received - run.began >= STEADY_FOR_S:
                self.behind_s = behind
        self.runs = [*(other for other in self.runs if other is not run), run][-_RUNS:]
        return max(0.0, behind - self.behind_s)


class Clocks:
    """The clock of each publisher, which is known by its topic, device and bed."""

    def __init__(self) -> None:
        self._clocks: dict[Hashable, _Clock] = {}

    def dated(self, topic: str, reports: Sequence[Report], now: float, queued_s: float) -> list[Report]:
        """Give one payload's reports their publisher's present time, so each reading looks as old as it is.

        `queued_s` is how long the payload waited for us. A simulator's clock is not ours, so it is left.
        """
        newest: dict[Hashable, float] = {}
        for report in reports:
            if report.device_time is not None and not report.simulated:
                newest[topic, report.device, report.bed] = report.device_time
        present = {}
        for key, stamp in newest.items():
            late = self._clock(key).lateness(stamp, now - queued_s) + queued_s
            present[key] = stamp + late if late > LATE_S else stamp

        def date(report: Report) -> Report:
            if report.device_time is None:
                return _untimed(report, now, queued_s)
            return replace(report, device_time=present[topic, report.device, report.bed])

        return [report if report.simulated else date(report) for report in reports]

    def _clock(self, key: Hashable) -> _Clock:
        clock = self._clocks[key] = self._clocks.pop(key, _Clock())
        if len(self._clocks) > _PUBLISHERS:
            del self._clocks[next(iter(self._clocks))]
        return clock


def _untimed(report: Report, now: float, queued_s: float) -> Report:
    """A value with no time is as old as its wait in our queue."""
    if queued_s <= LATE_S and all(reading.device_time is None for reading in report.readings):
        return report
    received = now - queued_s
    readings = (r._replace(device_time=received) if r.device_time is None else r for r in report.readings)
    return replace(report, device_time=now, readings=tuple(readings))
