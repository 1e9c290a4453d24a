"""What the console knows of the unit, and the order of the proposal queue."""

from appliance.api.messages import BedView, Change, ProposalView, UnitView

LINGER_S = 2.0


class Queue:
    """Proposals in the order in which they were first seen.

    A highlighted proposal that closes keeps its row for a moment, so that a key already on its way
    down meets that proposal and not its neighbour.
    """

    def __init__(self) -> None:
        self._rows: dict[str, ProposalView] = {}
        self._highlight = ""
        self._closed_at: float | None = None

    @property
    def rows(self) -> list[ProposalView]:
        return list(self._rows.values())

    @property
    def highlighted(self) -> ProposalView | None:
        return self._rows.get(self._highlight)

    @property
    def lingering(self) -> bool:
        return self._closed_at is not None

    def update(self, proposals: list[ProposalView], now: float) -> None:
        waiting = {proposal.id: proposal for proposal in proposals if not proposal.quiet}
        if self._highlight in waiting or self.highlighted is None:
            self._closed_at = None
        elif self._closed_at is None:
            self._closed_at = now
        self._rows = {k: p for k, p in self._rows.items() if k in waiting or k == self._highlight} | waiting
        if self.highlighted is None or (self._closed_at is not None and now - self._closed_at >= LINGER_S):
            self.drop(self._highlight)

    def drop(self, proposal_id: str) -> None:
        self._rows.pop(proposal_id, None)
        if self.highlighted is None:
            self._highlight, self._closed_at = next(iter(self._rows), ""), None

    def move(self, step: int) -> None:
        if self.highlighted is not None:
            ids, left, closed = list(self._rows), self._highlight, self.lingering
            self._highlight, self._closed_at = ids[(ids.index(left) + step) % len(ids)], None
            if closed:
                self.drop(left)


class State:
    """While `unit` is None nothing is known, `problem` says why, and the beds hold only their names."""

    def __init__(self) -> None:
        self.unit: UnitView | None = None
        self.problem = "connecting to the daemon"
        self.simulated = False
        self.beds: dict[str, BedView] = {}
        self.queue = Queue()
        self._selected = ""

    @property
    def live(self) -> bool:
        return self.unit is not None

    @property
    def selected(self) -> BedView | None:
        return self.beds.get(self._selected)

    def apply(self, change: Change, now: float) -> None:
        if change.number == 0:
            self.beds = {}
        self.unit = change.unit
        self.beds |= {bed.bed: bed for bed in change.beds}
        for news in change.alarms:
            if (bed := self.beds.get(news.bed)) and bed.stay == news.stay:
                self.beds[news.bed] = bed.model_copy(update={"alarms": news.alarms})
        self.simulated = change.unit.simulated or any(bed.simulated for bed in self.beds.values())
        if self.selected is None:
            self._selected = next(iter(self.beds), "")
        self.queue.update(self.proposals(), now)

    def blank(self, problem: str) -> None:
        self.unit, self.problem = None, problem
        self.beds = {name: BedView(bed=name, setting=bed.setting) for name, bed in self.beds.items()}

    def proposals(self) -> list[ProposalView]:
        of_beds = [proposal for bed in self.beds.values() for proposal in bed.proposals]
        return of_beds + (self.unit.proposals if self.unit else [])

    def add_proposal(self, proposal: ProposalView) -> None:
        """One that a call returned, which may be ahead of the change that lists it."""
        if self.live and (bed := self.beds.get(proposal.bed or "")):
            listed = {each.id: each for each in [*bed.proposals, proposal]}
            self.beds[bed.bed] = bed.model_copy(update={"proposals": list(listed.values())})

    def sounding(self) -> set[tuple[str | None, str, str]]:
        """The stay, id and priority of each alarm that asks for attention."""
        lists = [(bed.stay, bed.alarms) for bed in self.beds.values()]
        return {
            (stay, alarm.id, alarm.priority)
            for stay, alarms in [*lists, (None, self.unit.faults if self.unit else [])]
            for alarm in alarms
            if alarm.sounds and alarm.kind != "monitor"
        }

    def select(self, bed: str) -> None:
        self._selected = bed

    def move(self, step: int) -> None:
        if names := list(self.beds):
            self._selected = names[max(0, min(names.index(self._selected) + step, len(names) - 1))]
