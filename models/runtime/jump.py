"""Spots a risk that jumped while the patient did not change. The core imports this, so it stays light."""

from statistics import median

from models.features.window import Window

JUMP = 0.2
_LOW_MMHG = 65
_RECENT_STEPS = 2
_EARLIER_VALUES = 6
# The least difference from a vital sign's earlier level that counts as a change.
_CHANGE = {"hr": 10, "spo2": 3, "rr": 5, "temp": 0.5, "map": 5, "sys": 15, "dia": 10}


def unexplained_jump(before: float, after: float, window: Window) -> bool:
    """Whether the 6 h risk moved by `JUMP` or more between two forecasts with no change in vital signs.

    `window` is the later forecast's. A pressure that stays low explains a rise: its duration is the change.
    """
    if round(abs(after - before), 6) < JUMP:
        return False
    pressures = _measured(window.steps.get("map", []))
    if after > before and pressures and pressures[-1] < _LOW_MMHG:
        return False
    return not any(_changed(window.steps.get(channel, []), least) for channel, least in _CHANGE.items())


def _changed(steps: list[float | None], least: float) -> bool:
    earlier = _measured(steps[:-_RECENT_STEPS])[-_EARLIER_VALUES:]
    recent = _measured(steps[-_RECENT_STEPS:])
    return bool(earlier) and any(abs(value - median(earlier)) >= least for value in recent)


def _measured(steps: list[float | None]) -> list[float]:
    return [value for value in steps if value is not None]
