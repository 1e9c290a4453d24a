"""The lines around every page: header, banner and footer."""

from collections.abc import Sequence

from appliance.api.messages import UnitView, UserView
from appliance.console.text import Line, Span, fit, fit_line, padded, width_of

STATEMENT = "Vigil is a secondary, advisory system and not a certified medical device."


def header(unit: UnitView | None, simulated: bool, user: UserView | None, width: int) -> Line:
    left = [Span("VIGIL ", "strong")]
    if simulated:
        left += [Span(" SIMULATED ", "simulated"), Span(" ")]
    who = [Span(f" Signed in: {user.name}" if user else " Not signed in", "strong" if user else "plain")]
    who = fit_line(who, min(width_of(who), width * 2 // 5))
    return [*left, Span(fit(f"Model: {_model(unit)}", width - width_of(left + who))), *who]


def _model(unit: UnitView | None) -> str:
    if unit is None:
        return "--"
    for worker in unit.workers:
        if worker.name == "language":
            name = worker.model or "none"
            return name if worker.state == "ready" else f"({worker.state}) {name}"
    return "none"


def banner(problem: str, width: int, height: int) -> list[Line]:
    """Takes the alarm bar's place while nothing is known."""
    rows = (
        f"*** NO DATA: {problem}. Trying again.",
        "    No values or alarms are shown. Use the bedside monitors.",
    )
    return padded([[Span(fit(row, width), "high-active")] for row in rows], height)


def footer(keys: Sequence[tuple[str, str]], width: int) -> Line:
    """As many keys as fit, in order. The last is always among them."""
    items = [[Span(name, "accent"), Span(f" {label}  ")] for name, label in keys]
    while len(items) > 1 and sum(map(width_of, items)) - 2 > width:
        del items[-2]
    line = [span for item in items for span in item]
    return [*line[:-1], Span(line[-1].text.rstrip())]
