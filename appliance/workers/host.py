"""What every worker process does: give up the network, load a model, and run one job at a time.

Jobs run on a thread of their own, so the process answers pings and cancellations while it works.
"""

import asyncio
import os
import resource
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Generic, TypeVar

from appliance.api.frames import MAX_FRAME_BYTES
from appliance.api.messages import Empty
from appliance.api.methods import Method, Reply
from appliance.api.server import Call, Server
from appliance.workers.messages import PING, Health, Job
from appliance.workers.sandbox import cut_off_network, die_with
from drivers.clinical.errors import InputError, Refused

NICENESS = 10

Model = TypeVar("Model")
J = TypeVar("J", bound=Job)


class Host(Generic[Model]):
    def __init__(self, load: Callable[[], tuple[Model, Health]]) -> None:
        self._load = load
        self._model: Model | None = None
        self._health = Health(state="starting")
        self._due: float | None = None
        self._thread = ThreadPoolExecutor(1)
        self._server = Server(MAX_FRAME_BYTES)
        self._server.route(PING, self._ping)

    def offer(self, method: Method[J, Reply], work: Callable[[Model, J, Callable[[], bool]], Reply]) -> None:
        """`work` is given a function that turns true once its caller has gone or its deadline has passed."""

        async def handle(job: J, _: Call) -> Reply:
            model, abandoned, due = self._model, threading.Event(), time.monotonic() + job.deadline_s
            if model is None:
                raise Refused("the model is not loaded")

            def run() -> Reply:
                self._due = due
                try:
                    return work(model, job, lambda: abandoned.is_set() or time.monotonic() > due)
                finally:
                    self._due = None

            try:
                return await asyncio.wrap_future(self._thread.submit(run))
            finally:
                abandoned.set()

        self._server.route(method, handle)

    def main(self, socket: str, parent: str) -> None:
        die_with(int(parent))
        os.nice(NICENESS)
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))  # On waking, it displaces nobody.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold patient data.
        asyncio.run(self._serve(Path(socket)))

    async def _serve(self, socket: Path) -> None:
        await self._server.listen(socket)
        try:
            cut_off_network()
            self._model, self._health = await asyncio.wrap_future(self._thread.submit(self._load))
        except (Refused, InputError) as error:
            self._health = Health(state="unavailable", detail=str(error))
        await asyncio.Event().wait()

    async def _ping(self, _: Empty, __: Any) -> Health:
        due = self._due
        return self._health.model_copy(update={"overdue_s": max(0.0, time.monotonic() - due) if due else 0.0})
