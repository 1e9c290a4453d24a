"""What an evaluation collects: every moment that was asked about, and what followed it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from models.runtime.forecast import Forecast

Numbers = NDArray[np.float64]
Flags = NDArray[np.bool_]

_AGE_BANDS = ((18, "0 to 17"), (45, "18 to 44"), (65, "45 to 64"), (80, "65 to 79"))


@dataclass(frozen=True, kw_only=True)
class Task:
    """How one model is judged. Alerts are about the first of `risks`, whose horizon is `horizon`.

    `baseline` names a plain score that rises with danger, and `baseline_levels` are where it alerts.
    A score at the threshold within `same_alert_s` of another is part of the same alert.
    """

    title: str
    risks: tuple[str, ...]
    plotted: tuple[str, ...]
    horizon: str
    baseline: str
    baseline_levels: Mapping[str, float]
    same_alert_s: float
    most_alerts_per_bed_day: float


class Point(NamedTuple):
    """`event` and `scored` follow the task's risks. `onset` is when the next event begins."""

    t_s: float
    forecast: Forecast
    baseline: float
    event: Sequence[bool]
    scored: Sequence[bool]
    onset: float


class Columns(NamedTuple):
    """Points as arrays, in order of case and time. A risk is NaN where the model abstained."""

    case: NDArray[np.int64]
    person: NDArray[np.int64]
    t_s: Numbers
    risk: NDArray[np.float32]
    baseline: NDArray[np.float32]
    event: Flags
    scored: Flags
    onset: Numbers

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*parts, strict=True)))


@dataclass
class Collected:
    """`groups` gives the cases in each group of each trait. `unknown` gives why a risk cannot be judged."""

    task: Task
    source: str
    every_s: int
    notes: list[str]
    unknown: dict[str, str] = field(default_factory=dict)
    parts: list[Columns] = field(default_factory=list)
    people: dict[str, int] = field(default_factory=dict)
    groups: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    abstained: Counter[str] = field(default_factory=Counter)

    def add(self, person: str, traits: Mapping[str, str | None], points: Sequence[Point]) -> None:
        """One case. It is left out if it has no points."""
        if not points:
            return
        case = len(self.parts)
        for trait, group in traits.items():
            if group:
                self.groups.setdefault(trait, {}).setdefault(group, []).append(case)
        t_s, forecasts, baseline, event, scored, onset = zip(*points, strict=True)
        self.abstained.update(forecast.abstained for forecast in forecasts if forecast.abstained)
        risk = [[forecast.risks.get(name, nan) for name in self.task.risks] for forecast in forecasts]
        self.parts.append(
            Columns(
                np.full(len(points), case),
                np.full(len(points), self.people.setdefault(person, len(self.people))),
                np.array(t_s, np.float64),
                np.array(risk, np.float32),
                np.array(baseline, np.float32),
                np.array(event, np.bool_),
                np.array(scored, np.bool_),
                np.array(onset, np.float64),
            )
        )


def age_band(years: float | None) -> str | None:
    if years is None:
        return None
    return next((name for limit, name in _AGE_BANDS if years < limit), "80 and over")
