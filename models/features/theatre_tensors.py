"""Theatre windows as network inputs. Training and the runtime both call `stack` and then `encode`.

The training table was cleaned with hindsight: a gap in it often means that a jump is about to come.
So nothing here says whether a value is missing. A gap holds the value before it, an absent signal reads as
typical, and every signal but the mean pressure is read `LAG_SLOTS` late, by when a gap's cause is past.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.features.theatre import (
    LOW_MMHG,
    MINUTES,
    OTHER_SLOTS,
    OTHERS,
    PLAUSIBLE_MEAN,
    PRESSURE_SLOTS,
    SLOTS_A_MINUTE,
    TheatreWindow,
)

Floats = NDArray[np.float32]

LAG_SLOTS = 3
MINUTES_NEEDED = 2

# What goes with the mean pressure: plausible bounds, a typical value, its spread, and the spread of a change.
CONTEXT = {
    "pulse_pressure": (10, 180, 56, 15, 6),
    "hr": (25, 200, 74, 14, 5),
    "etco2": (10, 70, 35, 4, 1.5),
    "bis": (5, 100, 43, 10, 6),
    "mac": (0, 3, 0.8, 0.3, 0.1),
}
_LOWEST, _HIGHEST, _TYPICAL, _SPREAD, _CHANGE = np.array(list(CONTEXT.values()), np.float32).T[..., None]

_JUMP_MMHG = 25  # From one slot to the next. Circulation is rarely so quick, and a flush always is.
_SETTLING_SLOTS = 3
_OUT_OF_ORDER_MMHG = 20  # The three pressures are averaged over different spans, so they may cross a little.

_PRESSURE_LAGS = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 30, 42, 60, 90, 119])
_PRESSURE_SPANS = (3, 6, 12, 30, 60, PRESSURE_SLOTS)
_MINUTE_SPANS = (30, 60, MINUTES)
_CONTEXT_LAGS = np.array([3, 6, 12, 30, 56])
_LIMIT = 5  # Spreads. Beyond it there is too little training data to extrapolate from.


class Stack(NamedTuple):
    """Windows without artefacts or gaps: [window, slot], [window, minute] and [window, context, slot].

    `minutes` is NaN before the case's first pressure.
    """

    mean: Floats
    minutes: Floats
    context: Floats


def stack(windows: Sequence[TheatreWindow]) -> tuple[Stack, list[str | None]]:
    """The windows that can support a forecast, and for every window the reason why not, or None."""
    mean = np.full((len(windows), PRESSURE_SLOTS), np.nan, np.float32)
    minutes = np.full((len(windows), MINUTES), np.nan, np.float32)
    others = np.full((len(windows), len(OTHERS), OTHER_SLOTS), np.nan, np.float32)
    for row, window in enumerate(windows):
        mean[row, PRESSURE_SLOTS - len(window.mean) :] = window.mean
        minutes[row, MINUTES - len(window.minutes) :] = window.minutes
        for column, signal in enumerate(OTHERS):
            if signal in window.others:
                others[row, column] = window.others[signal]

    faults = _faults(mean, others[:, 0], others[:, 1])
    unbelievable = np.logical_or.reduce(list(faults.values()))
    checks = {reason: fault[:, -1] for reason, fault in faults.items()}
    checks["too little data: under 2 minutes of arterial pressure"] = unbelievable[
        :, : -MINUTES_NEEDED * SLOTS_A_MINUTE
    ].all(1)
    failed = np.stack(list(checks.values()), axis=1)
    usable, names = failed.sum(1) == 0, list(checks)
    reasons = [None if ok else names[first] for ok, first in zip(usable, failed.argmax(1), strict=True)]

    mean[unbelievable] = np.nan
    context = np.concatenate([others[:, :1] - others[:, 1:2], others[:, 2:]], axis=1)[usable, :, :-LAG_SLOTS]
    context[(context < _LOWEST) | (context > _HIGHEST)] = np.nan
    context = _filled(context)
    context = np.where(np.isnan(context), _TYPICAL, context)
    return Stack(_filled(mean[usable]), _held(minutes[usable]), context), reasons


def without_context(stacked: Stack, absent: NDArray[np.bool_]) -> Stack:
    """As if the signals marked in `absent`, [window, context] or [context], had never been measured."""
    return stacked._replace(context=np.where(absent[..., None], _TYPICAL, stacked.context))


def encode(stacked: Stack) -> Floats:
    """[window, feature], each of about unit size."""
    mean, minutes, context = stacked
    level = np.log(mean / np.float32(LOW_MMHG)) * 6
    now = level[:, -1:]
    parts = [now, np.tanh(now * 3), (level[:, -1 - _PRESSURE_LAGS] - now) * 2]
    columns = []
    for span in _PRESSURE_SPANS:
        recent = level[:, -span:]
        columns += [recent.mean(1), recent.min(1), recent.max(1), np.sqrt(recent.std(1)) * 2]
    for span in _PRESSURE_SPANS[3:]:
        columns += [np.sqrt((mean[:, -span:] < limit).mean(1)) * 2 for limit in (LOW_MMHG, 70)]
    columns.append(_since(mean < LOW_MMHG))

    minutes = np.concatenate([minutes[:, 1:], mean[:, -1:]], axis=1)
    seen, low = ~np.isnan(minutes), minutes < LOW_MMHG
    long_level = np.nan_to_num(np.log(minutes / np.float32(LOW_MMHG)) * 6)
    for span in _MINUTE_SPANS:
        count = seen[:, -span:].sum(1)
        average = long_level[:, -span:].sum(1) / count
        variance = (long_level[:, -span:] ** 2).sum(1) / count - average**2
        columns += [average, np.sqrt(np.maximum(variance, 0)) * 2]
        columns += [
            np.sqrt((minutes[:, -span:] < limit).sum(1) / count) * 2 for limit in (60, LOW_MMHG, 70, 75)
        ]
        columns.append(np.sqrt((low[:, 1:] & ~low[:, :-1])[:, -span:].sum(1)) / 2)
    columns += [_since(low), _since(low[:, 1:] & low[:, :-1]), _since(~seen)]

    latest = context[..., -1:]
    changes = np.arcsinh((context[..., -1 - _CONTEXT_LAGS] - latest) / _CHANGE)
    swing = np.sqrt(context.std(-1, keepdims=True) / _CHANGE)
    summary = np.concatenate([(latest - _TYPICAL) / _SPREAD, changes, swing], axis=-1)
    parts += [np.stack(columns, axis=1), *summary.transpose(1, 0, 2)]
    features: Floats = np.clip(np.concatenate(parts, axis=1, dtype=np.float32), -_LIMIT, _LIMIT)
    return features


def _faults(mean: Floats, systolic: Floats, diastolic: Floats) -> dict[str, NDArray[np.bool_]]:
    """Where the mean is not to be believed, by reason. A slot is judged by itself and those before it."""
    jumped = np.zeros(mean.shape, bool)
    jumps = np.abs(np.diff(mean)) > _JUMP_MMHG
    for later in range(_SETTLING_SLOTS):
        jumped[:, 1 + later :] |= jumps[:, : jumps.shape[1] - later]
    pulseless, recent = np.zeros(mean.shape, bool), mean[:, -OTHER_SLOTS:]
    pulseless[:, -OTHER_SLOTS:] = (
        (systolic - diastolic < CONTEXT["pulse_pressure"][0])
        | (recent > systolic + _OUT_OF_ORDER_MMHG)
        | (recent < diastolic - _OUT_OF_ORDER_MMHG)
    )
    return {
        "no current arterial pressure": np.isnan(mean),
        "arterial pressure under 20: open line, or no output": mean < PLAUSIBLE_MEAN[0],
        "arterial pressure jumped: flush or sample?": (mean > PLAUSIBLE_MEAN[1]) | jumped,
        "no believable pulse on the arterial line": pulseless,
    }


def _held(values: Floats) -> Floats:
    """Each gap holds the value before it."""
    source = np.where(np.isnan(values), np.int16(0), np.arange(values.shape[-1], dtype=np.int16))
    return np.take_along_axis(values, np.maximum.accumulate(source, axis=-1), axis=-1)


def _filled(values: Floats) -> Floats:
    """Held, with the first value standing in for those before it."""
    held = _held(values)
    missing = np.isnan(held)
    return np.where(missing, np.take_along_axis(held, missing.argmin(-1)[..., None], axis=-1), held)


def _since(happened: NDArray[np.bool_]) -> NDArray[np.float64]:
    """How long ago it last happened, on a logarithmic scale from −2 (now) to 0 (not in this series)."""
    length = happened.shape[1]
    ago = np.where(happened.any(1), happened[:, ::-1].argmax(1), length)
    scaled: NDArray[np.float64] = 2 * np.log1p(ago) / np.log1p(length) - 2
    return scaled
