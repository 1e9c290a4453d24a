"""Stays as training examples, through the same feature builder as the bedside."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivers.recordings.case import Case
from models.features.history import History
from models.features.tensors import HR, Floats, Stack, stack
from models.features.window import STEP_S, Window
from models.runtime.abstention import HEART_RATE_STEPS, answered
from models.runtime.forecast import RISKS
from models.training.outcomes import HOUR, Course, Ending, Series

FIRST_SCORED_S = 4 * HOUR


class Examples(NamedTuple):
    """One row per window. `event`, `scored` and `known` have a column for each name in `RISKS`."""

    vitals: Floats
    slow: Floats
    event: NDArray[np.bool_]
    scored: NDArray[np.bool_]
    known: NDArray[np.bool_]
    person: NDArray[np.str_]

    @property
    def stacked(self) -> Stack:
        return Stack(self.vitals, self.slow)

    def only_scored(self) -> "Examples":
        return self.take(self.scored.sum(axis=1) > 0)

    def take(self, rows: NDArray[np.bool_]) -> "Examples":
        return Examples._make(column[rows] for column in self)


def windows_at(case: Case, times: Iterable[float]) -> Iterator[tuple[float, Window]]:
    """Play a case into a History and take its window at each of `times`, which rise."""
    history = History(0.0)
    moments = iter(case.moments)
    moment = next(moments, None)
    for now in times:
        while moment is not None and moment.t_s <= now:
            for reading in moment.readings:
                if reading.value is not None:
                    history.add(reading.signal, reading.value, moment.t_s)
            moment = next(moments, None)
        yield now, history.window(now)


def examples_of(case: Case, person: str, ending: Ending | None = None) -> Examples:
    """The windows that DETER would answer: hourly, at half an hour, and while pressure falls."""
    case = Case(case.name, moments := tuple(case.moments))
    course = Course.of(case, ending)
    start = moments[0].t_s if moments and ending is None else 0.0
    end = ending.discharge_s if ending is not None else moments[-1].t_s if moments else start
    hourly = range(3600 * ceil(start / HOUR), ceil(end), 3600)
    early = ceil((start + HOUR / 2) / STEP_S) * STEP_S
    times = sorted(t for t in {early, *hourly, *_falls(course.pressures)} if start < t < end)
    rows = [course.labels(now) for now in times]
    labels = np.array([[row[name] for name in RISKS] for row in rows], bool).reshape(-1, len(RISKS), 3)
    event, scored, known = labels.transpose(2, 0, 1)
    on_the_hour = np.array([now >= start + FIRST_SCORED_S and now % HOUR == 0 for now in times], bool)
    stacked = stack([window for _, window in windows_at(case, times)])
    watched = ~np.isnan(stacked.vitals[:, HR, -HEART_RATE_STEPS:]).all(axis=1)
    scored = scored & (on_the_hour & watched)[:, None]
    examples = Examples(*stacked, event, scored, known, np.full(len(times), person))
    return examples.take(answered(stacked))


def _falls(pressures: Series) -> Iterator[float]:
    """Steps with a pressure under 68 and 10 or more below the last six hours' median.

    Hourly windows catch too few of these. They are chosen by the past alone, so they bias no probability.
    """
    for index, (t, value) in enumerate(pressures):
        if value < 68:
            first = bisect_left(pressures, (t - 6 * HOUR,))
            if value <= median(earlier for _, earlier in pressures[first : index + 1]) - 10:
                yield ceil(t / STEP_S) * STEP_S


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))
