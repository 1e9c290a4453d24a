"""What alerting at a threshold would cost and catch, and the threshold that we would choose."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ops.evaluate.points import Columns, Flags

PAPER_THRESHOLDS = (0.6, 0.85)
SHOWN_THRESHOLDS = (0.2, 0.3, 0.4, 0.5, *PAPER_THRESHOLDS)
CANDIDATES = tuple(step / 20 for step in range(1, 20))
ALERTS_TO_A_TRUE_ONE = 3
LEAST_ALERTS = 20
_DAY_S = 86_400


class Burden(NamedTuple):
    alerts: int
    alerts_per_bed_day: float
    true_share: float | None
    time_in_alert: float
    events: int
    events_caught: float | None
    median_warning_min: float | None


def burden(points: Columns, score: NDArray[np.float32], level: float, every_s: int, same_s: float) -> Burden:
    """Every alert counts as a cost, but only one at a scored point can catch an event.

    So a score gains nothing by noticing a pressure that is already low, or by abstaining.
    """
    high = score >= np.float32(level)
    case, t_s = points.case[high], points.t_s[high]
    begins = np.ones(len(case), np.bool_)
    begins[1:] = (case[1:] != case[:-1]) | (np.diff(t_s) > max(same_s, every_s) + 1e-3)
    before_event = points.scored[:, 0] & points.event[:, 0]
    events, warnings = len(_warnings(points, before_event)), _warnings(points, before_event & high)
    alerts = int(begins.sum())
    return Burden(
        alerts=alerts,
        alerts_per_bed_day=round(alerts * _DAY_S / (len(score) * every_s), 2),
        true_share=round(float(points.event[high, 0][begins].mean()), 3) if alerts else None,
        time_in_alert=round(float(high.mean()), 4),
        events=events,
        events_caught=round(len(warnings) / events, 3) if events else None,
        median_warning_min=round(float(np.median(warnings)) / 60, 1) if warnings else None,
    )


def _warnings(points: Columns, chosen: Flags) -> list[float]:
    """For each event that a chosen point comes before, the time from the earliest such point."""
    earliest: dict[tuple[int, float], float] = {}
    columns = (points.case[chosen].tolist(), points.onset[chosen].tolist(), points.t_s[chosen].tolist())
    for case, onset, t_s in zip(*columns, strict=True):
        earliest.setdefault((case, onset), onset - t_s)
    return list(earliest.values())


def recommend(by_threshold: Mapping[float, Burden], most_per_bed_day: float) -> float | None:
    """The lowest threshold that keeps to `rule`."""
    return min(
        (
            threshold
            for threshold, found in by_threshold.items()
            if found.alerts >= LEAST_ALERTS
            and found.alerts_per_bed_day <= most_per_bed_day
            and (found.true_share or 0) >= round(1 / ALERTS_TO_A_TRUE_ONE, 3)
        ),
        default=None,
    )


def rule(most_per_bed_day: float) -> str:
    return (
        f"the lowest threshold, in steps of 0.05, at which at least 1 alert in {ALERTS_TO_A_TRUE_ONE} "
        f"is true and alerts per bed-day are at most {most_per_bed_day:g}, "
        f"judged on {LEAST_ALERTS} alerts or more"
    )
