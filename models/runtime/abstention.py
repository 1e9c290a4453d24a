"""When a window cannot support a DETER forecast."""

import numpy as np
from numpy.typing import NDArray

from models.features.tensors import HR, MAP, SLOW, Floats, Stack
from models.features.window import STEP_S, STEPS

ADULT_YEARS = 18
_HOUR = 3600 // STEP_S
HEART_RATE_STEPS = _HOUR // 2
_PRESSURE_STEPS = 2 * _HOUR
_OBSERVATION_STEPS = 5 * _HOUR  # A four-hourly round, and an hour's grace.
_POSITION = np.arange(STEPS)


def reasons_to_abstain(stacked: Stack) -> list[str | None]:
    """For each window, the first reason that holds.

    A signal that came often has stopped once it is briefly silent. One that came in rounds is merely not due.
    """
    heart_rate, pressure = stacked.vitals[:, HR], stacked.vitals[:, MAP]
    rate_silent, monitored = _silence(heart_rate, at_least=6, within=_HOUR)
    pressure_silent, cycling = _silence(pressure, at_least=3, within=2 * _HOUR + 1)
    span = STEPS - rate_silent - np.isnan(heart_rate).argmin(axis=1)
    rules = {
        "a child: trained on adults only": stacked.slow[:, SLOW.index("age")] < ADULT_YEARS,
        "no heart rate in 30 minutes": monitored & (rate_silent >= HEART_RATE_STEPS),
        "no heart rate in 5 hours": rate_silent >= _OBSERVATION_STEPS,
        "too little data: under 30 minutes": span < HEART_RATE_STEPS,
        "too little data: no mean pressure in 2 hours": cycling & (pressure_silent >= _PRESSURE_STEPS),
        "too little data: no mean pressure in 5 hours": pressure_silent >= _OBSERVATION_STEPS,
    }
    return [next((reason for reason, holds in rules.items() if holds[row]), None) for row in range(len(span))]


def answered(stacked: Stack) -> NDArray[np.bool_]:
    return np.array([reason is None for reason in reasons_to_abstain(stacked)], bool)


def _silence(values: Floats, at_least: int, within: int) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Steps since the last value, and whether the `within` steps that end with it had `at_least` values."""
    measured = ~np.isnan(values)
    last = np.where(measured, _POSITION, -1).max(axis=1)
    frequent = (measured & (last[:, None] - within < _POSITION)).sum(axis=1) >= at_least
    return STEPS - 1 - last, frequent
