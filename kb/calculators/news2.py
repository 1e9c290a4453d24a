"""NEWS2 (Royal College of Physicians, 2017), on SpO2 scale 1."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass

# The top of each band but the last, then the points of each band.
_BANDS: dict[str, tuple[tuple[float, ...], tuple[int, ...]]] = {
    "rr": ((8, 11, 20, 24), (3, 1, 0, 2, 3)),
    "spo2": ((91, 93, 95), (3, 2, 1, 0)),
    "on_oxygen": ((0,), (0, 2)),
    "systolic": ((90, 100, 110, 219), (3, 2, 1, 0, 3)),
    "pulse": ((40, 50, 90, 110, 130), (3, 1, 0, 1, 2, 3)),
    "alert": ((0,), (3, 0)),
    "temp": ((35.0, 36.0, 38.0, 39.0), (3, 1, 0, 1, 2)),
}


@dataclass(frozen=True, slots=True)
class News2:
    """The score lies from `low` to `high`, which differ when inputs are missing."""

    points: dict[str, int]
    missing: tuple[str, ...]

    @property
    def low(self) -> int:
        return sum(self.points.values())

    @property
    def high(self) -> int:
        return self.low + sum(max(_BANDS[name][1]) for name in self.missing)

    def __str__(self) -> str:
        if not self.missing:
            return str(self.low)
        return f"{self.low} to {self.high} (missing {', '.join(self.missing)})"


def news2(inputs: Mapping[str, float | None]) -> News2:
    """Score rr, spo2, on_oxygen (0 or 1), systolic, pulse, alert (0 or 1) and temp."""
    points, missing = {}, []
    for name, (tops, scores) in _BANDS.items():
        value = inputs.get(name)
        if value is None:
            missing.append(name)
        else:
            scale = 10 if name == "temp" else 1  # The chart's bands leave gaps between finer values.
            points[name] = scores[bisect_left(tops, math.floor(value * scale + 0.5) / scale)]
    return News2(points, tuple(missing))
