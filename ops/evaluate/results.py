"""An evaluation's figures, as `--json` prints them and the report shows them."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.training.figures import Figures, areas, calibration_error, resample
from ops.evaluate.burden import (
    CANDIDATES,
    PAPER_THRESHOLDS,
    SHOWN_THRESHOLDS,
    Burden,
    burden,
    recommend,
    rule,
)
from ops.evaluate.points import Collected, Columns, Flags

RARE_SHARE = 0.01
RESAMPLES = 200
LEAST_IN_A_GROUP = 5  # Patients with an event. With fewer, an interval is narrow and means nothing.


class Areas(NamedTuple):
    auroc: float
    auroc_95: tuple[float, float]
    auprc: float
    auprc_95: tuple[float, float]


@dataclass(frozen=True)
class Judged:
    """The model and the baseline at the same points. Without figures, `why_not` says why."""

    model: Figures | None = None
    baseline: Areas | None = None
    why_not: str | None = None


@dataclass(frozen=True)
class Results:
    cases: int
    patients: int
    bed_days: float
    points: int
    risks: dict[str, Judged]
    groups: dict[str, dict[str, Judged]]
    thresholds: dict[float, Burden]
    baselines: dict[str, Burden]
    recommended: float | None
    statements: list[str]


def judge(collected: Collected, points: Columns) -> Results:
    task = collected.task

    def alerting(score: NDArray[np.float32], level: float) -> Burden:
        return burden(points, score, level, collected.every_s, task.same_alert_s)

    risks = {
        name: Judged(why_not=collected.unknown[name])
        if name in collected.unknown
        else _judged(points, column, counted(points, column))
        for column, name in enumerate(task.risks)
    }
    groups = {
        trait: {
            group: _judged(points, 0, counted(points, 0) & np.isin(points.case, cases), LEAST_IN_A_GROUP)
            for group, cases in sorted(members.items())
        }
        for trait, members in collected.groups.items()
    }
    tried = {threshold: alerting(points.risk[:, 0], threshold) for threshold in CANDIDATES}
    recommended = recommend(tried, task.most_alerts_per_bed_day)
    return Results(
        cases=len(collected.parts),
        patients=len(collected.people),
        bed_days=round(len(points.t_s) * collected.every_s / 86_400, 1),
        points=len(points.t_s),
        risks=risks,
        groups=groups,
        thresholds={t: found for t, found in tried.items() if t in (*SHOWN_THRESHOLDS, recommended)},
        baselines={name: alerting(points.baseline, level) for name, level in task.baseline_levels.items()},
        recommended=recommended,
        statements=[
            _reach(points, tried[PAPER_THRESHOLDS[-1]]),
            _advice(tried, recommended, task.most_alerts_per_bed_day),
        ],
    )


def counted(points: Columns, column: int) -> Flags:
    """The points in a risk's figures: those that are scored and have a forecast."""
    return points.scored[:, column] & ~np.isnan(points.risk[:, column])


def _judged(points: Columns, column: int, chosen: Flags, least_patients: int = 1) -> Judged:
    event, person = points.event[chosen, column], points.person[chosen]
    if not len(event):
        return Judged(why_not="no point could be scored")
    if event.all() or not event.any():
        return Judged(why_not=f"{'all' if event.any() else 'none'} of {len(event):,} points led to an event")
    if (patients := len(np.unique(person[event]))) < least_patients:
        return Judged(why_not=f"too few patients had an event: {patients}")
    risk = points.risk[chosen, column]
    error = round(calibration_error(risk, event), 3)
    model = Figures(len(event), int(event.sum()), *_areas(risk, event, person), error)
    return Judged(model, _areas(points.baseline[chosen], event, person))


def _areas(score: NDArray[np.float32], event: Flags, patients: NDArray[np.int64]) -> Areas:
    """The same patients always give the same resamples, so a model and its baseline share them."""
    draws, person = resample(patients, np.random.default_rng(0), RESAMPLES)
    resampled = areas(score, event, (draw[person] for draw in draws))
    low, high = np.quantile(resampled, (0.025, 0.975), axis=0).round(3).tolist()
    auroc, auprc = areas(score, event, np.ones((1, len(score)), np.int64))[0].round(3).tolist()
    return Areas(auroc, (low[0], high[0]), auprc, (low[1], high[1]))


def _reach(points: Columns, found: Burden) -> str:
    """At scored points, since any score is high once the event has begun."""
    highest, risk = PAPER_THRESHOLDS[-1], points.risk[counted(points, 0), 0]
    reached = int((risk >= np.float32(highest)).sum())
    how_often = "never " if not reached else "rarely " if reached < RARE_SHARE * len(risk) else ""
    return (
        f"Calibrated risk {how_often}reaches {highest} in advance: at {reached:,} of {len(risk):,} scored "
        f"points. Alerting there {_catches(found)}."
    )


def _advice(tried: dict[float, Burden], recommended: float | None, most: float) -> str:
    if recommended is None:
        return f"No threshold is recommended, as none met the rule: {rule(most)}."
    found = tried[recommended]
    return (
        f"Recommended threshold: {recommended:g}. It gives {found.alerts_per_bed_day:g} alerts per bed-day "
        f"and {_catches(found)}. The rule: {rule(most)}."
    )


def _catches(found: Burden) -> str:
    if found.events_caught is None:
        return "has no events to catch"
    return f"catches {found.events_caught:.0%} of {found.events:,} events"


def as_json(collected: Collected, results: Results) -> dict[str, Any]:
    def figures(judged: Judged) -> dict[str, Any]:
        if judged.model is None or judged.baseline is None:
            return {"why_not": judged.why_not}
        return judged.model._asdict() | {"baseline": judged.baseline._asdict()}

    return asdict(results) | {
        "source": collected.source,
        "notes": collected.notes,
        "baseline": collected.task.baseline,
        "abstained": dict(collected.abstained.most_common()),
        "risks": {name: figures(judged) for name, judged in results.risks.items()},
        "groups": {
            trait: {group: figures(judged) for group, judged in members.items()}
            for trait, members in results.groups.items()
        },
        "thresholds": {f"{t:g}": found._asdict() for t, found in results.thresholds.items()},
        "baselines": {name: found._asdict() for name, found in results.baselines.items()},
    }
