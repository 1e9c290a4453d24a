"""Everything known about one bed, the most pressing first."""

from collections.abc import Iterator

from appliance.api.messages import BedView, SignalView
from appliance.console.text import Line, Span, beside, fit, heading, width_of, wrap
from appliance.console.views import alarms, limits, proposals, record, risks, values

PRESSURES = ("art_sys", "art_dia", "art_mean", "nibp_sys", "nibp_dia", "nibp_mean")
FIRST_SIGNALS = ("hr", "pulse", *PRESSURES, "spo2", "rr", "temp")


def title(bed: BedView) -> str:
    if bed.stay is None:
        return bed.bed
    parts = (bed.bed, bed.patient or "not identified", bed.phase, "SIMULATED" if bed.simulated else None)
    return ", ".join(filter(None, parts))


def detail(bed: BedView, width: int, chosen: str | None = None) -> list[Line]:
    """`chosen` is the id of the proposal to highlight."""
    lines = [line for text in _prompts(bed) for line in wrap(text, width, "warning")]
    for alarm in sorted(bed.alarms, key=alarms.urgency):
        lines += alarms.in_full(alarm, width)
    if bed.stay is None:
        return [*lines, [Span("This bed is empty.", "dim")]]
    if bed.patient is None and not (bed.rival_patients or bed.ask_same_patient):
        lines += wrap("Not identified. Press i to type the hospital's id.", width, "accent")
    lines += record.banner(bed.record, width) + _news2(bed, width) + risks.forecasts(bed, width)
    lines += [heading("Signals", width), *_signals(bed, width)]
    if bed.proposals:
        lines.append(heading("Proposals for this patient", width))
    for proposal in bed.proposals:
        lines += proposals.summary(proposal, width, proposal.id == chosen)
    if bed.limits:
        lines += [heading("Alarm limits", width, "l changes"), *limits.table(bed.limits, width)]
    return [*lines, heading("From the hospital's record", width), *record.details(bed.record, width)]


def _prompts(bed: BedView) -> Iterator[str]:
    if bed.comfort_care:
        yield "COMFORT CARE: this patient's alarms are off. Press r to re-arm."
    elif bed.suspended_s is not None:
        yield f"Alarms are SUSPENDED for another {values.countdown(bed.suspended_s)}. Press r to re-arm."
    if bed.suggested_phase:
        yield f"Change the phase from {bed.phase} to {bed.suggested_phase.upper()}? Press f to confirm."
    if bed.rival_patients:
        ids = " or ".join(filter(None, [bed.patient, *bed.rival_patients]))
        yield f"Identity conflict: {ids}? Advice has stopped. Press i to answer."
    elif bed.ask_same_patient:
        yield "Is this still the same patient? Advice is waiting. Press i to answer."


def _news2(bed: BedView, width: int) -> list[Line]:
    missing = f", missing: {', '.join(bed.news2.missing)}" if bed.news2 and bed.news2.missing else ""
    return wrap(f"NEWS2 {values.news2(bed.news2)}{missing}", width)


def _signals(bed: BedView, width: int) -> list[Line]:
    names = [name for name in FIRST_SIGNALS if name in bed.signals]
    names += sorted(bed.signals.keys() - names)
    cells = [_signal(bed.signals[name]) for name in names]
    if not cells:
        return [[Span("No readings yet.", "dim")]]
    columns = max(1, (width + 2) // (max(map(width_of, cells)) + 2))
    rows = -(-len(cells) // columns)
    return beside([cells[i : i + rows] for i in range(0, len(cells), rows)], (width + 2) // columns - 2)


def _signal(signal: SignalView) -> Line:
    unit = signal.validity if signal.value is None else signal.unit
    value = f"{values.number(signal.value):>5} "
    room = max(38 - len(value) - max(len(unit), 6) - 4, 12)
    return [
        Span(fit(signal.label, room)),
        Span(value, "strong"),
        Span(f"{unit:<6}"),
        Span(f" {values.duration(signal.age_s):>3}", "dim"),
    ]
