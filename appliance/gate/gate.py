"""The one gate: open proposals, at most one for each stay and topic, and their signing."""

import asyncio
import uuid
from collections.abc import Collection
from contextlib import suppress

from appliance.api.messages import Sign, Signed
from appliance.audit.record import utc_text
from appliance.clock import Clock
from appliance.gate.proposal import Offer, Proposal, compose
from appliance.gate.runner import Runner
from appliance.gate.statement import authorise
from appliance.hooks import Hook
from appliance.identity.clinician import UnlockedKey
from appliance.store.journal import Journal
from appliance.store.keys import Unreadable
from appliance.store.state import Document
from appliance.store.storage import Storage
from drivers.clinical.errors import Refused

DOCUMENT = "proposal"
SLOW_DISK_S = 2.0
ANSWER_WITHIN_S = 5.0


class Gate:
    """`changed` hears each proposal with "opened", "revised", "signed", "withdrawn" or "expired"."""

    def __init__(self, journal: Journal, clock: Clock) -> None:
        self.runner = Runner(journal, clock)
        self.changed: Hook[[Proposal, str]] = Hook()
        self._journal = journal
        self._clock = clock
        self._open: dict[tuple[str | None, str], Proposal] = {}

    def resume(self, storage: Storage, stays: Collection[str]) -> None:
        decided = self.runner.resume(storage.audit)
        for name in storage.state.ids(DOCUMENT):
            with suppress(Unreadable):
                proposal = Proposal.model_validate(storage.state.document(DOCUMENT, name))
                self._open[proposal.stay, proposal.topic] = proposal
                if proposal.id in decided:
                    self._remove(proposal, "signed")
                elif proposal.boot != self._clock.boot:
                    self._end(proposal, "expired", "the machine restarted")
                elif proposal.stay is not None and proposal.stay not in stays:
                    self._end(proposal, "withdrawn", "the stay has ended")

    def find(self, stay: str | None, topic: str) -> Proposal | None:
        return self._open.get((stay, topic))

    def of(self, stay: str | None) -> list[Proposal]:
        return [proposal for proposal in self._open.values() if proposal.stay == stay]

    def put(self, offer: Offer, actor: str) -> Proposal:
        """Open a proposal, or revise the one that is open on this topic."""
        if offer.action.kind not in self.runner.actions:
            raise ValueError(f"nothing is registered to run {offer.action.kind}")
        earlier = self.find(offer.subject.stay if offer.subject else None, offer.topic)
        expires = utc_text(self._clock.utc() + offer.lasts_s)[:19] + "Z"
        proposal = Proposal(
            id=earlier.id if earlier else str(uuid.uuid4()),
            revision=earlier.revision + 1 if earlier else 1,
            subject=offer.subject,
            topic=offer.topic,
            kind=offer.action.kind,
            action=offer.action.model_dump(mode="json"),
            what=offer.what,
            why=offer.why,
            text=compose(offer, expires),
            expires=expires,
            deadline=self._clock.now() + offer.lasts_s,
            boot=self._clock.boot,
            quiet=offer.quiet,
            has_model_view=offer.has_model_view,
        )
        change = "revised" if earlier else "opened"
        self._open[proposal.stay, proposal.topic] = proposal
        self._journal.record(f"proposal.{change}", proposal.model_dump(), proposal.stay, actor, proposal.id)
        self._journal.save(Document(DOCUMENT, proposal.id, proposal.stay, proposal.model_dump_json()))
        self.changed(proposal, change)
        return proposal

    def withdraw(self, stay: str | None, reason: str, topic: str | None = None) -> None:
        for proposal in self.of(stay):
            if topic in (None, proposal.topic):
                self._end(proposal, "withdrawn", reason)

    def expire(self) -> None:
        for proposal in list(self._open.values()):
            if self._clock.now() >= proposal.deadline:
                self._end(proposal, "expired", "nobody answered")

    async def sign(self, request: Sign, key: UnlockedKey) -> Signed:
        """Nothing here yields before the proposal has left the list, so it can be signed only once."""
        proposal = next((p for p in self._open.values() if p.id == request.proposal), None)
        if proposal is None:
            raise Refused("the proposal is no longer open: it was signed, withdrawn or has expired")
        action_type = self.runner.actions[proposal.kind].type
        utc = utc_text(self._clock.utc())
        statement = authorise(proposal, action_type, request, key.clinician, self._clock.now(), utc)
        if trouble := self._journal.trouble(SLOW_DISK_S):
            raise Refused(f"nothing can be signed while the audit cannot be written: {trouble}")
        finishing = self.runner.submit(proposal, statement, key.sign(statement.to_sign()))
        self._remove(proposal, "signed")
        try:
            return await asyncio.wait_for(asyncio.shield(finishing), ANSWER_WITHIN_S)
        except TimeoutError:
            raise Refused(
                "signed but NOT done: storage is failing. It will be done if that mends before it expires"
            ) from None

    def _end(self, proposal: Proposal, change: str, reason: str) -> None:
        self._journal.record(f"proposal.{change}", {"reason": reason}, proposal.stay, ref=proposal.id)
        self._remove(proposal, change)

    def _remove(self, proposal: Proposal, change: str) -> None:
        del self._open[proposal.stay, proposal.topic]
        self._journal.save(Document(DOCUMENT, proposal.id, proposal.stay, None))
        self.changed(proposal, change)
