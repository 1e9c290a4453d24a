"""Windows as model inputs. Training and the runtime both call `stack` and then `encode`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.features.window import CHANNELS, CURRENT_FOR_S, STEPS, Window

Floats = NDArray[np.float32]

SLOW = tuple(CURRENT_FOR_S)

# A typical value and spread for each input. Fixed here, so that no statistic of a data set is hidden state.
_SCALE = {
    "hr": (85, 18), "spo2": (97, 3), "rr": (19, 6), "temp": (36.9, 0.7),
    "map": (82, 15), "sys": (122, 22), "dia": (64, 14),
    "age": (64, 17), "gcs": (14, 3), "fio2": (35, 20),
    "vasopressor": (0, 1), "ventilated": (0, 1), "on_oxygen": (0, 1),
    "potassium": (4, 0.6), "sodium": (138, 5), "bicarbonate": (25, 5), "haemoglobin": (108, 22),
    "albumin": (30, 7), "ph": (7.39, 0.08), "paco2": (41, 12),
}  # fmt: skip
# Skewed laboratory values: the typical value, and the spread of its logarithm.
_LOG_SCALE = {
    "lactate": (1.6, 0.7), "urea": (7.5, 0.7), "glucose": (7.2, 0.4), "creatinine": (90, 0.7),
    "bilirubin": (11, 0.9), "platelets": (195, 0.55), "wbc": (10, 0.5), "inr": (1.2, 0.35),
    "troponin": (80, 2.2),
}  # fmt: skip
_LIMIT = 4  # Spreads. Beyond it there is too little training data to extrapolate from.

# For how many steps a value stands in for those missing after it. A mask tells the model which is which.
_CARRY = 72
_SPANS = (6, 24, 72, STEPS)
_LOW_PRESSURES = (65, 70, 75)
_POSITION = np.arange(STEPS, dtype=np.int16)
HR, MAP, SYS, DIA = map(CHANNELS.index, ("hr", "map", "sys", "dia"))


class Stack(NamedTuple):
    """Windows in their own units, NaN where missing: [window, channel, step] and [window, slow signal]."""

    vitals: Floats
    slow: Floats

    def take(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> "Stack":
        return Stack(self.vitals[rows], self.slow[rows])


class Inputs(NamedTuple):
    """[window, step, feature] for the Transformer, and [window, feature] for its last layer and the trees."""

    steps: Floats
    context: Floats


def stack(windows: Sequence[Window]) -> Stack:
    """Where a step has systolic and diastolic pressures but no mean, as on a ward chart, it is estimated."""
    vitals = np.full((len(windows), len(CHANNELS), STEPS), np.nan, np.float32)
    slow = np.full((len(windows), len(SLOW)), np.nan, np.float32)
    for row, window in enumerate(windows):
        for column, channel in enumerate(CHANNELS):
            if channel in window.steps:
                vitals[row, column] = window.steps[channel]
        for column, signal in enumerate(SLOW):
            if signal in window.latest:
                slow[row, column] = window.latest[signal].value
    estimate = (vitals[:, SYS] + 2 * vitals[:, DIA]) / 3
    vitals[:, MAP] = np.where(np.isnan(vitals[:, MAP]), estimate, vitals[:, MAP])
    return Stack(vitals, slow)


def encode(stacked: Stack) -> Inputs:
    measured = ~np.isnan(stacked.vitals)
    source = np.maximum.accumulate(measured * _POSITION, axis=-1)
    carried = np.take_along_axis(stacked.vitals, source, axis=-1)
    carried[_POSITION - source > _CARRY] = np.nan
    known = ~np.isnan(carried)
    scaled = np.stack([_scaled(name, carried[:, i]) for i, name in enumerate(CHANNELS)], axis=1)
    # How near the pressure is to each threshold, from 0 (well above, or unknown) to 1 (well below).
    low = np.stack([np.clip((limit + 3 - carried[:, MAP]) / 6, 0, 1) for limit in _LOW_PRESSURES], axis=1)
    low = np.nan_to_num(low)

    context = [scaled[..., -1], known[..., -1], low[..., -1], _low_run(carried[:, MAP], measured[:, MAP])]
    for span in _SPANS:
        values, present = scaled[..., -span:], known[..., -span:]
        context += _statistics(values, present)
        context.append(low[..., -span:].sum(-1) / np.maximum(present[:, MAP].sum(-1, keepdims=True), 1))
    context += [
        known.mean(-1),
        measured[..., -24:].mean(-1),
        np.minimum(STEPS - 1 - source[..., -1], 48) / 24,
    ]
    context += [_pressure_history(carried[:, MAP], scaled[:, MAP]), _circulation(carried, scaled)]
    context.append(~np.isnan(stacked.slow))
    context.append(np.stack([_scaled(name, stacked.slow[:, i]) for i, name in enumerate(SLOW)], axis=1))

    steps = np.concatenate([scaled, measured, known, low], axis=1, dtype=np.float32).transpose(0, 2, 1)
    return Inputs(np.ascontiguousarray(steps), np.concatenate(context, axis=1, dtype=np.float32))


def _low_run(pressure: Floats, measured: NDArray[np.bool_]) -> Floats:
    """How long the mean pressure has now been under 65, and how many measurements say so."""
    run = np.logical_and.accumulate(pressure[:, ::-1] < _LOW_PRESSURES[0], axis=1)
    counts = np.stack([run.sum(1), (run & measured[:, ::-1]).sum(1)], axis=1)
    return np.concatenate([2 * np.minimum(counts / most, 1) for most in (1, 3, 7)], axis=1, dtype=np.float32)


def _pressure_history(pressure: Floats, scaled: Floats) -> Floats:
    """Earlier dips, their longest and how recent, and the mean pressure's quantiles and fading averages."""
    known = ~np.isnan(pressure)
    found = []
    for limit in _LOW_PRESSURES[:2]:
        low = pressure < limit
        run = _POSITION - np.maximum.accumulate(np.where(low, -1, _POSITION), axis=1)
        found += [np.log1p(count) / 2 for count in (run.max(1), (run == 1).sum(1), (run == 7).sum(1))]
        found.append(np.log1p(STEPS - 1 - (low * _POSITION).max(1)) / 2 - 2)
    ordered = np.sort(np.where(known, scaled, _LIMIT), axis=1)
    for share in (0.1, 0.25, 0.5):
        found.append(ordered[np.arange(len(ordered)), (share * known.sum(1)).astype(int)] * known.any(1))
    for half_life in (6, 24):
        weight = known * (0.5 ** (_POSITION[::-1] / half_life)).astype(np.float32)
        found.append((scaled * weight).sum(1) / np.maximum(weight.sum(1), 1e-6))
    return np.stack(found, axis=1, dtype=np.float32)


