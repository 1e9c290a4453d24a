"""A bed's alarm limits, and where each comes from."""

from appliance.api.messages import LimitView
from appliance.console.text import Line, fit, wrap

ORIGINS = {"standard": "standard", "phase": "for this PHASE", "patient": "this PATIENT's own"}
LONGEST_TEXT = 36


def value(limit: LimitView) -> str:
    """Unlike a measurement, a limit is never rounded."""
    return "OFF" if limit.limit is None else f"{limit.comparison} {limit.limit:,.12g} {limit.unit}".strip()


def rows(limits: list[LimitView]) -> list[str]:
    texts = min(max((len(limit.text) for limit in limits), default=0), LONGEST_TEXT)
    values = max((len(value(limit)) for limit in limits), default=0)
    return [f"{fit(each.text, texts)}  {value(each):<{values}}  {ORIGINS[each.origin]}" for each in limits]


def table(limits: list[LimitView], width: int) -> list[Line]:
    return [
        line
        for limit, row in zip(limits, rows(limits), strict=True)
        for line in wrap(row, width, "plain" if limit.origin == "standard" else "accent")
    ]
