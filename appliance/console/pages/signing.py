"""One decision on its way to a signature: what is typed, and what is sent."""

import hashlib

from pydantic import JsonValue

from appliance.api.messages import Decision, ProposalView, Sign, Signed
from appliance.console.link import Link
from appliance.console.pages.form import Field
from appliance.console.text import Line
from appliance.console.views.proposals import text_shown

LONGEST_NOTE = 1000


class Signing:
    """User and password are asked with the PIN and sent with it, so nobody waits halfway through."""

    def __init__(self, link: Link, proposal: ProposalView, decision: Decision) -> None:
        self.decision = decision
        self._link = link
        self._proposal = proposal
        self._reason = Field("Reason", LONGEST_NOTE)
        self._edits: dict[str, Field] = {}
        self._user = Field("User", 200, link.user.user if link.user else "")
        self._password = Field("Password", 1000, secret=True)
        self._pin = Field("PIN", 100, secret=True)
        self.revise(proposal)
        self._active = self.fields[0]

    @property
    def fields(self) -> list[Field]:
        notes = {"approve": [], "modify": list(self._edits.values()), "reject": [self._reason]}
        return [
            *notes[self.decision],
            *([self._user, self._password] if self._must_sign_in else []),
            self._pin,
        ]

    @property
    def active(self) -> Field:
        return self._active if self._active in self.fields else self._pin

    @property
    def _must_sign_in(self) -> bool:
        return self._link.user is None and self._link.demo is None

    def revise(self, proposal: ProposalView) -> None:
        """Take a new revision. What the signer typed over a field is kept; the PIN is not."""
        typed = self._changes()
        self._proposal = proposal
        fields = {}
        for name, value in proposal.editable.items():
            kept = self._edits.get(name)
            if kept is None or (name not in typed and kept.text != value):
                fresh = Field(name.replace("_", " ").capitalize(), LONGEST_NOTE, value, required=False)
                if kept is not None and kept is self._active:
                    self._active = fresh
                kept = fresh
            fields[name] = kept
        self._edits = fields
        self.forget_pin()

    def forget_pin(self) -> None:
        self._pin.clear()

    def move(self, step: int) -> None:
        fields = self.fields
        self._active = fields[(fields.index(self.active) + step) % len(fields)]

    def missing(self) -> str:
        """Go to the first thing still to be typed, and name it. Empty when there is none."""
        if self.decision == "modify" and not self._changes():
            self._active = self.fields[0]
            return "Nothing is changed yet. Edit a field, or press Esc and approve."
        for field in self.fields:
            if field.required and not (field.text if field.secret else field.text.strip()):
                self._active = field
                return f"{field.label} is needed."
        return ""

    def request(self) -> Sign:
        return Sign(
            proposal=self._proposal.id,
            revision=self._proposal.revision,
            text_sha256=hashlib.sha256(text_shown(self._proposal).encode()).hexdigest(),
            decision=self.decision,
            pin=self._pin.text,
            changes=self._changes() if self.decision == "modify" else {},
            reason=self._reason.text.strip(),
        )

    async def send(self, request: Sign) -> Signed:
        """Whatever happens, the secrets are forgotten and the notes are kept."""
        try:
            if self._must_sign_in:
                await self._link.sign_in(self._user.text.strip(), self._password.text)
            return await self._link.sign(request)
        finally:
            self._password.clear()
            self._pin.clear()
            self._active = self._password if self._must_sign_in else self._pin

    def draw(self, width: int, most_rows: int) -> list[Line]:
        fields, active = self.fields, self.active
        label_width = min(max(len(field.label) for field in fields), 20)
        each = max(most_rows - len(fields), 0) // max(len(self._edits), 1) + 1
        return [line for field in fields for line in field.draw(label_width, width, field is active, each)]

    def _changes(self) -> dict[str, JsonValue]:
        return {name: f.text for name, f in self._edits.items() if f.text != self._proposal.editable[name]}
