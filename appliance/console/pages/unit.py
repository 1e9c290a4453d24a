"""The first page: every bed, the proposal queue, and as much of the selected bed as fits."""

from appliance.console.pages import acts
from appliance.console.pages.base import Desk, Key, Page, keep_in_view
from appliance.console.pages.bed import BedPage
from appliance.console.pages.proposal import ProposalPage
from appliance.console.text import Line, Span, beside, heading, padded
from appliance.console.views import alarms, bed_detail, proposals
from appliance.console.views.bed_table import BedTable

BEDS_AT_LEAST = 10
SIDE_BY_SIDE_FROM_WIDTH = 140


class UnitPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._first_bed = 0
        self._first_proposal = 0

    def keys(self) -> list[Key]:
        state = self.desk.state
        waiting = len(state.queue.rows) if state.live else 0
        return [
            Key("up", lambda: state.move(-1)),
            Key("down", lambda: state.move(1), "Bed", "↑↓"),
            Key("pageup", lambda: state.move(-BEDS_AT_LEAST)),
            Key("pagedown", lambda: state.move(BEDS_AT_LEAST)),
            Key("enter", self._open_bed, "Detail", "Enter"),
            acts.acknowledge_key(self.desk, state.selected),
            *acts.pressing_keys(self.desk, state.selected),
            Key("u", self._select_urgent, "Urgent"),
            Key("p", self._open_proposal, "Proposal" if waiting else ""),
            Key("tab", lambda: state.queue.move(1)),
            Key("shift+tab", lambda: state.queue.move(-1)),
            Key("q", self.desk.leave, "Quit"),
            *acts.patient_keys(self.desk, state.selected),
        ]

    def hint(self) -> str:
        if not self.desk.state.live:
            return "Waiting for the daemon."
        if self.desk.state.queue.rows:
            return "Press p to open the proposal."
        return "A proposal will come. Enter shows a bed."

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self._beds(width, min(max(BEDS_AT_LEAST, height // 2), max(height - 4, 1)))
        if not self.desk.state.live:
            return lines
        rest = height - len(lines)
        if width >= SIDE_BY_SIDE_FROM_WIDTH:
            half = (width - 2) // 2
            return [*lines, [], *beside([self._detail(half, rest - 1), self._queue(half, rest - 1)], half)]
        queue = self._queue(width, max(rest // 3, 5 if rest >= 7 else 3))
        return lines + queue + self._detail(width, rest - len(queue))

    def _beds(self, width: int, rows: int) -> list[Line]:
        state = self.desk.state
        beds = list(state.beds.values())
        if state.selected is None:
            waiting = "Start the daemon with `vigil serve`, or try `vigil demo`."
            return [[], [Span("No beds are configured." if state.live else waiting)]]
        top = self._first_bed = keep_in_view(self._first_bed, beds.index(state.selected), rows, len(beds))
        table = BedTable(beds, width, state.live)
        lines = [table.titles(), *(table.row(bed, bed is state.selected) for bed in beds[top : top + rows])]
        if len(beds) > rows:
            lines.append([Span(f" Beds {top + 1} to {top + rows} of {len(beds)}; ↑↓ for the rest", "accent")])
        return lines

    def _queue(self, width: int, height: int) -> list[Line]:
        queue = self.desk.state.queue
        rows, fitting = queue.rows, max((height - 1) // 2, 1)
        if queue.highlighted is None:
            return [heading("No proposals waiting", width)]
        index = rows.index(queue.highlighted)
        top = self._first_proposal = keep_in_view(self._first_proposal, index, fitting, len(rows))
        keys = "p opens, Tab next" if len(rows) > 1 else "p opens"
        lines = [heading(f"Proposal {index + 1} of {len(rows)}", width, keys)]
        for proposal in rows[top : top + fitting]:
            highlighted = proposal is queue.highlighted
            lines += proposals.summary(proposal, width, highlighted, highlighted and queue.lingering)
        return lines

    def _detail(self, width: int, height: int) -> list[Line]:
        bed = self.desk.state.selected
        if bed is None:
            return []
        lines = bed_detail.detail(bed, width)
        hidden = len(lines) + 1 - height
        aside = f"Enter for {hidden} more lines" if hidden > 0 else ""
        return padded([heading(bed_detail.title(bed), width, aside), *lines], height)

    def _open_bed(self) -> None:
        if bed := self.desk.state.selected:
            self.desk.open(BedPage(self.desk, bed.bed))

    def _open_proposal(self) -> None:
        state = self.desk.state
        if state.live and state.queue.highlighted:
            self.desk.open(ProposalPage(self.desk, state.queue.highlighted))
        elif state.live:
            self.desk.say("No proposal is waiting.", "plain")

    def _select_urgent(self) -> None:
        if found := alarms.by_urgency(self.desk.state.beds.values()):
            self.desk.state.select(found[0][0].bed)