def _circulation(carried: Floats, scaled: Floats) -> Floats:
    """Shock index and pulse pressure, and how far each vital sign is from its own level in the window."""
    now = carried[..., -1]
    derived = np.stack(
        [(now[:, HR] / now[:, SYS] - 0.7) / 0.2, (now[:, SYS] - now[:, DIA] - 58) / 20], axis=1
    )
    level = scaled.sum(-1) / np.maximum((~np.isnan(carried)).sum(-1), 1)
    change = (scaled[..., -1] - level) * ~np.isnan(now)
    return np.concatenate(
        [np.nan_to_num(np.clip(derived, -_LIMIT, _LIMIT)), change], axis=1, dtype=np.float32
    )


def _scaled(name: str, values: Floats) -> Floats:
    """In spreads from typical. A missing value becomes 0, and always travels with a mask that says so."""
    if name in _LOG_SCALE:
        typical, spread = _LOG_SCALE[name]
        distance = np.log(np.maximum(values / typical, 1e-6))
    else:
        typical, spread = _SCALE[name]
        distance = values - typical
    scaled: Floats = np.nan_to_num(np.clip(distance / spread, -_LIMIT, _LIMIT))
    return scaled


def _statistics(values: Floats, present: NDArray[np.bool_]) -> list[Floats]:
    """Each channel's mean, spread, lowest, highest and trend over the steps that are present."""
    weight = present.astype(np.float32)
    count = np.maximum(weight.sum(-1), 1)
    mean = values.sum(-1) / count
    deviation = (values - mean[..., None]) * weight
    time = np.linspace(-2, 2, values.shape[-1], dtype=np.float32)
    seen = present.any(-1)
    return [
        mean,
        np.sqrt((deviation**2).sum(-1) / count),
        np.where(present, values, _LIMIT).min(-1) * seen,
        np.where(present, values, -_LIMIT).max(-1) * seen,
        (deviation * time).sum(-1) / count,
    ]
