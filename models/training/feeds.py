"""Monitored windows as poorer feeds would give them, to train on and to measure."""

import numpy as np
from numpy.typing import NDArray

from models.features.tensors import DIA, HR, MAP, SLOW, SYS, Floats, Stack
from models.features.window import CHANNELS, LABORATORY, STEPS
from models.runtime.abstention import HEART_RATE_STEPS

_HOUR = 12
_PRESSURES = np.array([MAP, SYS, DIA])
_LABORATORY = [SLOW.index(signal) for signal in LABORATORY]
_POSITION = np.arange(STEPS)


def in_rounds(vitals: Floats, every: NDArray[np.int64], random: np.random.Generator) -> Floats:
    """Keep a round of observations every so many steps, the last of them at any time within that period.

    A round notes each channel's latest value from the past hour, and notes no value twice.
    """
    since = (STEPS - 1 - random.integers(every)[:, None] - _POSITION) % every[:, None]
    source = np.maximum.accumulate(np.where(np.isnan(vitals), 0, _POSITION), axis=-1)
    fresh = _POSITION - source < np.minimum(every, _HOUR)[:, None, None]
    observed: Floats = np.where((since == 0)[:, None] & fresh, np.take_along_axis(vitals, source, -1), np.nan)
    return observed


def thinned(stacked: Stack, random: np.random.Generator) -> Stack:
    """A copy in which each window may be on a ward, or have a slow cuff, start late or lose inputs."""
    vitals, slow = stacked.vitals.copy(), stacked.slow.copy()
    count = len(vitals)
    kind = random.random(count)
    ward, cuff, late = kind < 0.25, (kind >= 0.25) & (kind < 0.45), kind >= 0.7
    vitals[ward] = in_rounds(vitals[ward], _HOUR * random.choice([1, 2, 4, 4, 4], ward.sum()), random)
    cuffs = np.ix_(np.flatnonzero(cuff), _PRESSURES)
    vitals[cuffs] = in_rounds(vitals[cuffs], random.choice([3, 6, _HOUR, _HOUR], cuff.sum()), random)

    short = np.exp(random.uniform(np.log(HEART_RATE_STEPS), np.log(STEPS), count))
    lost = random.random((count, len(CHANNELS))) < 0.15
    lost[:, [HR, MAP]] = False
    vitals[lost[:, :, None] | (np.where(late, STEPS - short, 0)[:, None, None] > _POSITION)] = np.nan
    slow[(random.random((count, 1)) < 0.4) | (random.random((count, len(SLOW))) < 0.3)] = np.nan
    return Stack(vitals, slow)


def _hourly_cuff(stacked: Stack, random: np.random.Generator) -> Stack:
    vitals = stacked.vitals.copy()
    vitals[:, _PRESSURES] = in_rounds(vitals[:, _PRESSURES], np.full(len(vitals), _HOUR), random)
    return Stack(vitals, stacked.slow)


def _ward(stacked: Stack, random: np.random.Generator) -> Stack:
    return Stack(in_rounds(stacked.vitals, np.full(len(stacked.vitals), 4 * _HOUR), random), stacked.slow)


def _no_laboratory(stacked: Stack, _: np.random.Generator) -> Stack:
    slow = stacked.slow.copy()
    slow[:, _LABORATORY] = np.nan
    return Stack(stacked.vitals, slow)


def _just_connected(stacked: Stack, _: np.random.Generator) -> Stack:
    vitals = stacked.vitals.copy()
    vitals[..., :-HEART_RATE_STEPS] = np.nan
    return Stack(vitals, np.full_like(stacked.slow, np.nan))


CONDITIONS = {
    "no laboratory values": _no_laboratory,
    "pressure once an hour": _hourly_cuff,
    "observations every four hours": _ward,
    "30 minutes of vitals only": _just_connected,
}
