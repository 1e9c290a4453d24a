"""The core: its parts, and how they are joined. Live running, replay and tests all use this one."""

import asyncio
import logging
import math
import os
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from appliance.agents.role import load_roles
from appliance.alarms.lifecycle import AlarmEvent, AlarmList, Cause
from appliance.alarms.watch import technical
from appliance.clock import Clock
from appliance.config.model import Config, LanguageConfig
from appliance.config.paths import StateDir
from appliance.daemon.advising import Adviser
from appliance.daemon.care import CareDesk
from appliance.daemon.census import Census
from appliance.daemon.forecasting import DETER, THEATRE, Forecasting
from appliance.daemon.hospital import Hospital
from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.daemon.thinking import Thinking
from appliance.gate.gate import Gate
from appliance.gate.proposal import Proposal
from appliance.hooks import Hook
from appliance.identity.directory import Directory
from appliance.outbox.outbox import Outbox
from appliance.store.journal import Journal
from appliance.store.storage import Storage
from appliance.tools.observation import WriteObservation
from appliance.workers.link import WorkerLink
from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.transports.feed import Feed
from drivers.transports.settings import FeedSettings
from models.language.catalogue import find_model

log = logging.getLogger(__name__)

FEED_DOWN_AFTER_S = 10
SIMULATED_WAIT_S = 2.0
REVIEW_EVERY_S = 10
REVIEWS_AT_ONCE = 2


class _Later:
    """An awaitable that costs nothing if it is dropped."""

    def __init__(self, start: Callable[[], Awaitable[None]]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, None]:
        return self._start().__await__()


