"""Alarms and faults. Priority is told by colour, mark and word, and state by weight and word."""

from collections.abc import Iterable

from appliance.api.messages import AlarmView, BedView
from appliance.console.text import Line, Span, beside, fit, flow, padded, width_of, wrap
from appliance.console.views.values import duration

MARKS = {"high": "***", "medium": "**", "low": "*"}
STATES = {"active": "ACTIVE", "latched": "LATCHED", "acknowledged": "acknowledged"}
STATE_LETTERS = {"active": "!", "latched": "L", "acknowledged": "a"}
BAR_COLUMN_WIDTH = 76


def severity(alarm: AlarmView) -> tuple[int, int]:
    return list(MARKS).index(alarm.priority), list(STATES).index(alarm.state)


def urgency(alarm: AlarmView) -> tuple[bool, int, int]:
    """What nobody has acknowledged comes first."""
    return alarm.state == "acknowledged", *severity(alarm)


def by_urgency(beds: Iterable[BedView]) -> list[tuple[BedView, AlarmView]]:
    return sorted(((bed, alarm) for bed in beds for alarm in bed.alarms), key=lambda pair: urgency(pair[1]))


def tone(alarm: AlarmView) -> str:
    return f"{alarm.priority}-{alarm.state}"


def label(alarm: AlarmView) -> str:
    return f"{MARKS[alarm.priority]:<3} {alarm.priority.upper():<6}"


def mark(bed: BedView) -> Span:
    """The bed's worst alarm in four cells."""
    if not bed.alarms:
        return Span("    ")
    worst = min(bed.alarms, key=severity)
    return Span(f"{MARKS[worst.priority]:<3}{STATE_LETTERS[worst.state]}", tone(worst))


def in_full(alarm: AlarmView, width: int) -> list[Line]:
    kind = "technical, " if alarm.kind == "technical" else ""
    text = f"{label(alarm)} {alarm.text} ({kind}{STATES[alarm.state]}, {duration(alarm.age_s)})"
    return wrap(text, width, tone(alarm))


def bar(beds: Iterable[BedView], width: int, height: int) -> list[Line]:
    """The most urgent alarms of the unit, and a count of the rest."""
    alarms = by_urgency(beds)
    if not alarms:
        return padded([[Span("No patient alarms", "dim")]], height)
    columns = max(1, width // BAR_COLUMN_WIDTH)
    each = (width + 2) // columns - 2
    shown, hidden = alarms[: columns * height], alarms[columns * height :]
    cells = [_entry(bed, alarm, each) for bed, alarm in shown]
    if hidden:
        more = _more([alarm for _, alarm in hidden])
        cells[-1] = _entry(*shown[-1], each - width_of(more)) + more
    return padded(beside([cells[i * height : (i + 1) * height] for i in range(columns)], each), height)


def _entry(bed: BedView, alarm: AlarmView, width: int) -> Line:
    state = f" {STATES[alarm.state]} {duration(alarm.age_s):>3}"
    return [Span(fit(f"{label(alarm)} {bed.bed}  {alarm.text}", width - len(state)) + state, tone(alarm))]


def _more(hidden: list[AlarmView]) -> Line:
    high = sum(alarm.priority == "high" for alarm in hidden)
    return [Span(f" +{len(hidden)} more" + (f", {high} high" if high else ""), "strong")]


def faults(found: list[AlarmView], width: int, most_lines: int) -> list[Line]:
    """The appliance's own alarms, and a count of any that do not fit."""
    items = [
        [Span(f"{MARKS[fault.priority]} FAULT {fault.text}", tone(fault))]
        for fault in sorted(found, key=urgency)
    ]
    shown = len(items)
    while len(lines := flow(items[:shown], width)) > most_lines:
        shown -= 1
    if shown < len(items):
        more = f" +{len(items) - shown} more: press s"
        last = lines.pop()
        text = "".join(span.text for span in last)
        lines.append([Span(fit(text, width - len(more)), last[0].tone), Span(more, "strong")])
    return lines
