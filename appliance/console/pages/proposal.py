"""One proposal in full, under its bed's vitals, and the way to sign it."""

from collections.abc import Callable
from functools import partial

from appliance.api.client import CallFailed
from appliance.api.messages import Decision, ProposalView, Sign
from appliance.console.pages import acts
from appliance.console.pages.base import Desk, Key, Page, Scroller
from appliance.console.pages.signing import Signing
from appliance.console.text import Line, Span, heading, wrap
from appliance.console.views import proposals, values

CHANGED = "This proposal CHANGED while open, to revision {}. Read it again before signing."
CLOSED = "This proposal is no longer open: signed, withdrawn or expired. Press Esc."
OFFLINE = "This proposal cannot be shown or signed until the daemon is back."


class ProposalPage(Page):
    """It never closes by itself while someone may be typing, or their next keys would be commands."""

    def __init__(self, desk: Desk, proposal: ProposalView) -> None:
        super().__init__(desk)
        self._proposal = proposal
        self._scroller = Scroller()
        self._signing: Signing | None = None
        self._obstacle = ""
        self._changed = False
        self._sending = False
        self.follow()

    def follow(self) -> None:
        state, shown = self.desk.state, self._proposal
        now = next((proposal for proposal in state.proposals() if proposal.id == shown.id), None)
        self._obstacle = "" if now else CLOSED if state.live else OFFLINE
        if now is None:
            if self._signing:
                self._signing.forget_pin()
            return
        self._proposal = now
        if (now.revision, now.text) != (shown.revision, shown.text):
            self._changed = True
            if self._signing:
                self._signing.revise(now)
                self.desk.say("The text has changed, so type the PIN afresh.")

    def keys(self) -> list[Key]:
        if self._sending:
            return [self.back()]
        if self._obstacle:
            return [self.back()] + ([] if self._signing else self._acknowledge())
        if self._signing:
            return self._form_keys(self._signing) + self._scroller.keys()
        return [
            Key("y", lambda: self._decide("approve"), "Approve"),
            Key("m", lambda: self._decide("modify"), "Modify" if self._proposal.editable else ""),
            Key("r", lambda: self._decide("reject"), "Reject"),
            self.back(),
            *self._acknowledge(),
            *self._scroller.keys(),
        ]

    def typing(self) -> Callable[[str], None] | None:
        return self._type if self._signing else None

    def hint(self) -> str:
        if self._obstacle or self._sending:
            return super().hint()
        if self._signing is None:
            return "Read it, then press y to approve."
        return f"Fill in {self._signing.active.label}, then press Enter."

    def draw(self, width: int, height: int) -> list[Line]:
        proposal = self._proposal
        top = self.vitals(proposal.bed, width)
        title = f"Proposal for {', '.join(filter(None, (proposal.bed, proposal.patient))) or 'the unit'}"
        if self._obstacle and not self._sending:
            return [*top, heading(title, width), *wrap(self._obstacle, width, "warning")]
        expiry = f"revision {proposal.revision}, expires in {values.duration(proposal.expires_in_s)}"
        top.append(heading(title, width, expiry))
        if self._changed:
            top += wrap(CHANGED.format(proposal.revision), width, "warning")
        text, prompt = proposals.in_full(proposal, width), self._prompt(width, height // 3)
        return top + self._scroller.window(text, min(len(text), height - len(top) - len(prompt))) + prompt

    def _prompt(self, width: int, most_rows: int) -> list[Line]:
        if self._signing is None:
            roles = self._proposal.roles
            return [heading(f"May be signed by: {', '.join(roles)}" if roles else "Not signed", width)]
        user = self.desk.link.user
        title = self._signing.decision.capitalize() + (f" as {user.name} ({user.role})" if user else "")
        if self._sending:
            return [heading(title, width), [Span(" Signing…", "strong")]]
        return [heading(title, width), *self._signing.draw(width, most_rows)]

    def _acknowledge(self) -> list[Key]:
        bed = self.desk.state.beds.get(self._proposal.bed or "")
        return [acts.acknowledge_key(self.desk, bed)] if bed else []

    def _form_keys(self, signing: Signing) -> list[Key]:
        last = signing.active is signing.fields[-1]
        enter = partial(self._submit, signing) if last else partial(signing.move, 1)
        return [
            Key("enter", enter, "Sign" if last else "Next", "Enter"),
            Key("escape", self._cancel, "Cancel", "Esc"),
            Key("tab", lambda: signing.move(1), "Field" if len(signing.fields) > 1 else "", "Tab"),
            Key("shift+tab", lambda: signing.move(-1)),
            *signing.active.keys(),
        ]

    def _decide(self, decision: Decision) -> None:
        if decision == "modify" and not self._proposal.editable:
            self.desk.say("This proposal has nothing that can be modified.", "plain")
        else:
            self._signing = Signing(self.desk.link, self._proposal, decision)

    def _cancel(self) -> None:
        self._signing = None

    def _type(self, text: str) -> None:
        if self._signing and not self._sending and not self._obstacle:
            self._signing.active.insert(text)

    def _submit(self, signing: Signing) -> None:
        if missing := signing.missing():
            self.desk.say(missing)
        else:
            self._sending = True
            self.desk.attempt(self._send(signing, signing.request()))

    async def _send(self, signing: Signing, request: Sign) -> None:
        try:
            signed = await signing.send(request)
        except CallFailed as error:
            lapsed = error.code == "sign_in"
            self.desk.say(
                f"Not signed: {'your sign-in has lapsed. Type your password.' if lapsed else error}"
            )
        else:
            self.desk.state.queue.drop(request.proposal)
            self.desk.dismiss(self)
            self.desk.say(f"{signed.outcome} (audit record {signed.audit_seq})", "success")
        finally:
            self._sending = False
