"""One bed in full, with its proposals, quiet ones included."""

from appliance.api.messages import ProposalView
from appliance.console.pages import acts
from appliance.console.pages.base import Desk, Key, Page, Scroller
from appliance.console.pages.proposal import ProposalPage
from appliance.console.text import Line, heading
from appliance.console.views import bed_detail


class BedPage(Page):
    def __init__(self, desk: Desk, bed: str) -> None:
        super().__init__(desk)
        self._name = bed
        self._scroller = Scroller()
        self._chosen: ProposalView | None = None
        self._reveal_chosen = False
        self.follow()

    def follow(self) -> None:
        """The highlight never moves by itself from one proposal to another."""
        self._chosen = self._chosen or next(iter(self._proposals()), None)

    def keys(self) -> list[Key]:
        bed = self.desk.state.beds.get(self._name)
        return [
            self.back(),
            acts.acknowledge_key(self.desk, bed),
            *acts.pressing_keys(self.desk, bed),
            Key("p", self._open, "Proposal" if self._proposals() else ""),
            Key("tab", self._next, "Next" if len(self._proposals()) > 1 else "", "Tab"),
            *acts.patient_keys(self.desk, bed),
            *self._scroller.keys(),
        ]

    def draw(self, width: int, height: int) -> list[Line]:
        bed = self.desk.state.beds.get(self._name)
        top = self.vitals(self._name, width)
        if bed is None or not self.desk.state.live:
            return top
        top.append(heading(bed_detail.title(bed), width))
        lines = bed_detail.detail(bed, width, self._chosen.id if self._chosen else None)
        if self._reveal_chosen:
            highlighted = (i for i, line in enumerate(lines) if line and line[0].tone == "selected")
            self._scroller.top, self._reveal_chosen = next(highlighted, 0), False
        return top + self._scroller.window(lines, height - len(top))

    def _proposals(self) -> list[ProposalView]:
        bed = self.desk.state.beds.get(self._name)
        return bed.proposals if bed else []

    def _index(self) -> int | None:
        return next(
            (i for i, p in enumerate(self._proposals()) if self._chosen and p.id == self._chosen.id), None
        )

    def _next(self) -> None:
        if proposals := self._proposals():
            index = self._index()
            self._chosen = proposals[0 if index is None else (index + 1) % len(proposals)]
            self._reveal_chosen = True

    def _open(self) -> None:
        if (index := self._index()) is not None:
            self.desk.open(ProposalPage(self.desk, self._proposals()[index]))
        elif self._proposals():
            self.desk.say("That proposal is no longer open. Tab chooses another.")
        elif self.desk.state.live:
            self.desk.say("This patient has no proposal.", "plain")
