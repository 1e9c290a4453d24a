"""Safety rule 4: a signed action runs only after its record is on disk, and a crash does not lose it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from appliance.api.messages import Signed
from appliance.audit.log import AuditLog
from appliance.clock import Clock
from appliance.gate.proposal import Action, Proposal
from appliance.gate.statement import Statement
from appliance.store.journal import Journal
from appliance.store.keys import Unreadable

log = logging.getLogger(__name__)

RECORDED_AS = {"approve": "proposal.approved", "modify": "proposal.modified", "reject": "proposal.rejected"}
DONE, LAPSED = "action.done", "action.lapsed"
RETRY_S = 1.0

A = TypeVar("A", bound=Action)


class Registered(NamedTuple):
    type: type[Action]
    run: Callable[[Any, Statement], Awaitable[str]]


class Runner:
    def __init__(self, journal: Journal, clock: Clock) -> None:
        self.actions: dict[str, Registered] = {}
        self.stuck: dict[str, str] = {}
        self._journal = journal
        self._clock = clock
        self._tasks: set[asyncio.Task[Any]] = set()

    def register(self, action_type: type[A], run: Callable[[A, Statement], Awaitable[str]]) -> None:
        """`run` returns a sentence for the signer, once its effect is on disk.

        After a crash it may be called again for the same statement, which must change nothing more.
        """
        self.actions[action_type.kind] = Registered(action_type, run)

    def submit(self, proposal: Proposal, statement: Statement, signature: bytes) -> asyncio.Task[Signed]:
        body = {
            "statement": statement.model_dump(mode="json"),
            "signature": signature.hex(),
            "text": proposal.text,
            "deadline": proposal.deadline,
            "boot": proposal.boot,
        }
        kind, user = RECORDED_AS[statement.decision], statement.clinician.user
        recorded = self._journal.record_durably(kind, body, proposal.stay, user, proposal.id)

        async def finish() -> Signed:
            seq = await recorded
            if statement.decision == "reject":
                return Signed(audit_seq=seq, outcome="Rejected and recorded.")
            return Signed(audit_seq=seq, outcome=await self._run(statement, proposal.deadline))

        return self._keep(asyncio.create_task(finish()))

    def resume(self, audit: AuditLog) -> set[str]:
        """Finish what was recorded but not seen to be done. Returns every proposal ever decided."""
        ended = audit.refs(DONE) | audit.refs(LAPSED)
        decided = audit.refs(RECORDED_AS["reject"])
        for kind in (RECORDED_AS["approve"], RECORDED_AS["modify"]):
            signed = audit.refs(kind)
            decided |= signed
            for ref in signed - ended:
                with suppress(Unreadable):  # The stay has been erased.
                    for body in audit.bodies(kind, ref):
                        deadline = body["deadline"] if body["boot"] == self._clock.boot else float("-inf")
                        statement = Statement.model_validate(body["statement"])
                        self._keep(asyncio.create_task(self._run(statement, deadline)))
        return decided

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _keep(self, task: asyncio.Task[Any]) -> asyncio.Task[Any]:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _run(self, statement: Statement, deadline: float) -> str:
        action_type, run = self.actions[statement.kind]
        action = action_type.model_validate(statement.action)
        stay, ref = statement.subject.stay if statement.subject else None, statement.proposal
        while self._clock.now() < deadline:
            try:
                outcome = await run(action, statement)
            except OSError as error:
                if ref not in self.stuck:
                    log.error("%s could not run: %s", statement.kind, error)
                    self._journal.record("action.failed", {"cause": str(error)}, stay, ref=ref)
                self.stuck[ref] = error.strerror or "it failed"
                await asyncio.sleep(RETRY_S)
            else:
                self.stuck.pop(ref, None)
                self._journal.record_durably(DONE, {"outcome": outcome}, stay, ref=ref)
                return outcome
        self.stuck.pop(ref, None)
        outcome = "The signature expired before the action was seen to finish."
        self._journal.record_durably(LAPSED, {"outcome": outcome}, stay, ref=ref)
        return outcome
