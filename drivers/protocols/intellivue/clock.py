"""The monitor's time of day, from a 32-bit count of ticks that wraps every 6.2 days."""

from drivers.protocols.intellivue.codes import TICKS_PER_S

_WRAP = 1 << 32
# The monitor gives its date to the second, so a smaller disagreement is no news and would only jolt time.
_AGREES_S = 2
# Results can overtake one another a little. Any more, and the monitor has restarted.
_OUT_OF_ORDER_S = 60


def seconds_between(earlier: int, later: int) -> float:
    return _ticks_between(earlier, later) / TICKS_PER_S


def _ticks_between(earlier: int, later: int) -> int:
    return (later - earlier + _WRAP // 2) % _WRAP - _WRAP // 2


class Clock:
    def __init__(self) -> None:
        self._origin: float | None = None
        self._ticks = 0
        self._elapsed = 0  # Ticks since the origin, with no limit.

    def at(self, ticks: int, stated: float | None = None) -> float | None:
        """The time at this count, or None until the monitor has `stated` the time at some count."""
        step, self._ticks = _ticks_between(self._ticks, ticks), ticks
        self._elapsed += step
        if step < -_OUT_OF_ORDER_S * TICKS_PER_S:
            self._origin = None
        time = None if self._origin is None else self._origin + self._elapsed / TICKS_PER_S
        if stated is not None and (time is None or abs(stated - time) > _AGREES_S):
            self._origin, self._elapsed, time = stated, 0, stated
        return time
