"""What a clinician might name in a window, each with the window as it would be without it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from drivers.clinical.signals import SIGNALS
from models.features.tensors import DIA, MAP, SLOW, SYS, Floats
from models.features.window import CHANNELS, STEP_S, STEPS

_MOST_SLOW = 6  # The furthest from normal. Each finding costs a run of the ensemble.
_TREND_STEPS = 48


class _Vital(NamedTuple):
    """`change` is the least that counts as a trend."""

    label: str
    unit: str
    low: float
    normal: float
    high: float
    change: float

    def show(self, value: float) -> str:
        return f"{value:.{1 if self.change < 1 else 0}f}{self.unit}"


_VITALS = {
    "map": _Vital("mean pressure", " mmHg", 70, 85, 105, 8),
    "hr": _Vital("heart rate", "/min", 55, 75, 100, 12),
    "spo2": _Vital("SpO2", "%", 94, 97, 100, 4),
    "rr": _Vital("respiratory rate", "/min", 10, 16, 22, 6),
    "temp": _Vital("temperature", " °C", 36, 36.9, 38, 0.8),
}
_NORMAL_PRESSURES = {SYS: 125, DIA: 65}

# The lowest unremarkable value, the one that stands in for a remarkable one, and the highest.
_RANGES = {
    "age": (0, 55, 65), "gcs": (15, 15, 15), "fio2": (21, 21, 30),
    "lactate": (0, 1, 2), "potassium": (3.5, 4.1, 5.2), "sodium": (134, 139, 146),
    "bicarbonate": (21, 25, 30), "urea": (0, 5, 8), "glucose": (3.9, 6.5, 10), "creatinine": (0, 80, 115),
    "bilirubin": (0, 10, 21), "haemoglobin": (110, 130, 175), "albumin": (33, 38, 52),
    "platelets": (150, 230, 450), "wbc": (4, 8, 12), "inr": (0, 1.05, 1.3), "ph": (7.34, 7.4, 7.46),
    "paco2": (34, 40, 46), "troponin": (0, 15, 40),
}  # fmt: skip
_SUPPORT = {"vasopressor": "on a vasopressor", "ventilated": "ventilated", "on_oxygen": "on oxygen"}


class Finding(NamedTuple):
    """`if_raising` and `if_lowering` word it for each way that it can move a risk."""

    if_raising: str
    if_lowering: str
    vitals: Floats
    slow: Floats


def findings(vitals: Floats, slow: Floats) -> list[Finding]:
    """For one window. Values are replaced, never deleted, so that being measured is not itself a finding."""
    return [*_of_vitals(vitals, slow), *_of_slow(vitals, slow)]


def _of_vitals(vitals: Floats, slow: Floats) -> Iterator[Finding]:
    for signal, vital in _VITALS.items():
        channel = CHANNELS.index(signal)
        values = vitals[channel]
        if np.isnan(values).all():
            continue
        normal = {channel: vital.normal} | (_NORMAL_PRESSURES if channel == MAP else {})
        average = f"{vital.label} averaging {vital.show(np.nanmean(values))}"
        yield Finding(_level(vital, values) or average, average, _held(vitals, normal, 0), slow)
        if trend := _trend(vital, values):
            start, words = trend
            before = {each: _latest(vitals[each, : start + 1]) for each in normal}
            yield Finding(words, words, _held(vitals, before, start + 1), slow)


def _level(vital: _Vital, values: Floats) -> str | None:
    """The latest value if it is abnormal, else the worst in the window if that is."""
    if not vital.low <= (latest := _latest(values)) <= vital.high:
        return f"{vital.label} {vital.show(latest)}"
    excess = np.nan_to_num(np.maximum(vital.low - values, values - vital.high))
    if excess.max() <= 0:
        return None
    worst = STEPS - 1 - int(excess[::-1].argmax())
    way = "down" if values[worst] < vital.low else "up"
    return f"{vital.label} {way} to {vital.show(values[worst])} {_duration(STEPS - 1 - worst)} ago"


def _trend(vital: _Vital, values: Floats) -> tuple[int, str] | None:
    """The step at which the largest steady change of the last four hours began, and its words."""
    steps = np.flatnonzero(~np.isnan(values))
    steps = steps[steps >= steps[-1] - _TREND_STEPS]
    recent = values[steps]
    if len(recent) > _TREND_STEPS // 4:  # A median of three, so that one stray value starts no trend.
        recent[1:-1] = np.median([recent[:-2], recent[1:-1], recent[2:]], axis=0)
    distance = np.abs(recent - recent[-1])
    travelled = np.append(np.abs(np.diff(recent))[::-1].cumsum()[::-1], 0)
    steady = np.where(distance >= 0.6 * travelled, distance, 0)
    if steady.max() < vital.change:
        return None
    first = np.flatnonzero(steady >= 0.95 * steady.max())[-1]
    way = "falling" if recent[-1] < recent[first] else "rising"
    return int(steps[first]), f"{vital.label} {way} for {_duration(steps[-1] - steps[first])}"


def _of_slow(vitals: Floats, slow: Floats) -> Iterator[Finding]:
    found = [(signal, words, 0.0) for signal, words in _SUPPORT.items() if slow[SLOW.index(signal)] > 0]
    abnormal = []
    for signal, (low, normal, high) in _RANGES.items():
        value = float(slow[SLOW.index(signal)])
        if round(value, 3) < low or round(value, 3) > high:
            distance = abs(value - normal) / (abs((low if value < low else high) - normal) or 1)
            abnormal.append((distance, signal, _result(signal, value), normal))
    found += [entry[1:] for entry in sorted(abnormal, reverse=True)[:_MOST_SLOW]]
    for signal, words, neutral in found:
        without = slow.copy()
        without[SLOW.index(signal)] = neutral
        yield Finding(words, words, vitals, without)


def _result(signal: str, value: float) -> str:
    shown = f"{value:.0f}" if value >= 100 else f"{value:.3g}" if signal == "ph" else f"{round(value, 1):g}"
    return f"{SIGNALS[signal].label} {shown} {SIGNALS[signal].unit}".strip().replace(" %", "%")


def _held(vitals: Floats, levels: dict[int, float], start: int) -> Floats:
    """A copy in which each of these channels, wherever measured from step `start` on, reads its level."""
    held = vitals.copy()
    for channel, level in levels.items():
        if not np.isnan(level):
            held[channel, start:][~np.isnan(held[channel, start:])] = level
    return held


def _latest(values: Floats) -> float:
    measured = values[~np.isnan(values)]
    return float(measured[-1]) if len(measured) else np.nan


def _duration(steps: int) -> str:
    minutes = steps * STEP_S // 60
    return f"{minutes} min" if minutes < 120 else f"{round(minutes / 60)} h"
