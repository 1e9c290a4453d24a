"""The core as a process: its lock, its socket, its feeds and its timer."""

import asyncio
import gc
import logging
import resource
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from appliance.clock import SystemClock
from appliance.config.load import build_config
from appliance.config.model import Config
from appliance.config.paths import StateDir
from appliance.daemon import egress
from appliance.daemon.core import Core
from appliance.daemon.service import Service
from appliance.store.files import writer_lock
from drivers.transports.catalogue import make_feed

log = logging.getLogger(__name__)

TICK_S = 0.025
# How long the storage thread may keep the interpreter from the alarm path.
SWITCH_INTERVAL_S = 0.001


async def serve(config: Config, state: StateDir) -> None:
    """Until SIGTERM or SIGINT. It confines the whole process, so give it one of its own."""
    egress.confine(
        [feed.connect for feed in config.feeds if feed.connect],
        [feed.listen for feed in config.feeds if feed.listen],
    )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold patient data.
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)

    async with AsyncExitStack() as stack:
        stack.enter_context(writer_lock(state))
        core = Core(config, state, SystemClock())
        await stack.enter_async_context(core.running())
        for settings in config.feeds:
            feed = make_feed(settings)
            await feed.start(core)
            stack.push_async_callback(feed.stop)
            core.feeds.append((feed, settings))
        await stack.enter_async_context(_answering(core, state))
        gc.freeze()  # Else each full collection walks every loaded module, for tens of milliseconds.
        log.info("monitoring has started in %s%s", state.root, ", SIMULATED" if core.simulated else "")
        while not stop.is_set():
            core.tick()
            await asyncio.sleep(TICK_S)


@asynccontextmanager
async def office(state: StateDir) -> AsyncIterator[None]:
    """The same core for a command that finds no daemon: its API, with no beds, feeds or workers."""
    with writer_lock(state):
        core = Core(build_config({}), state, SystemClock(), rules_only=True)
        async with core.running(resume=False), _answering(core, state):
            yield


@asynccontextmanager
async def _answering(core: Core, state: StateDir) -> AsyncIterator[None]:
    server = Service(core).server
    await server.listen(state.socket)
    try:
        yield
    finally:
        await server.close()
