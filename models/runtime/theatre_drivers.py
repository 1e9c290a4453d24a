"""Findings that might explain a theatre forecast, each with the window as it would be without it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from models.features.theatre import LOW_MMHG, SLOTS_A_MINUTE
from models.features.theatre_tensors import CONTEXT, Stack

_COMFORTABLE_MMHG = 80
_FALL_MMHG = 5
_SWING_MMHG = 15
_TREND_MINUTES = 5

# Each signal's name, unit and decimal places.
_WORDS = {
    "pulse_pressure": ("pulse pressure", " mmHg", 0),
    "hr": ("heart rate", " /min", 0),
    "etco2": ("end-tidal CO2", " mmHg", 0),
    "bis": ("BIS", "", 0),
    "mac": ("MAC", "", 1),
}


class Finding(NamedTuple):
    words: str
    without: Stack


def findings(one: Stack) -> list[Finding]:
    """For a stack of one window. Whether a finding raises the risk is for the model to say."""
    return [*_in_pressure(one), *_in_context(one)]


def _in_pressure(one: Stack) -> Iterator[Finding]:
    mean = one.mean[0]
    now = mean[-1]
    if now < _COMFORTABLE_MMHG:
        raised = one.mean + (_COMFORTABLE_MMHG - now)
        yield Finding(f"mean pressure {now:.0f} mmHg", one._replace(mean=raised))

    falls = {minutes: mean[-1 - minutes * SLOTS_A_MINUTE] - now for minutes in (1, 2, 5, 10, 15)}
    minutes = max(falls, key=lambda minutes: falls[minutes] / minutes**0.25)
    recent = mean[-10 * SLOTS_A_MINUTE :]
    if falls[minutes] >= _FALL_MMHG:
        words = f"mean pressure down {falls[minutes]:.0f} mmHg in {minutes} min"
        yield Finding(words, _steady(one, minutes))
    elif np.ptp(recent) >= _SWING_MMHG:
        words = f"mean pressure between {recent.min():.0f} and {recent.max():.0f} mmHg in 10 min"
        yield Finding(words, _steady(one, 10))

    if low := int((one.minutes < LOW_MMHG).sum()):
        floor = max(now, LOW_MMHG + 5)
        lifted = np.maximum(one.mean, floor)
        lifted[:, -1] = now
        without = one._replace(mean=lifted, minutes=np.maximum(one.minutes, floor))
        yield Finding(f"mean pressure under {LOW_MMHG} for about {low} min in the last 3 h", without)


def _steady(one: Stack, minutes: int) -> Stack:
    mean = one.mean.copy()
    mean[:, -1 - minutes * SLOTS_A_MINUTE :] = mean[0, -1]
    return one._replace(mean=mean)


def _in_context(one: Stack) -> Iterator[Finding]:
    for column, (signal, (_, _, typical, spread, notable)) in enumerate(CONTEXT.items()):
        name, unit, places = _WORDS[signal]
        values = one.context[0, column]
        now, change = values[-1], values[-1] - values[-1 - _TREND_MINUTES * SLOTS_A_MINUTE]
        if abs(now - typical) >= spread:
            usual = one.context.copy()
            usual[0, column] += typical - now
            side = "high" if now > typical else "low"
            yield Finding(f"{name} {side} at {now:.{places}f}{unit}", one._replace(context=usual))
        if abs(change) >= notable:
            steady = one.context.copy()
            steady[0, column] = now
            way = "up" if change > 0 else "down"
            words = f"{name} {way} {abs(change):.{places}f}{unit} in {_TREND_MINUTES} min"
            yield Finding(words, one._replace(context=steady))
