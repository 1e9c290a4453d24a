"""A bed's forecasts, each with its interval and what drives it."""

from appliance.api.messages import BedView, RiskView, TheatreRiskView
from appliance.console.text import Line, Span, fit, wrap
from appliance.console.views import values

HOURS_IN = {"min": 1 / 60, "h": 1, "d": 24}
TREND_POINTS = 36
THEATRE_HEADLINE = "hypotension_5min"
CELL = 14


def forecasts(bed: BedView, width: int) -> list[Line]:
    return (_theatre(bed.theatre_risk, width) if bed.theatre_risk else []) + _deter(bed, width)


def _theatre(risk: TheatreRiskView, width: int) -> list[Line]:
    """The plain trend comes first and is always there, since it is most of what the model knows."""
    trend = " ".join(values.number(value) for value in risk.pressure_by_minute) or values.UNKNOWN
    lines = wrap(f"Mean pressure, each minute to now: {trend}", width, "strong")
    if not risk.risks:
        return lines + wrap(f"No hypotension forecast: {risk.reason}", width)
    lines += _table(risk) + _drivers(risk, THEATRE_HEADLINE, "5 min", width)
    return lines + wrap("The minutes-ahead forecast was trained on non-cardiac surgery.", width, "accent")


def _deter(bed: BedView, width: int) -> list[Line]:
    risk = bed.risk
    if risk is None or not risk.risks:
        return wrap(f"No forecast: {(risk and risk.reason) or 'none has been made yet'}", width)
    lines = _table(risk)
    if risk.possible_artefact:
        lines += wrap("POSSIBLE ARTEFACT: the risk jumped, but no vital sign changed.", width, "warning")
    lines += _drivers(risk, values.HEADLINE_RISK, "6 h", width)
    if len(risk.recent_6h) > 1:
        recent = risk.recent_6h[-TREND_POINTS:]
        first, last = values.percent(recent[0]), values.percent(recent[-1])
        lines += wrap(f"Recent 6 h risk: {first} {values.trend(recent)} {last}", width)
    if bed.setting == "theatre":
        lines += wrap("This forecast was trained on ICU patients, not in theatre.", width, "accent")
    return lines


def _drivers(risk: RiskView, name: str, horizon: str, width: int) -> list[Line]:
    drivers = risk.drivers.get(name)
    return wrap(f"Behind the {horizon} risk: {'; '.join(drivers)}", width) if drivers else []


def _table(risk: RiskView) -> list[Line]:
    names = [name.rpartition("_") for name in risk.risks]
    horizons = sorted(dict.fromkeys(horizon for _, _, horizon in names), key=_hours)
    age = "" if risk.age_s is None else f" ({values.duration(risk.age_s)} old)"
    head = fit(f"Risk{age}", 18) + "".join(fit(f"{horizon:>5}", CELL) for horizon in horizons)
    lines = [[Span(head, "dim")]]
    for outcome in dict.fromkeys(outcome for outcome, _, _ in names):
        line = [Span(fit(f"  {outcome.replace('_', ' ')}", 18))]
        for name in (f"{outcome}_{horizon}" for horizon in horizons):
            interval = risk.intervals.get(name)
            spread = f" ({interval[0] * 100:.0f}-{interval[1] * 100:.0f})" if interval else ""
            line += [
                Span(f"{values.percent(risk.risks.get(name)):>5}", "strong"),
                Span(fit(spread, CELL - 5), "dim"),
            ]
        lines.append(line)
    return lines


def _hours(horizon: str) -> float:
    unit = horizon.lstrip("0123456789")
    return float(horizon.removesuffix(unit) or 0) * HOURS_IN.get(unit, 0)