class Core:
    """Make it on the event loop, while holding the state directory's lock.

    `urgent` hears of what a console should show at once: a bed's name, or None for the unit.
    With `rules_only` there are no workers, forecasts or agents.
    """

    def __init__(self, config: Config, state: StateDir, clock: Clock, *, rules_only: bool = False) -> None:
        self.config, self.clock = config, clock
        self._root = state.root
        self._storage = Storage(state, clock.utc())
        self.simulated = self._storage.mark_simulated(clock.utc(), wanted=config.simulated)
        self.journal = Journal(self._storage, clock)
        self.urgent: Hook[[str | None]] = Hook()
        self.faults = AlarmList()
        self.feeds: list[tuple[Feed, FeedSettings]] = []
        self.alarms_raised = self.proposals_asked = 0
        self.routine_cycles = True
        self._feed_up_at: dict[str, float] = {}

        self.directory = Directory(state.keys, self.journal, clock)
        self.gate = Gate(self.journal, clock)
        self.gate.runner.register(WriteObservation, Outbox(state.outbox).write_observation)
        language = config.language_model
        self.analysis = WorkerLink("analysis", state.run, None if rules_only else lambda: [str(state.models)])
        self.language = WorkerLink(
            "language",
            state.run,
            partial(_language_arguments, language, state) if language.enabled and not rules_only else None,
        )
        self.monitoring = Monitoring(config, self.journal, clock, simulated=self.simulated)
        self.census = Census(config, self.monitoring, clock)
        self.hospital = Hospital(config, self.census, self.monitoring, self.journal, clock)
        self.care = CareDesk(config, self.monitoring, self.gate, self.journal, clock)
        self.forecasters = [
            Forecasting(schedule, config, self.monitoring, self.analysis, self.journal)
            for schedule in (DETER, THEATRE)
        ]
        self.forecasting = self.forecasters[0]
        self.thinking = Thinking(self.language, self.journal, language.deadline_ms)
        self._advisers = [
            Adviser(role, config, self.gate, self.thinking, self.journal, clock)
            for role in ([] if rules_only else load_roles())
        ]

        self._to_review: dict[Occupant, None] = {}
        self._advise: Hook[[Occupant]] = Hook()
        for adviser in self._advisers:
            self._advise.add(adviser.review)
        self.monitoring.alarmed.add(self._alarmed)
        self.monitoring.advanced.add(self._advanced)
        self.monitoring.changed.add(self._review)
        self.forecasting.scored.add(lambda occupant, _: self._routine(occupant))
        self.census.vacated.add(self.urgent)
        self.gate.changed.add(self._proposal_changed)
        self.analysis.changed.add(self._worker_changed)
        self.language.changed.add(self._worker_changed)

    @asynccontextmanager
    async def running(self, *, resume: bool = True) -> AsyncIterator[None]:
        """Without `resume`, stored stays and proposals are left as they are, for the next daemon."""
        if resume:
            try:
                self._resume()
            except sqlite3.Error as error:
                raise Refused(
                    f"{self._root}: a database is damaged ({error}); restore it, or name a new --state"
                ) from None
        self.journal.start()
        jobs = (
            self.analysis.supervise,
            self.language.supervise,
            self.thinking.run,
            *(each.run for each in self.forecasters),
        )
        tasks = [asyncio.create_task(_persist(job)) for job in jobs]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.gate.runner.close()
            self.monitoring.save(everything=True)
            if resume:
                self.journal.record("core.stopped", {})
            await self.journal.close()

    def now(self) -> float:
        return self.clock.utc()

    def deliver(self, report: Report) -> Awaitable[None]:
        """What a feed calls: see `Sink`."""
        asked = self._forecasts_asked()
        self.census.take(report)
        forecast_due = self.config.simulated and self._forecasts_asked() != asked
        return _Later(partial(self._may_acknowledge, forecast_due=forecast_due))

    def notify(self, notice: Notice) -> Awaitable[None]:
        """It is acted on at once, since a result may alarm. Taking the same notice again changes nothing."""
        self.hospital.take(notice)
        return _Later(self.stored)

    async def stored(self) -> None:
        if not await self.journal.committed_or_stalled():
            raise Refused("storage has stalled; send it again")

    def tick(self) -> None:
        """What time alone brings about. The rules go first."""
        self.monitoring.tick()
        self.review(REVIEWS_AT_ONCE)
        self.gate.expire()
        for event in self.faults.update(self._present_faults(), self.clock.now()):
            self.journal.record(f"fault.{event.state}", {"rule": event.cause.rule, "text": event.cause.text})
            self.urgent(None)
        self.monitoring.save()

    async def _may_acknowledge(self, *, forecast_due: bool) -> None:
        await self.journal.committed_or_stalled()
        if forecast_due:
            await self.forecasts_settled(SIMULATED_WAIT_S)

    async def forecasts_settled(self, within_s: float) -> None:
        for each in self.forecasters:
            await each.settled(within_s)

    def _forecasts_asked(self) -> int:
        return sum(each.asked for each in self.forecasters)

    def _resume(self) -> None:
        started = {"version": version("vigil"), "configuration": self.config.model_dump(mode="json")}
        self.journal.record("core.started", started)
        self._storage.keep_readings_s = self.config.storage.keep_readings_days * 86_400
        for adviser in self._advisers:
            adviser.resume(self._storage.state)
        self.monitoring.resume(self._storage)
        occupants = list(self.monitoring.occupants.values())
        self.gate.resume(self._storage, [occupant.stay.id for occupant in occupants])
        for occupant in occupants:
            self._review(occupant)

    def _alarmed(self, occupant: Occupant, event: AlarmEvent) -> None:
        self.alarms_raised += event.state == "raised" and event.cause.kind != "monitor"
        self.urgent(occupant.stay.bed)
        if event.cause.rule == "identity_conflict":
            self._review(occupant)
        elif event.cause.kind == "alarm":
            occupant.review_at = 0.0

    def _advanced(self, occupant: Occupant) -> None:
        """Advice follows an alarm as it develops, and each look waits until the alarm has gone out."""
        if occupant.stay.now >= occupant.review_at and self._advisers:
            alarming = any(cause.kind == "alarm" for cause in occupant.watch.alarms.causes())
            occupant.review_at = occupant.stay.now + REVIEW_EVERY_S if alarming else math.inf
            self._to_review[occupant] = None

    def review(self, most: int | None = None) -> None:
        """The rule agent's turn for the stays that have waited longest."""
        for occupant in list(self._to_review)[:most]:
            del self._to_review[occupant]
            self._advise(occupant)

    def _review(self, occupant: Occupant) -> None:
        self.urgent(occupant.stay.bed)
        if occupant.closed or occupant.stay.disputed:
            self.gate.withdraw(
                occupant.stay.id, "the stay has ended" if occupant.closed else "identity is in doubt"
            )
            self.thinking.forget(occupant.stay.id)
        elif any(proposal.subject != occupant.subject for proposal in self.gate.of(occupant.stay.id)):
            self.gate.withdraw(occupant.stay.id, "the patient's details have changed")
        self._advise(occupant)

    def _routine(self, occupant: Occupant) -> None:
        if self.routine_cycles:
            for adviser in self._advisers:
                adviser.routine(occupant)

    def _proposal_changed(self, proposal: Proposal, change: str) -> None:
        self.proposals_asked += change == "opened" and not proposal.quiet
        self.urgent(proposal.subject.bed if proposal.subject else None)

    def _worker_changed(self, worker: WorkerLink) -> None:
        body = {"name": worker.name, "detail": worker.detail, "version": worker.health.version}
        self.journal.record(f"worker.{worker.state}", body)
        self.urgent(None)
        if worker is self.language and worker.state == "ready":
            for occupant in self.monitoring.occupants.values():
                self._routine(occupant)

    def _present_faults(self) -> dict[str, Cause]:
        details = {
            "storage_fault": self.journal.trouble(),
            "outbox_fault": next(iter(self.gate.runner.stuck.values()), None),
            "analysis_down": self.analysis.detail
            or next((each.failure for each in self.forecasters if each.failure), None),
            "language_down": self.language.detail or self.thinking.failure,
        }
        present = {rule: technical(self.config, rule, detail) for rule, detail in details.items() if detail}
        now = self.clock.now()
        for feed, settings in self.feeds:
            if feed.health.connected or settings.listen:  # A listener with no caller may be an empty bed.
                self._feed_up_at[feed.name] = now
            elif now - self._feed_up_at.setdefault(feed.name, now) > FEED_DOWN_AFTER_S:
                present[f"feed_down:{feed.name}"] = technical(self.config, "feed_down", feed.name)
        return present


def _language_arguments(config: LanguageConfig, state: StateDir) -> list[str]:
    threads = config.threads or max(1, len(os.sched_getaffinity(0)) - 1)  # One core is left for alarms.
    return [str(find_model(config.model, state.models)), str(threads)]


async def _persist(job: Callable[[], Awaitable[None]]) -> None:
    """A background job that breaks is logged and started again, not lost in silence."""
    while True:
        try:
            return await job()
        except Exception:
            log.exception("a background job failed")
            await asyncio.sleep(1)
