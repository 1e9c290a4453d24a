"""The outcome that the theatre forecast predicts, as a pure function of a case."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from statistics import median
from typing import Self

from drivers.recordings.case import Case
from models.features.theatre import LOW_MMHG, PLAUSIBLE_MEAN, SLOT_S
from models.runtime.forecast import THEATRE_RISKS
from models.training.outcomes import MINUTE, Episode, Label, Series

HORIZONS_S = dict(zip(THEATRE_RISKS, (5 * MINUTE, 15 * MINUTE), strict=True))


@dataclass(frozen=True, slots=True)
class TheatreCourse:
    """A case's mean arterial pressures and its full minutes under 65, with hindsight and in time order.

    A reading stands for the feed's usual interval, so six low readings ten seconds apart are a full minute.
    One that comes more than `gap_s` after the last breaks a run.
    """

    pressures: Series
    episodes: list[Episode]
    gap_s: float

    @classmethod
    def of(cls, case: Case) -> Self:
        return cls.from_pressures(
            [
                (t_s, reading.value)
                for t_s, readings in case.moments
                for reading in readings
                if reading.signal == "art_mean" and isinstance(reading.value, float)
            ]
        )

    @classmethod
    def from_pressures(cls, readings: Series) -> Self:
        pressures = [(t, value) for t, value in readings if PLAUSIBLE_MEAN[0] <= value <= PLAUSIBLE_MEAN[1]]
        intervals = [later - earlier for (earlier, _), (later, _) in pairwise(pressures)]
        usual_s = min(median(intervals or [SLOT_S]), MINUTE)
        gap_s = max(1.5 * usual_s, SLOT_S)
        runs: list[Episode] = []
        in_run = False
        for t, value in pressures:
            if value < LOW_MMHG and in_run and t - runs[-1].end <= gap_s:
                runs[-1] = Episode(runs[-1].start, t)
            elif value < LOW_MMHG:
                runs.append(Episode(t, t))
            in_run = value < LOW_MMHG
        return cls(pressures, [run for run in runs if run.end - run.start + usual_s >= MINUTE], gap_s)

    def pressure(self, now: float) -> float | None:
        """The current mean pressure: the baseline that a forecast has to beat."""
        seen = bisect_right(self.pressures, (now, inf))
        if seen and now - self.pressures[seen - 1][0] < self.gap_s / 1.5:
            return self.pressures[seen - 1][1]
        return None

    def onset(self, now: float) -> float:
        """When the next episode starts, or the one under way did. Infinity if there is none."""
        ended = bisect_right(self.episodes, now - 1e-6, key=lambda episode: episode.end)
        return self.episodes[ended].start if ended < len(self.episodes) else inf

    def labels(self, now: float) -> dict[str, Label]:
        """A label for each name in `THEATRE_RISKS`. Every point at 65 or more is scored.

        An episode under way counts as an event. No such point is scored, but the bedside asks for a
        forecast there too, and it must not be a low one.
        """
        pressure, onset = self.pressure(now), self.onset(now)
        scored = pressure is not None and pressure >= LOW_MMHG
        return {
            name: Label(onset <= now + horizon_s, scored, pressure is not None)
            for name, horizon_s in HORIZONS_S.items()
        }
