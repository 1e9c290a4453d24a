"""The theatre forecast's one feature builder: readings in, ten-second slots out.

It runs in the core, on the alarm path, so it imports no numerical library and `add` does constant work.
"""

from math import ceil, isfinite
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field

SLOT_S = 10
SLOTS_A_MINUTE = 60 // SLOT_S
PRESSURE_SLOTS = 20 * SLOTS_A_MINUTE
OTHER_SLOTS = 10 * SLOTS_A_MINUTE
MINUTES = 180
CURRENT_FOR_S = 90  # Long enough for a monitor that reports once a minute.

LOW_MMHG = 65
PLAUSIBLE_MEAN = (20, 200)
OTHERS = ("art_sys", "art_dia", "hr", "etco2", "bis", "mac")

_KEPT = 240  # Entries in each series: a window, and at least ten minutes of later readings.
_DROPPED_AT_ONCE = 30


class TheatreWindow(BaseModel):
    """The last reading in each slot, oldest first, ending with the slot of the latest mean pressure.

    `mean` covers 20 minutes and `others` ten. `minutes` has one mean pressure a minute for three hours.
    A slot with no reading is None, and a signal with none is left out. With no current pressure, all are.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    mean: Annotated[list[float | None], Field(max_length=PRESSURE_SLOTS)] = []
    minutes: Annotated[list[float | None], Field(max_length=MINUTES)] = []
    others: dict[
        str, Annotated[list[float | None], Field(min_length=OTHER_SLOTS, max_length=OTHER_SLOTS)]
    ] = {}


class TheatreHistory:
    """One case's recent past. Slot k covers (origin + (k − 1) × SLOT_S, origin + k × SLOT_S]."""

    def __init__(self, origin: float) -> None:
        self.origin = origin
        self._slots: dict[str, dict[int, float]] = {signal: {} for signal in ("art_mean", *OTHERS)}
        self._minutes: dict[int, float] = {}

    def add(self, signal: str, value: float | str, at: float) -> None:
        """Take a valid reading, measured at `at`. Words and unused signals are ignored."""
        slots = self._slots.get(signal)
        if slots is None or isinstance(value, str) or not isfinite(value):
            return
        slot = self._slot(at)
        slots[slot] = value
        if len(slots) > _KEPT + _DROPPED_AT_ONCE:
            _drop_oldest(slots)
        if signal == "art_mean" and PLAUSIBLE_MEAN[0] <= value <= PLAUSIBLE_MEAN[1]:
            self._minutes[-(-slot // SLOTS_A_MINUTE)] = value
            if len(self._minutes) > _KEPT + _DROPPED_AT_ONCE:
                _drop_oldest(self._minutes)

    def window(self, now: float) -> TheatreWindow:
        """What the slots that had ended by `now` hold. Later readings play no part.

        A window stands still while the pressure is missing, so a gap that has just begun tells it nothing.
        """
        ended = self._slot(now)
        if now < self.origin + ended * SLOT_S:
            ended -= 1
        mean = self._slots["art_mean"]
        for last in range(ended, ended - CURRENT_FOR_S // SLOT_S, -1):
            if last in mean:
                break
        else:
            return TheatreWindow()
        others = {signal: _ending(self._slots[signal], last, OTHER_SLOTS) for signal in OTHERS}
        return TheatreWindow(
            mean=_ending(mean, last, PRESSURE_SLOTS),
            minutes=_ending(self._minutes, last // SLOTS_A_MINUTE, MINUTES),
            others={signal: values for signal, values in others.items() if any(values) or 0 in values},
        )

    def dump(self) -> dict[str, Any]:
        """Everything, as JSON types. Each series is two parallel lists, to stay small."""
        return {
            "origin": self.origin,
            "slots": {signal: [list(got), list(got.values())] for signal, got in self._slots.items() if got},
            "minutes": [list(self._minutes), list(self._minutes.values())],
        }

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        history = cls(dumped["origin"])
        for signal, saved in dumped["slots"].items():
            history._slots[signal].update(zip(*saved, strict=True))
        history._minutes.update(zip(*dumped["minutes"], strict=True))
        return history

    def _slot(self, at: float) -> int:
        """The estimate is checked by addition, as callers compute a slot's end."""
        origin = self.origin
        slot = ceil((at - origin) / SLOT_S)
        if at > origin + slot * SLOT_S:
            return slot + 1
        return slot - 1 if at <= origin + (slot - 1) * SLOT_S else slot


def _ending(series: dict[int, float], last: int, count: int) -> list[float | None]:
    return list(map(series.get, range(last - count + 1, last + 1))) if series else []


def _drop_oldest(series: dict[int, float]) -> None:
    """By count, not by time, so a jump in time erases nothing."""
    for old in sorted(series)[:_DROPPED_AT_ONCE]:
        del series[old]
