"""The outcomes that DETER forecasts, as pure functions of a case. Times are its own seconds."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from drivers.recordings.case import Case
from models.runtime.forecast import HORIZONS_H

MINUTE = 60.0
HOUR = 3600.0
LOW_MMHG = 65

Series = list[tuple[float, float]]


class Ending(Protocol):
    """How a stay ended, which no recording says. An eICU `Stay` is one."""

    @property
    def discharge_s(self) -> float: ...
    @property
    def death_s(self) -> float | None: ...
    @property
    def died_in_unit(self) -> bool: ...


class Episode(NamedTuple):
    """The times of the first and last low pressure."""

    start: float
    end: float


class Label(NamedTuple):
    """`scored` points count in reported figures. Training also uses the rest, wherever `known`."""

    event: bool
    scored: bool
    known: bool


def mean_pressures(line: Series, cuff: Series) -> Series:
    """The line, and the cuff wherever the line has no value within five minutes. Both in time order."""
    line, cuff = ([(t, value) for t, value in source if 20 <= value <= 200] for source in (line, cuff))
    times = [t for t, _ in line]
    alone = [
        (t, value)
        for t, value in cuff
        if bisect_right(times, t - 5 * MINUTE) == bisect_left(times, t + 5 * MINUTE)
    ]
    return sorted(line + alone)


def hypotension_episodes(pressures: Series) -> list[Episode]:
    """Runs of pressures all under 65 that last 30 minutes or more, with no gap over 65 minutes."""
    runs: list[Episode] = []
    in_run = False
    for t, value in pressures:
        if value < LOW_MMHG and in_run and t - runs[-1].end <= 65 * MINUTE:
            runs[-1] = Episode(runs[-1].start, t)
        elif value < LOW_MMHG:
            runs.append(Episode(t, t))
        in_run = value < LOW_MMHG
    return [run for run in runs if run.end - run.start >= 30 * MINUTE]


@dataclass(frozen=True, slots=True)
class Course:
    """What happened in a stay, with hindsight. Every list is in time order."""

    pressures: Series
    episodes: list[Episode]
    support: list[float]
    escalations: list[float]
    death: float | None
    knows_escalation: bool
    knows_death: bool

    @classmethod
    def of(cls, case: Case, ending: Ending | None = None) -> Self:
        """Without `ending`, death is unknown, and so is escalation unless the case records support."""
        series: dict[str, Series] = defaultdict(list)
        for t_s, readings in case.moments:
            for reading in readings:
                if isinstance(reading.value, float):
                    series[reading.signal].append((t_s, reading.value))
        pressures = mean_pressures(series["art_mean"], series["nibp_mean"])
        support = [[t for t, on in series[signal] if on] for signal in ("vasopressor", "ventilated")]
        escalations = [times[0] for times in support if times]
        if ending is not None and ending.died_in_unit:
            escalations.append(ending.discharge_s)
        return cls(
            pressures,
            hypotension_episodes(pressures),
            sorted(support[0] + support[1]),
            sorted(escalations),
            None if ending is None else ending.death_s,
            knows_escalation=ending is not None or bool(series["vasopressor"] or series["ventilated"]),
            knows_death=ending is not None,
        )

    def labels(self, now: float) -> dict[str, Label]:
        """A label for each name in `RISKS`.

        An episode that is under way and goes on after `now` counts as an event. No such point is scored,
        but the bedside asks for a forecast there too, and it must not be a low one.
        """
        seen = bisect_right(self.pressures, now, key=lambda pressure: pressure[0])
        watched = seen > 0 and now - self.pressures[seen - 1][0] < 2 * HOUR
        at_risk = (
            watched
            and self.pressures[seen - 1][1] >= LOW_MMHG
            and not any(now - HOUR < episode.end <= now for episode in self.episodes)
        )
        unsupported = bisect_right(self.support, now - 12 * HOUR) == bisect_right(self.support, now)

        never = float("inf")
        hypotension = next((episode.start for episode in self.episodes if episode.end > now), never)
        escalation = next((t for t in self.escalations if t > now), never)
        death = never if self.death is None else self.death
        outcomes = {
            "deterioration": (
                min(hypotension, death, escalation if unsupported else never),
                at_risk,
                watched,
            ),
            "hypotension": (hypotension, at_risk, watched),
            "escalation": (escalation, unsupported and self.knows_escalation, self.knows_escalation),
            "death": (death, self.knows_death, self.knows_death),
        }
        return {
            f"{outcome}_{horizon}": Label(when <= now + hours * HOUR, scored, known)
            for outcome, (when, scored, known) in outcomes.items()
            for horizon, hours in HORIZONS_H[outcome].items()
        }
