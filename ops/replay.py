"""A recorded case through the real core, on a throwaway state and the recording's own clock."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from appliance.alarms.lifecycle import AlarmEvent
from appliance.clock import ManualClock
from appliance.config.model import Config
from appliance.config.paths import StateDir
from appliance.daemon.core import Core
from appliance.daemon.occupant import Occupant
from appliance.gate.proposal import Proposal
from appliance.store.files import writer_lock
from appliance.twin.stay import Scored
from appliance.workers.link import WorkerLink
from drivers.clinical.errors import Refused
from drivers.clinical.reading import Reading, Report
from drivers.recordings.case import Case
from ops.predict_playback import grid_before

Event = dict[str, Any]

COMMIT_EVERY = 500
FORECAST_WITHIN_S = 60.0


async def replay(
    cases: Iterable[Case], config: Config, models: Path, emit: Callable[[Event], None], *, rules_only: bool
) -> None:
    """`config` has the one bed that every case is played into."""
    clock = ManualClock(time.time())
    async with _throwaway_core(config, models, clock, rules_only=rules_only) as core:
        player = _Player(core, clock, emit)
        for case in cases:
            await player.play(case)


@asynccontextmanager
async def _throwaway_core(
    config: Config, models: Path, clock: ManualClock, *, rules_only: bool
) -> AsyncIterator[Core]:
    with tempfile.TemporaryDirectory(prefix="vigil-replay-") as folder:
        state = StateDir(Path(folder))
        state.models.symlink_to(models)
        with writer_lock(state):
            core = Core(config, state, clock, rules_only=rules_only)
            core.routine_cycles = False  # They could only make quiet proposals, at seconds each.
            async with core.running():
                await _started(core.analysis)
                if core.analysis.state not in ("ready", "disabled"):
                    raise Refused(f"no forecasts can be made: {core.analysis.detail}; try --rules-only")
                await _started(core.language)
                yield core


async def _started(worker: WorkerLink) -> None:
    while worker.state == "starting":
        await asyncio.sleep(0.05)


class _Player:
    def __init__(self, core: Core, clock: ManualClock, emit: Callable[[Event], None]) -> None:
        self._core, self._clock, self._emit = core, clock, emit
        self._bed = core.config.beds[0].name
        self._phase: str | None = None
        self._events: list[tuple[float, Event]] = []
        core.monitoring.alarmed.add(self._alarm)
        for each in core.forecasters:
            each.scored.add(partial(self._forecast, each.schedule.model))
        core.gate.changed.add(self._proposal)

    async def play(self, case: Case) -> None:
        core, began, first = self._core, self._clock.elapsed, None
        self._phase = None
        for number, (t_s, readings) in enumerate(case.moments, 1):
            if first is None:
                first = grid_before(t_s)
                sender = f"{readings[0].source} "
                core.census.claim(core.config.beds[0], case.name or "replay", sender, began)
            self._clock.elapsed = began + t_s - first
            core.gate.expire()
            self._take(case, t_s, readings)
            await self._settle()
            self._tell(case, first)
            if number % COMMIT_EVERY == 0:
                await core.journal.committed_or_stalled()
        if first is not None and case.span is not None:  # Empty rows at the end are a silent feed.
            self._clock.elapsed = began + case.span[1] - first
            core.monitoring.tick()
            await self._settle()
            self._tell(case, first)
        if occupant := core.monitoring.occupants.get(self._bed):
            core.census.discharge(occupant.stay.id, "replay")
        self._events.clear()

    def _tell(self, case: Case, first: float) -> None:
        for at, event in sorted(self._events, key=lambda timed: timed[0]):
            seconds = round(first + at, 3)
            self._emit({"case": case.name, "t_s": int(seconds) if seconds % 1 == 0 else seconds, **event})
        self._events.clear()

    def _take(self, case: Case, t_s: float, readings: tuple[Reading, ...]) -> None:
        """A recording's `phase` column stands for the person who would have confirmed each change."""
        census, monitoring = self._core.census, self._core.monitoring
        source, patient = readings[0].source, case.name or "replay"
        phase = next((reading.value for reading in readings if reading.signal == "phase"), None)
        if phase is not None and phase != self._phase:
            self._phase = str(phase)
            monitoring.set_phase(monitoring.occupants[self._bed].stay.id, self._phase, "replay")
        if measured := tuple(reading for reading in readings if reading.signal != "phase"):
            census.take(
                Report(source=source, readings=measured, device_time=t_s, bed=self._bed, patient=patient)
            )

    async def _settle(self) -> None:
        """The recording's time stands still while the models work."""
        core = self._core
        await core.forecasts_settled(FORECAST_WITHIN_S)
        core.review()
        while core.language.state == "ready" and not core.thinking.idle.is_set():
            await asyncio.sleep(0.02)

    def _alarm(self, _: Occupant, event: AlarmEvent) -> None:
        cause = event.cause
        shown = {"rule": cause.rule, "state": event.state, "priority": cause.priority, "text": cause.text}
        self._events.append((event.at, {"kind": cause.kind, **shown}))

    def _forecast(self, model: str, _: Occupant, scored: Scored) -> None:
        event = {"kind": "forecast", "model": model} | {
            name: round(risk, 4) for name, risk in scored.risks.items()
        }
        about = {"intervals": scored.intervals, "drivers": scored.drivers, "abstained": scored.reason}
        self._events.append((scored.at, event | about | {"possible_artefact": scored.possible_artefact}))

    def _proposal(self, proposal: Proposal, change: str) -> None:
        if change in ("opened", "revised") and proposal.stay is not None:
            event = {"kind": "proposal", "id": proposal.id, "what": proposal.what, "why": proposal.why}
            # The model's view revises a proposal at the same moment. That is one event, not two.
            self._events = [timed for timed in self._events if timed[1].get("id") != proposal.id]
            at = self._core.monitoring.find(proposal.stay).stay.now
            self._events.append(
                (at, event | {"has_model_view": proposal.has_model_view, "text": proposal.text})
            )
