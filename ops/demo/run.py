"""The demo from start to clean-up."""

import asyncio
import itertools
import secrets
import signal
import tempfile
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from appliance.api import methods
from appliance.api.client import CallFailed, Client
from appliance.api.messages import AddUser, Counts, Empty, Status, StayRequest
from appliance.audit.reader import read_records
from appliance.config.paths import StateDir
from appliance.console.app import Console, DemoUser
from drivers.clinical.errors import Refused
from drivers.simulators.ge_s5 import GeS5Monitor
from drivers.simulators.playback import paced
from drivers.simulators.sender import Sender
from models.features.window import STEP_S
from ops.child_daemon import child_daemon
from ops.demo.patients import Patient, make_patients
from ops.demo.wiring import Wiring, configuration, wire

SPEED = 30
REPORT_EVERY_S = 10
HISTORY_S = 6 * 3600
READY_WITHIN_S = 60


@dataclass(frozen=True, kw_only=True)
class Options:
    beds: int
    scenario: int
    headless: bool
    seconds: float | None
    state: Path | None
    model: str | None


async def demo(options: Options, progress: Callable[[str], None]) -> Counts:
    """SIGTERM, SIGHUP and Ctrl-C end it as cleanly as quitting does."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vigil-demo-")))
        state = StateDir.locate(options.state or folder / "state")
        wiring = await wire(make_patients(options.beds, options.scenario), stack)
        config = folder / "vigil.toml"
        config.write_text(configuration(wiring, options.model), encoding="utf-8")
        progress(
            f"Starting a SIMULATED unit, fed by {', '.join(str(feed['protocol']) for feed in wiring.feeds)}"
        )
        async with child_daemon(config, state) as client:
            showing = asyncio.create_task(_show(options, state, client, wiring, progress))
            stopping = asyncio.create_task(stop.wait())
            await asyncio.wait([showing, stopping], return_when=asyncio.FIRST_COMPLETED)
            stopping.cancel()
            showing.cancel()
            try:
                with suppress(asyncio.CancelledError):
                    await showing
                counts = (await client.call(methods.STATUS, Empty())).counts
            except (ConnectionError, CallFailed) as error:
                raise Refused(f"the demo's daemon failed: {error}") from None
        return counts.model_copy(update={"audit_records": sum(1 for _ in read_records(state.audit_db))})


async def _show(
    options: Options, state: StateDir, client: Client, wiring: Wiring, progress: Callable[[str], None]
) -> None:
    user = await _prepare(client, wiring)
    progress(f"Loading {HISTORY_S // 3600} hours of history")
    start = int(time.time())
    for t_s in range(-HISTORY_S, 0, STEP_S):
        await asyncio.gather(
            *(monitor.send(patient.report(t_s, start)) for patient, monitor in wiring.monitors)
        )
    progress(
        f"Running at {SPEED} times real time. User {user.user}, password {user.password}, PIN {user.pin}"
    )
    tasks = [asyncio.create_task(_play(patient, monitor, start)) for patient, monitor in wiring.monitors]
    try:
        if options.headless:
            done, _ = await asyncio.wait(tasks, timeout=options.seconds, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        else:
            console = Console(state.socket, user)
            if options.seconds is not None:
                asyncio.get_running_loop().call_later(options.seconds, console.exit)
            await console.run_async()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _prepare(client: Client, wiring: Wiring) -> DemoUser:
    """Enrol the clinician, and connect each monitor once the daemon can forecast and hear it."""
    for bed in (await client.call(methods.STATUS, Empty())).beds:
        if bed.stay is not None:  # Left by an earlier demo on the same state.
            await client.call(methods.DISCHARGE, StayRequest(stay=bed.stay))
    enrolled = len((await client.call(methods.LIST_USERS, Empty())).users)
    user = DemoUser(f"demo{enrolled or ''}", secrets.token_hex(4), f"{secrets.randbelow(10_000):04}")
    request = AddUser(
        user=user.user, name="Demo clinician", role="doctor", password=user.password, pin=user.pin
    )
    await client.call(methods.ADD_USER, request)
    try:
        async with asyncio.timeout(READY_WITHIN_S):
            while not _ready(await client.call(methods.STATUS, Empty())):
                await asyncio.sleep(0.1)
            for _, monitor in wiring.monitors:
                await (monitor.asked() if isinstance(monitor, GeS5Monitor) else monitor.open())
    except TimeoutError:
        raise Refused("the demo's feeds and workers did not start") from None
    return user


def _ready(status: Status) -> bool:
    subscribed = all(feed.connected for feed in status.feeds if feed.protocol == "mqtt")
    return subscribed and all(
        worker.state != "starting" for worker in status.workers if worker.name == "analysis"
    )


async def _play(patient: Patient, monitor: Sender, start: int) -> None:
    course = (patient.report(t_s, start) for t_s in itertools.count(0, REPORT_EVERY_S))
    async for report in paced(course, SPEED):
        await monitor.send(report)
