"""Recorded cases as labelled network inputs, through the same `TheatreHistory` as the bedside."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drivers.recordings.case import Case
from models.features.theatre import SLOT_S, TheatreHistory, TheatreWindow
from models.features.theatre_tensors import CONTEXT, Floats, encode, stack, without_context
from models.training.theatre_outcomes import TheatreCourse

Feed = list[tuple[str, float, float]]
"""Valid readings in time order, as the arguments of `TheatreHistory.add`."""

AHEAD_S = (60, 120, 300, 600, 900)


class Points(NamedTuple):
    """A row for each time with a current pressure at which the model does not abstain.

    `wait_s` is the time until the next episode starts, and negative during one. `ahead` is the mean pressure
    after each of `AHEAD_S`, NaN where there is none.
    """

    features: Floats
    pressure: Floats
    wait_s: Floats
    ahead: Floats


def feed_of(case: Case) -> Feed:
    return [
        (reading.signal, reading.value, t_s)
        for t_s, readings in case.moments
        for reading in readings
        if isinstance(reading.value, float)
    ]


def course_of(feed: Feed) -> TheatreCourse:
    return TheatreCourse.from_pressures([(at, value) for signal, value, at in feed if signal == "art_mean"])


def once_a_minute(feed: Feed, phase_s: float = 0) -> Feed:
    """Each signal's latest reading of the last ten seconds, sent `phase_s` after every minute."""
    sent = {}
    for signal, value, at in feed:
        if (wait_s := (phase_s - at) % 60) < SLOT_S:
            sent[signal, round(at + wait_s)] = value
    return [(signal, value, float(at)) for (signal, at), value in sent.items()]


def windows_of(feed: Feed, times: Sequence[float]) -> list[TheatreWindow]:
    """The window at each of `times`, which rise."""
    history, windows, added = TheatreHistory(0), [], 0
    for now in times:
        while added < len(feed) and feed[added][2] <= now:
            history.add(*feed[added])
            added += 1
        windows.append(history.window(now))
    return windows


def points_of(
    feed: Feed, course: TheatreCourse, times: Sequence[float], absent: NDArray[np.bool_] | None = None
) -> Points:
    """Inputs from `feed` and labels from `course`. `absent`, [time, context], removes signals."""
    current = [course.pressure(now) is not None for now in times]
    times = [now for now, known in zip(times, current, strict=True) if known]
    stacked, reasons = stack(windows_of(feed, times))
    usable = [reason is None for reason in reasons]
    times = [now for now, ok in zip(times, usable, strict=True) if ok]
    if absent is not None:
        stacked = without_context(stacked, absent[current][usable])
    ahead = [[course.pressure(now + ahead_s) for ahead_s in AHEAD_S] for now in times]
    return Points(
        encode(stacked),
        np.array([course.pressure(now) for now in times], np.float32),
        np.array([course.onset(now) - now for now in times], np.float32),
        np.array(ahead, np.float32).reshape(-1, len(AHEAD_S)),
    )


def training_points(feed: Feed, course: TheatreCourse, random: np.random.Generator) -> Points:
    """A point every 30 s from the feed as it is, and one every 2 minutes from a once-a-minute copy.

    At random a point loses some signals, or all but the mean pressure.
    """
    phase_s = SLOT_S * int(random.integers(6))
    parts = []
    for copy, every_s in ((feed, 30), (once_a_minute(feed, phase_s), 120)):
        times = np.arange(phase_s, feed[-1][2], every_s, dtype=float).tolist()
        absent = (random.random((len(times), len(CONTEXT))) < 0.15) | (random.random((len(times), 1)) < 0.1)
        parts.append(points_of(copy, course, times, absent))
    return join(parts)


def join(parts: Sequence[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*parts, strict=True)))
