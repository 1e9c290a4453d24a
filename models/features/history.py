"""The one feature builder: readings in, five-minute steps out, in training and at the bedside.

It runs in the core, on the alarm path, so it imports no numerical library and `add` does constant work.
"""

from math import ceil, isfinite
from statistics import median
from typing import Any, Self

from models.features.window import CHANNELS, CURRENT_FOR_S, STEP_S, STEPS, Latest, Window

__all__ = ["STEPS", "STEP_S", "History", "Window"]

# Outside these bounds a value is an open line, a flush or a loose probe. Alarms do not use them.
PLAUSIBLE = {
    "hr": (15, 300),
    "pulse": (15, 300),
    "spo2": (40, 100),
    "rr": (2, 80),
    "temp": (28, 43),
    "art_mean": (20, 200),
    "art_sys": (30, 280),
    "art_dia": (10, 180),
    "nibp_mean": (20, 200),
    "nibp_sys": (30, 280),
    "nibp_dia": (10, 180),
}

# A channel with two sources takes the second only in a step where the first has nothing.
_SOURCES = {
    "hr": ("hr", "pulse"),
    "map": ("art_mean", "nibp_mean"),
    "sys": ("art_sys", "nibp_sys"),
    "dia": ("art_dia", "nibp_dia"),
}

_SLOT_S = 10  # One sample is kept per slot, which bounds memory at any rate and counts a repeat once.
_SLOTS = STEP_S // _SLOT_S
_OPEN_STEPS = 3  # A signal's newest steps keep their samples, so a late one still counts.
_SPARE_STEPS = 24  # A window stays whole until this many later steps have been added.


class _Trend:
    """One vital sign. Steps are dropped by count, not by time, so a jump in time erases nothing."""

    __slots__ = ("closed", "high", "low", "open")

    def __init__(self, low: float, high: float) -> None:
        self.low, self.high = low, high
        self.open: dict[int, dict[int, float]] = {}
        self.closed: dict[int, float | None] = {}

    def begin(self, step: int, slot: int, value: float) -> None:
        if step in self.closed:
            return
        self.open[step] = {slot: value}
        if len(self.open) > _OPEN_STEPS:
            oldest = min(self.open)
            self.closed[oldest] = self._median(self.open.pop(oldest))
            if len(self.closed) > STEPS + 2 * _SPARE_STEPS:
                for old in sorted(self.closed)[:_SPARE_STEPS]:
                    del self.closed[old]

    def values(self, steps: range) -> list[float | None]:
        known = self.closed | {step: self._median(samples) for step, samples in self.open.items()}
        return list(map(known.get, steps))

    def _median(self, samples: dict[int, float]) -> float | None:
        """None unless most samples are plausible: the few that pass as a line opens are not pressure."""
        good = [value for value in samples.values() if self.low <= value <= self.high]
        return round(median(good), 2) if 2 * len(good) > len(samples) else None


class History:
    """One stay's recent past. Step k covers (origin + (k − 1) × STEP_S, origin + k × STEP_S]."""

    def __init__(self, origin: float) -> None:
        self.origin = origin
        self._trends = {signal: _Trend(*bounds) for signal, bounds in PLAUSIBLE.items()}
        self._slow: dict[str, dict[int, tuple[float, float]]] = {signal: {} for signal in CURRENT_FOR_S}

    def add(self, signal: str, value: float | str, at: float) -> None:
        """Take a valid reading, measured at `at`. Words and signals that no model uses are ignored."""
        if isinstance(value, str) or not isfinite(value):
            return
        trend = self._trends.get(signal)
        if trend is not None:
            step, slot = self._place(at)
            samples = trend.open.get(step)
            if samples is None:
                trend.begin(step, slot, value)
            else:
                samples[slot] = value
        elif (by_step := self._slow.get(signal)) is not None:
            step, _ = self._place(at)
            if step not in by_step or at >= by_step[step][0]:
                by_step[step] = (at, value)
                if len(by_step) > _SPARE_STEPS + 1:
                    del by_step[min(by_step)]

    def retract(self, signal: str, at: float) -> None:
        """Forget a laboratory value that was withdrawn."""
        by_step = self._slow.get(signal, {})
        if by_step.get(step := self._place(at)[0], (None,))[0] == at:
            del by_step[step]

    def window(self, now: float) -> Window:
        """The window that ends at `now`, which is the end of a step. Later readings play no part."""
        last = round((now - self.origin) / STEP_S)
        if abs(self.origin + last * STEP_S - now) > 1e-3:
            raise ValueError(f"{now} is not a multiple of {STEP_S} s after {self.origin}")
        steps = {channel: self._channel(channel, last, STEPS) for channel in CHANNELS}
        latest = {}
        for signal, by_step in self._slow.items():
            known = [step for step in by_step if step <= last]
            if known:
                at, value = by_step[max(known)]
                if now - at <= CURRENT_FOR_S[signal]:
                    latest[signal] = Latest(value=value, age_s=round(now - at, 1))
        shown = {channel: values for channel, values in steps.items() if values.count(None) < STEPS}
        return Window(steps=shown, latest=latest)

    def series(self, signal: str, now: float, steps: int) -> list[float | None]:
        """A vital sign's last five-minute values, oldest first, ending with the step that holds `now`."""
        return self._channel(signal, self._place(now)[0], steps)

    def dump(self) -> dict[str, Any]:
        """Everything, as JSON types. Closed steps are two parallel lists, to stay small."""
        return {
            "origin": self.origin,
            "trends": {
                signal: {
                    "steps": list(trend.closed),
                    "medians": list(trend.closed.values()),
                    "open": [[step, list(got), list(got.values())] for step, got in trend.open.items()],
                }
                for signal, trend in self._trends.items()
                if trend.open
            },
            "slow": {
                signal: [list(entry) for entry in by_step.values()]
                for signal, by_step in self._slow.items()
                if by_step
            },
        }

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        history = cls(dumped["origin"])
        for signal, saved in dumped["trends"].items():
            trend = history._trends[signal]
            trend.closed = dict(zip(saved["steps"], saved["medians"], strict=True))
            trend.open = {step: dict(zip(slots, got, strict=True)) for step, slots, got in saved["open"]}
        for signal, entries in dumped["slow"].items():
            for at, value in entries:
                history.add(signal, value, at)
        return history

    def _place(self, at: float) -> tuple[int, int]:
        """The step and its slot. The estimate is checked by addition, as callers compute a step's end."""
        origin = self.origin
        slot = ceil((at - origin) / _SLOT_S)
        if at > origin + slot * _SLOT_S:
            slot += 1
        elif at <= origin + (slot - 1) * _SLOT_S:
            slot -= 1
        return divmod(slot + _SLOTS - 1, _SLOTS)

    def _channel(self, name: str, last: int, count: int) -> list[float | None]:
        steps = range(last - count + 1, last + 1)
        values: list[float | None] = [None] * len(steps)
        for source in _SOURCES.get(name, (name,)):
            trend = self._trends.get(source)
            if trend is not None and trend.open:
                values = [b if a is None else a for a, b in zip(values, trend.values(steps), strict=True)]
        return values
