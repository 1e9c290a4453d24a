"""One row for each bed. Columns depend on the terminal and the beds' names, never on the values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from appliance.api.messages import BedView
from appliance.console.text import Line, Span, fit, fit_ends
from appliance.console.views import alarms, values

ROOMY_FROM_WIDTH = 120
# The columns from here on give way to the notice that a bed's alarms are off.
NOTICE_FROM_COLUMN = 4


@dataclass(frozen=True)
class Column:
    title: str
    unit: str
    width: int
    value: Callable[[BedView], str]
    align: str = ">"


COLUMNS = (
    Column("HR", "/min", 4, values.heart_rate),
    Column("BP(mean)", "mmHg", 16, values.pressure, "<"),
    Column("SpO2", "%", 4, lambda bed: values.vital(bed, "spo2")),
    Column("RR", "/min", 3, lambda bed: values.vital(bed, "rr")),
    Column("Temp", "°C", 4, lambda bed: values.vital(bed, "temp", 1)),
    Column("NEWS2", "", 5, lambda bed: values.news2(bed.news2)),
    Column("Risk ", "6 h", 5, lambda bed: values.headline_risk(bed.risk)),
)


class BedTable:
    def __init__(self, beds: Sequence[BedView], width: int, live: bool) -> None:
        self._live = live
        self._roomy = width >= ROOMY_FROM_WIDTH
        self._gap = "  " if self._roomy else " "
        self._titles = [f"{c.title.strip()} {c.unit}".strip() if self._roomy else c.title for c in COLUMNS]
        self._widths = [max(c.width, len(title)) for c, title in zip(COLUMNS, self._titles, strict=True)]
        self._proposals = "Proposals" if self._roomy else "P"
        fixed = 1 + sum(self._widths) + len("Alrm") + len(self._proposals) + len(self._gap) * 11
        names = max(width - fixed, 15)
        self._bed = min(max([3, *(cell_len(bed.bed) for bed in beds)]), names // 3 + 2, 20)
        self._phase = min((names - self._bed) * 9 // 20, 18)
        self._patient = min(names - self._bed - self._phase, 18)

    def titles(self) -> Line:
        cells = [*self._names("Bed", "Patient", "Phase"), *self._values(self._titles), "Alrm"]
        return [Span(" " + self._gap.join([*cells, self._proposals]), "dim")]

    def row(self, bed: BedView, selected: bool = False) -> Line:
        names = self._gap.join(self._names(bed.bed, self._patient_of(bed), self._phase_of(bed)))
        vacant = self._live and bed.stay is None
        shown = self._values(["" if vacant else column.value(bed) for column in COLUMNS])
        notice = ""
        if off := alarms.switched_off(bed):
            notice = off.center(len(self._gap.join(shown[NOTICE_FROM_COLUMN:])))
            shown[NOTICE_FROM_COLUMN:] = [""]
        asking = bed.rival_patients or bed.ask_same_patient or bed.suggested_phase
        tone = "dim" if vacant else "accent" if asking else "plain"
        waiting = sum(not proposal.quiet for proposal in bed.proposals)
        count = "" if not waiting else str(waiting) if waiting < 10 or self._roomy else "+"
        line = [
            Span(">" + names, "selected") if selected else Span(" " + names, tone),
            Span(self._gap + self._gap.join(shown), "strong"),
            Span(notice, "warning"),
            Span(self._gap),
            alarms.mark(bed),
            Span(self._gap + count.ljust(len(self._proposals)), "accent"),
        ]
        if self._roomy and bed.alarms:
            worst = min(bed.alarms, key=alarms.severity)
            line.append(Span(f" {worst.text}", f"{worst.priority}-acknowledged"))
        return line

    def _patient_of(self, bed: BedView) -> str:
        if not self._live:
            return values.UNKNOWN
        if bed.rival_patients:
            return "WHO? i"
        if bed.ask_same_patient:
            return "SAME? i"
        return "empty" if bed.stay is None else bed.patient or "no id"

    def _phase_of(self, bed: BedView) -> str:
        """Always the phase in force. A suggestion only adds a question mark."""
        phase = bed.phase or ""
        return f"{fit(phase, self._phase - 1).rstrip()}?" if bed.suggested_phase else phase

    def _names(self, bed: str, patient: str, phase: str) -> list[str]:
        return [fit_ends(bed, self._bed), fit_ends(patient, self._patient), fit(phase, self._phase)]

    def _values(self, texts: list[str]) -> list[str]:
        return [f"{t:{c.align}{w}}" for t, c, w in zip(texts, COLUMNS, self._widths, strict=True)]
