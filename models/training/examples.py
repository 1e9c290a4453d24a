"""Stays as training examples, through the same feature builder as the bedside."""

import hashlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from math import ceil
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivers.recordings.case import Case
from drivers.recordings.eicu import Stay
from models.features.history import History
from models.features.tensors import SLOW, Floats, Stack, stack
from models.features.window import CHANNELS, STEP_S, STEPS, Window
from models.runtime.deter import ADULT_YEARS, HEART_RATE_STEPS
from models.runtime.forecast import RISKS
from models.training.outcomes import HOUR, Course, Series

FIRST_SCORED_S = 4 * HOUR


class Split(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


def split_of(person: str) -> Split:
    """65, 15 and 20 in a hundred people, by a hash alone, so that no seed moves a held-out patient."""
    bucket = int.from_bytes(hashlib.sha256(person.encode()).digest()[:4]) % 100
    return Split.TRAIN if bucket < 65 else Split.VALIDATION if bucket < 80 else Split.TEST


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


def examples_of(stay: Stay) -> Examples:
    """An adult's windows, given a recent heart rate: hourly, at half an hour, and while pressure falls."""
    course = Course.of(stay.case, stay)
    hourly = range(3600, int(stay.discharge_s), 3600)
    times = sorted(t for t in {HOUR / 2, *hourly, *_falls(course.pressures)} if 0 < t < stay.discharge_s)
    points = [(now, window) for now, window in windows_at(stay.case, times) if _usable(window)]
    rows = [course.labels(now) for now, _ in points]
    labels = np.array([[row[name] for name in RISKS] for row in rows], bool).reshape(-1, len(RISKS), 3)
    event, scored, known = labels.transpose(2, 0, 1)
    on_the_hour = np.array([now >= FIRST_SCORED_S and now % HOUR == 0 for now, _ in points], bool)[:, None]
    vitals, slow = stack([window for _, window in points])
    return Examples(vitals, slow, event, scored & on_the_hour, known, np.full(len(points), stay.person))


def _falls(pressures: Series) -> Iterator[float]:
    """Steps with a pressure under 68 and 10 or more below the last six hours' median.

    Hourly windows catch too few of these. They are chosen by the past alone, so they bias no probability.
    """
    for index, (t, value) in enumerate(pressures):
        if value < 68:
            first = bisect_left(pressures, (t - 6 * HOUR,))
            if value <= median(earlier for _, earlier in pressures[first : index + 1]) - 10:
                yield ceil(t / STEP_S) * STEP_S


def _usable(window: Window) -> bool:
    child = "age" in window.latest and window.latest["age"].value < ADULT_YEARS
    return not child and any(window.steps.get("hr", [])[-HEART_RATE_STEPS:])


def join(parts: Sequence[Examples]) -> Examples:
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def thinned(stacked: Stack, random: np.random.Generator) -> Stack:
    """A copy as a poorer feed would give it: joined late, or without the record, or without a channel."""
    vitals, slow = stacked.vitals.copy(), stacked.slow.copy()
    count = len(vitals)
    short = np.exp(random.uniform(np.log(HEART_RATE_STEPS), np.log(STEPS), count))
    length = np.where(random.random(count) < 0.2, short, STEPS)
    lost = random.random((count, len(CHANNELS))) < 0.1
    lost[:, [CHANNELS.index("hr"), CHANNELS.index("map")]] = False
    vitals[lost[:, :, None] | (np.arange(STEPS) < STEPS - length[:, None, None])] = np.nan
    slow[(random.random((count, 1)) < 0.3) | (random.random((count, len(SLOW))) < 0.3)] = np.nan
    return Stack(vitals, slow)
