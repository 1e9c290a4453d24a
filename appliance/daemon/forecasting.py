"""Hands the analysis worker a window for each step of each stay's time, one queue for each model."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from appliance.alarms.policy import AlarmPolicy
from appliance.api.methods import Method
from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.hooks import Hook
from appliance.store.journal import Journal
from appliance.twin.scope import out_of_scope
from appliance.twin.stay import THEATRE_STEP_S, Scored, Stay
from appliance.workers.link import WorkerFailed, WorkerLink
from appliance.workers.messages import FORECAST, FORECAST_THEATRE, Forecasts
from drivers.clinical.phase import Setting
from models.features.theatre import TheatreWindow
from models.features.window import STEP_S, Window
from models.runtime.forecast import Forecast
from models.runtime.jump import unexplained_jump

MAX_WAITING = 256
BATCH = 16
DEADLINE_S = 10.0


@dataclass(frozen=True)
class Schedule:
    """`catch_up` is how many missed steps are still worth scoring."""

    model: str
    kind: str
    method: Method[Any, Forecasts]
    settings: frozenset[Setting]
    step_s: int
    catch_up: int
    window: Callable[[Stay, float], Window | TheatreWindow]


DETER = Schedule(
    "deter", "forecast", FORECAST, frozenset(Setting), STEP_S, 12, lambda s, at: s.history.window(at)
)
THEATRE = Schedule(
    "theatre",
    "forecast.theatre",
    FORECAST_THEATRE,
    frozenset({Setting.THEATRE}),
    THEATRE_STEP_S,
    2,
    lambda s, at: s.theatre.window(at),
)


class _Waiting(NamedTuple):
    occupant: Occupant
    at: float
    window: Window | TheatreWindow | str  # or the reason for making no forecast


class Forecasting:
    def __init__(
        self,
        schedule: Schedule,
        policy: AlarmPolicy,
        monitoring: Monitoring,
        worker: WorkerLink,
        journal: Journal,
    ) -> None:
        self.schedule = schedule
        self.scored: Hook[[Occupant, Scored]] = Hook()
        self.asked = 0
        self.made = 0
        self.failure: str | None = None
        self._policy = policy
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
        stay, schedule = occupant.stay, self.schedule
        last, done = int(stay.now // schedule.step_s), stay.steps_asked.get(schedule.model, 0)
        if last <= done or stay.setting not in schedule.settings:
            return
        reason = out_of_scope(stay, self._policy)
        for step in range(max(done, last - schedule.catch_up) + 1, last + 1):
            at = float(step * schedule.step_s)
            self._waiting.append(_Waiting(occupant, at, reason or schedule.window(stay, at)))
            self.asked += 1
        stay.steps_asked[schedule.model] = last
        self._idle.clear()
        self._wanted.set()

    async def _score(self, batch: list[_Waiting]) -> None:
        method, windows = (
            self.schedule.method,
            [item.window for item in batch if not isinstance(item.window, str)],
        )
        try:
            async with asyncio.timeout(DEADLINE_S):
                reply = await self._worker.call(
                    method, method.request(windows=windows, deadline_s=DEADLINE_S)
                )
            if len(reply.forecasts) != len(windows):
                raise WorkerFailed("the analysis worker's answer did not match the question")
            forecasts, version, self.failure = iter(reply.forecasts), reply.version, None
        except (WorkerFailed, TimeoutError) as error:
            self.failure = str(error) or "the analysis worker missed its deadline"
            forecasts, version = iter([Forecast(abstained=self.failure)] * len(windows)), ""
        for item in batch:
            forecast = Forecast(abstained=item.window) if isinstance(item.window, str) else next(forecasts)
            if not item.occupant.closed:
                self._apply(item, forecast, version)

    def _apply(self, item: _Waiting, forecast: Forecast, version: str) -> None:
        stay = item.occupant.stay
        scored = Scored(
            item.at,
            dict(forecast.risks),
            forecast.abstained,
            dict(forecast.intervals),
            dict(forecast.drivers),
            possible_artefact=_jumped(item, forecast),
        )
        self.made += bool(scored.risks)
        body = asdict(scored) | {"model": version}
        body["t_s"], body["abstained"] = body.pop("at"), body.pop("reason")
        self._journal.record(self.schedule.kind, body, stay.id)
        if self.schedule is THEATRE:
            stay.theatre_forecast = scored  # No rule or agent reads it. It is only shown.
        else:
            self._monitoring.add_forecast(item.occupant, scored)
        self.scored(item.occupant, scored)


def _jumped(item: _Waiting, forecast: Forecast) -> bool:
    earlier, name = item.occupant.stay.forecasts, "deterioration_6h"
    if not (isinstance(item.window, Window) and earlier and earlier[-1].at == item.at - STEP_S):
        return False
    before, after = earlier[-1].risks.get(name), forecast.risks.get(name)
    return before is not None and after is not None and unexplained_jump(before, after, item.window)
