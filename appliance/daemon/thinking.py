"""The queue for the language model: one cycle at a time, with a patient of concern ahead of routine."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from appliance.agents.engine import Cycle, CycleFailed
from appliance.agents.replies import ModelView
from appliance.agents.role import AgentRole
from appliance.store.journal import Journal
from appliance.tools.situation import Situation
from appliance.workers.link import WorkerFailed, WorkerLink
from appliance.workers.messages import COMPLETE, FORGET, CompletionJob, ForgetJob
from models.language.messages import Completion, Prompt

log = logging.getLogger(__name__)

# For each call to the model. The paper's 2,000 ms assumes a data-centre GPU.
DEADLINE_MS = {"cuda": 2_000, "cpu": 60_000}


@dataclass(frozen=True)
class Question:
    """`answered` is given the model's name and view."""

    role: AgentRole
    situation: Situation
    answered: Callable[[tuple[str, ModelView]], None]

    @property
    def urgent(self) -> bool:
        return bool(self.situation.triggers)


class Thinking:
    def __init__(self, worker: WorkerLink, journal: Journal, deadline_ms: int | None) -> None:
        self.cycles = 0
        self.tokens = 0
        self.failure: str | None = None
        self.idle = asyncio.Event()
        self.idle.set()
        self._worker = worker
        self._journal = journal
        self._deadline_ms = deadline_ms
        self._waiting: dict[tuple[str, str], Question] = {}
        self._to_forget: set[str] = set()
        self._wanted = asyncio.Event()
        self._running: tuple[Question, asyncio.Task[None]] | None = None

    def busy_with(self, role: AgentRole, stay: str) -> bool:
        running = self._running[0] if self._running else None
        return (role.name, stay) in self._waiting or (
            running is not None and (running.role, running.situation.stay) == (role, stay)
        )

    def ask(self, question: Question) -> None:
        """It replaces any earlier question of that role about that stay."""
        if question.urgent and self._worker.state != "ready":
            self._fall_back(question, f"the language worker is {self._worker.state}")
        if self._worker.state == "disabled":
            return
        stay = question.situation.stay
        self._waiting[question.role.name, stay] = question
        if self._running and question.urgent:
            running, task = self._running
            if not running.urgent or (running.role, running.situation.stay) == (question.role, stay):
                task.cancel()
        self._wake()

    def forget(self, stay: str) -> None:
        """Drop all work on a stay, and whatever the model has cached of it."""
        self._waiting = {key: question for key, question in self._waiting.items() if key[1] != stay}
        if self._running and self._running[0].situation.stay == stay:
            self._running[1].cancel()
        if self._worker.state == "ready":
            self._to_forget.add(stay)
            self._wake()

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            await self._worker.ready.wait()
            if self._to_forget:
                with suppress(WorkerFailed):  # A worker that has died remembers nothing.
                    await self._worker.call(FORGET, ForgetJob(stay=self._to_forget.pop(), deadline_s=10))
            elif self._waiting:
                question = self._waiting.pop(
                    min(self._waiting, key=lambda key: not self._waiting[key].urgent)
                )
                task = asyncio.create_task(self._think(question))
                self._running = question, task
                try:
                    await asyncio.wait([task])
                finally:
                    task.cancel()
                    self._running = None
            else:
                self._wanted.clear()
                self.idle.set()

    def _wake(self) -> None:
        self.idle.clear()
        self._wanted.set()

    async def _think(self, question: Question) -> None:
        cycle_id, health, started = uuid.uuid4().hex, self._worker.health, time.monotonic()

        def record(kind: str, body: Mapping[str, object]) -> None:
            self._journal.record(kind, body, question.situation.stay, question.role.name, cycle_id)

        record("agent.started", {"model": health.model, "version": health.version, "urgent": question.urgent})
        try:
            view = await Cycle(question.role, question.situation, self._complete, record).run()
            self.cycles, self.failure = self.cycles + 1, None
            outcome = {
                "proposes": view.draft.proposes,
                "revisions": view.revisions,
                "converged": view.converged,
            }
            record("agent.finished", outcome | {"seconds": round(time.monotonic() - started, 2)})
            question.answered((health.model, view))
        except asyncio.CancelledError:
            record("agent.cancelled", {})
            raise
        except (CycleFailed, WorkerFailed) as error:
            self.failure = str(error)
            self._fall_back(question, self.failure, cycle_id)
        except Exception as error:
            log.exception("an agent's cycle failed")
            self.failure = f"the cycle failed with {type(error).__name__}"
            self._fall_back(question, self.failure, cycle_id)

    async def _complete(self, prompt: Prompt) -> Completion:
        seconds = (self._deadline_ms or DEADLINE_MS[self._worker.health.device]) / 1000
        try:
            async with asyncio.timeout(seconds):
                completion = await self._worker.call(
                    COMPLETE, CompletionJob(prompt=prompt, deadline_s=seconds)
                )
        except TimeoutError:
            raise CycleFailed("the model missed its deadline") from None
        self.tokens += completion.generated_tokens
        return completion

    def _fall_back(self, question: Question, reason: str, ref: str = "") -> None:
        self._journal.record(
            "agent.fallback", {"reason": reason}, question.situation.stay, question.role.name, ref
        )
