"""Numbers as a clinician reads them. What is not known is dashes."""

import math
from decimal import Decimal

from appliance.api.messages import BedView, News2View, RiskView

UNKNOWN = "--"
HEADLINE_RISK = "deterioration_6h"
DIRECTION_OVER_FORECASTS = 6
DIRECTION_FROM_CHANGE = 0.02
BARS = "▁▂▃▄▅▆▇█"


def number(value: float | str | None) -> str:
    """Three significant figures or all the whole ones, with no exponent and no trailing zero."""
    if value is None:
        return UNKNOWN
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else format(Decimal(f"{value:.3g}"), "f")


def duration(seconds: float) -> str:
    """At most three cells, up to 99 days."""
    for limit, length, unit in ((60, 1, "s"), (6000, 60, "m"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{max(seconds, 0) // length:.0f}{unit}"
    return f"{seconds // 86_400:.0f}d"


def countdown(seconds: float) -> str:
    minutes, rest = divmod(math.ceil(max(seconds, 0)), 60)
    return f"{minutes}:{rest:02}"


def percent(probability: float | None) -> str:
    """A forecast is never certain, so it is not rounded to 0% or 100%."""
    if probability is None:
        return UNKNOWN
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def vital(bed: BedView, name: str, decimals: int = 0) -> str:
    signal = bed.signals.get(name)
    if signal is None or not isinstance(signal.value, float):
        return UNKNOWN
    return f"{signal.value:z.{decimals}f}"


def heart_rate(bed: BedView) -> str:
    """From the ECG, else the pulse, marked p."""
    rate, pulse = vital(bed, "hr"), vital(bed, "pulse")
    return f"p{pulse}" if rate == UNKNOWN != pulse else rate


def pressure(bed: BedView) -> str:
    """From the line, else the cuff, marked c with its age. The two are never mixed."""
    line, cuff = (
        [name for part in ("sys", "dia", "mean") if vital(bed, name := f"{source}_{part}") != UNKNOWN]
        for source in ("art", "nibp")
    )
    if cuff and "art_mean" not in line:
        age = duration(max(bed.signals[name].age_s for name in cuff))
        return f"{_three(bed, 'nibp'):<11}{'c' + age:>4}"
    return _three(bed, "art") if line else UNKNOWN


def _three(bed: BedView, source: str) -> str:
    return f"{vital(bed, f'{source}_sys')}/{vital(bed, f'{source}_dia')}({vital(bed, f'{source}_mean')})"


def news2(score: News2View | None) -> str:
    if score is None:
        return UNKNOWN
    return str(score.low) if score.low == score.high else f"{score.low}-{score.high}"


def headline_risk(risk: RiskView | None) -> str:
    """The 6 h risk and, once there is an earlier forecast to compare with, its direction."""
    if risk is None or HEADLINE_RISK not in risk.risks:
        return f"{UNKNOWN} "
    recent = risk.recent_6h[-DIRECTION_OVER_FORECASTS - 1 :]
    arrow = " "
    if len(recent) > 1:
        change = recent[-1] - recent[0]
        arrow = "→" if abs(change) < DIRECTION_FROM_CHANGE else "↑" if change > 0 else "↓"
    return percent(risk.risks[HEADLINE_RISK]) + arrow


def trend(probabilities: list[float]) -> str:
    """Always scaled from 0 to 1, so that a small change looks small."""
    return "".join(BARS[max(0, min(int(p * len(BARS)), len(BARS) - 1))] for p in probabilities)
