"""Alarms and faults. Priority is told by colour, mark and word, and state by weight and word."""

from collections.abc import Collection, Iterable

from appliance.api.messages import AlarmView, BedView
from appliance.console.text import Line, Span, beside, fit, flow, padded, width_of, wrap
from appliance.console.views.values import countdown, duration

MARKS = {"high": "***", "medium": "**", "low": "*"}
STATES = {"active": "ACTIVE", "latched": "LATCHED", "acknowledged": "acknowledged"}
STATE_LETTERS = {"active": "!", "latched": "L", "acknowledged": "a"}
BAR_COLUMN_WIDTH = 76


def severity(alarm: AlarmView) -> tuple[bool, int, int]:
    """The monitor's own alarms come below all of ours."""
    return alarm.kind == "monitor", list(MARKS).index(alarm.priority), list(STATES).index(alarm.state)


def urgency(alarm: AlarmView) -> tuple[bool, bool, int, int]:
    """What nobody has acknowledged comes first."""
    monitors, priority, state = severity(alarm)
    return monitors, alarm.state == "acknowledged", priority, state


def switched_off(bed: BedView) -> str:
    """Why the patient's alarms will not sound, in 16 cells at most. Empty if they will."""
    if bed.comfort_care:
        return "COMFORT CARE"
    return "" if bed.suspended_s is None else f"ALARMS OFF {countdown(bed.suspended_s)}"


def by_urgency(beds: Iterable[BedView]) -> list[tuple[BedView, AlarmView]]:
    return sorted(((bed, alarm) for bed in beds for alarm in bed.alarms), key=lambda pair: urgency(pair[1]))


def tone(alarm: AlarmView) -> str:
    return f"{alarm.priority}-{'acknowledged' if alarm.kind == 'monitor' else alarm.state}"


def _state(alarm: AlarmView) -> str:
    return "monitor's own" if alarm.kind == "monitor" else STATES[alarm.state]


def label(alarm: AlarmView) -> str:
    return f"{MARKS[alarm.priority]:<3} {alarm.priority.upper():<6}"


def mark(bed: BedView) -> Span:
    """The bed's worst alarm in four cells."""
    if not bed.alarms:
        return Span("    ")
    worst = min(bed.alarms, key=severity)
    letter = "m" if worst.kind == "monitor" else STATE_LETTERS[worst.state]
    return Span(f"{MARKS[worst.priority]:<3}{letter}", tone(worst))


def in_full(alarm: AlarmView, width: int) -> list[Line]:
    kind = "technical, " if alarm.kind == "technical" else ""
    text = f"{label(alarm)} {alarm.text} ({kind}{_state(alarm)}, {duration(alarm.age_s)})"
    return wrap(text, width, tone(alarm))


def bar(beds: Collection[BedView], width: int, height: int) -> list[Line]:
    """The unit's most urgent alarms and a count of the rest, then any beds whose alarms are off."""
    lines = _most_urgent(by_urgency(beds), width, height)
    if off := [bed.bed for bed in beds if switched_off(bed)]:
        lines.append([Span(f"Alarms are OFF for {', '.join(off)}", "warning")])
    return padded(lines, height)


def _most_urgent(alarms: list[tuple[BedView, AlarmView]], width: int, height: int) -> list[Line]:
    if not alarms:
        return [[Span("No patient alarms", "dim")]]
    columns = max(1, width // BAR_COLUMN_WIDTH)
    each = (width + 2) // columns - 2
    shown, hidden = alarms[: columns * height], alarms[columns * height :]
    cells = [_entry(bed, alarm, each) for bed, alarm in shown]
    if hidden:
        more = _more([alarm for _, alarm in hidden])
        cells[-1] = _entry(*shown[-1], each - width_of(more)) + more
    return beside([cells[i * height : (i + 1) * height] for i in range(columns)], each)


def _entry(bed: BedView, alarm: AlarmView, width: int) -> Line:
    state = f" {_state(alarm)} {duration(alarm.age_s):>3}"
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
