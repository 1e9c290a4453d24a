"""Hands the analysis worker a window for every five minutes of each stay's time."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import NamedTuple

from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.hooks import Hook
from appliance.store.journal import Journal
from appliance.twin.stay import Scored, Stay
from appliance.workers.link import WorkerFailed, WorkerLink
from appliance.workers.messages import FORECAST, ForecastJob
from drivers.clinical.phase import ON_PUMP
from models.features.window import STEP_S, Window
from models.runtime.forecast import Forecast

CATCH_UP_STEPS = 12
MAX_WAITING = 256
BATCH = 16
DEADLINE_S = 10.0


class _Waiting(NamedTuple):
    occupant: Occupant
    at: float
    window: Window | str  # or the reason for making no forecast


class Forecasting:
    def __init__(self, monitoring: Monitoring, worker: WorkerLink, journal: Journal) -> None:
        self.scored: Hook[[Occupant, Scored]] = Hook()
        self.asked = 0
        self.made = 0
        self.failure: str | None = None
        self._monitoring = monitoring
        self._worker = worker
        self._journal = journal
        self._waiting: deque[_Waiting] = deque(maxlen=MAX_WAITING)
        self._wanted = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()
        if worker.state != "disabled":
            monitoring.advanced.add(self._ask)

    async def settled(self, within_s: float) -> None:
        """Wait for the forecasts that are due, so that accelerated time does not leave them behind."""
        if self._worker.state == "ready" and not self._idle.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), within_s)

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            await self._worker.ready.wait()
            batch = [self._waiting.popleft() for _ in range(min(BATCH, len(self._waiting)))]
            await self._score([item for item in batch if not item.occupant.closed])
            if not self._waiting:
                self._wanted.clear()
                self._idle.set()

    def _ask(self, occupant: Occupant) -> None:
        stay = occupant.stay
        if stay.now < stay.next_forecast:
            return
        last = int(stay.now // STEP_S)
        for step in range(max(int(stay.next_forecast // STEP_S), last - CATCH_UP_STEPS + 1), last + 1):
            at = float(step * STEP_S)
            self._waiting.append(_Waiting(occupant, at, _out_of_scope(stay) or stay.history.window(at)))
            self.asked += 1
        stay.next_forecast = float((last + 1) * STEP_S)
        self._idle.clear()
        self._wanted.set()

    async def _score(self, batch: list[_Waiting]) -> None:
        windows = [item.window for item in batch if isinstance(item.window, Window)]
        try:
            async with asyncio.timeout(DEADLINE_S):
                reply = await self._worker.call(FORECAST, ForecastJob(windows=windows, deadline_s=DEADLINE_S))
            if len(reply.forecasts) != len(windows):
                raise WorkerFailed("the analysis worker's answer did not match the question")
            forecasts, self.failure = iter(reply.forecasts), None
        except (WorkerFailed, TimeoutError) as error:
            self.failure = str(error) or "the analysis worker missed its deadline"
            forecasts = iter([Forecast(abstained=self.failure)] * len(windows))
        for occupant, at, window in batch:
            forecast = Forecast(abstained=window) if isinstance(window, str) else next(forecasts)
            if not occupant.closed:
                self._apply(occupant, Scored(at, dict(forecast.risks), forecast.abstained))

    def _apply(self, occupant: Occupant, scored: Scored) -> None:
        self.made += bool(scored.risks)
        model = self._worker.health.version
        body = {"t_s": scored.at, "risks": scored.risks, "abstained": scored.reason, "model": model}
        self._journal.record("forecast", body, occupant.stay.id)
        self._monitoring.add_forecast(occupant, scored)
        self.scored(occupant, scored)


def _out_of_scope(stay: Stay) -> str | None:
    if stay.disputed:
        return "the patient's identity is in doubt"
    return "not applicable on bypass" if stay.phase in ON_PUMP else None
