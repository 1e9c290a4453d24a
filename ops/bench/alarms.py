"""The time from a monitor's last byte to the alarm at a console. See docs/performance.md."""

import asyncio
import math
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

from appliance.api import methods
from appliance.api.client import CallFailed, Client
from appliance.api.messages import Empty, Status
from appliance.config.paths import StateDir
from appliance.store.keys import StayKeys
from appliance.store.state import StateDb
from drivers.clinical.errors import Refused
from ops.bench import load, processes
from ops.bench.watcher import Watcher
from ops.child_daemon import child_daemon

# Untimed: the first second opens the stays, and the alarms of the next set the language model to work.
WARM_UP_S = 2
# Into each second, when our own work is least likely to hold up an alarm's arrival.
QUIET_AT_S = (0.5, 0.7, 0.9)
SATURATED_FROM = 0.9
PATIENCE_S = 120


@dataclass(frozen=True, kw_only=True)
class Result:
    beds: int
    seconds: int
    samples: int
    alarms_missed: int
    p50_ms: float
    p99_ms: float
    max_ms: float
    readings_sent: int
    readings_stored: int
    core_rss_mb: float
    core_cpu_share: float
    language_model: str | None
    language_busy_share: float
    language_saturated: bool
    agent_cycles: int
    model_tokens: int


class _Run:
    """One connection for each bed. Their acknowledgements are read and dropped."""

    def __init__(self, beds: list[str], core: int, language: int | None) -> None:
        self.watcher = Watcher(load.RULE)
        self.sent: dict[str, list[float]] = {bed: [] for bed in beds}
        self.busy: list[bool] = []
        self.core_cpu_share = 0.0
        self._core = core
        self._language = language
        self._monitors: dict[str, asyncio.Transport] = {}

    async def connect(self, state: StateDir, port: int, stack: ExitStack) -> None:
        stack.callback((await self.watcher.watch(state.socket)).abort)
        for bed in self.sent:
            transport, _ = await asyncio.get_running_loop().create_connection(
                asyncio.Protocol, load.HOST, port
            )
            stack.callback(transport.abort)
            self._monitors[bed] = transport

    async def send(self, seconds: int) -> None:
        start = time.monotonic() + 1
        messages, cpu_before = self._encode(0), 0.0
        for second in range(WARM_UP_S + seconds):
            await _until(start + second)
            for bed, message in messages.items():
                if load.is_alarming(second):
                    self.sent[bed].append(time.monotonic())
                self._monitors[bed].write(message)
            for offset in QUIET_AT_S:
                await _until(start + second + offset)
                if second >= WARM_UP_S:
                    self.busy.append(self._language is not None and processes.is_busy(self._language))
                if offset == QUIET_AT_S[0]:
                    self.watcher.catch_up()
                    messages = self._encode(second + 1)
            if second == WARM_UP_S - 1:
                cpu_before = processes.cpu_seconds(self._core)
        self.core_cpu_share = (processes.cpu_seconds(self._core) - cpu_before) / seconds

    def latencies_ms(self) -> list[float]:
        """A bed's alarms are paired with its messages in order, so a missed one only lengthens the rest."""
        self.watcher.catch_up()
        untimed = sum(map(load.is_alarming, range(WARM_UP_S)))
        return sorted(
            (arrived - sent) * 1000
            for bed, times in self.sent.items()
            for sent, arrived in list(zip(times, self.watcher.arrivals[bed].values(), strict=False))[untimed:]
        )

    def _encode(self, second: int) -> dict[str, bytes]:
        when = float(math.ceil(time.time()))
        return {bed: load.message(bed, second, when) for bed in self.sent}


async def bench_alarms(
    beds: int, seconds: int, model: Path | None, progress: Callable[[str], None]
) -> Result:
    readings_sent = beds * (WARM_UP_S + seconds) * load.SIGNALS_A_MESSAGE
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="vigil-bench-")))
        state, config, port = StateDir(folder / "state"), folder / "vigil.toml", _free_port()
        config.write_text(load.configuration(load.bed_names(beds), port, model), encoding="utf-8")
        progress("Starting a daemon and its workers")
        async with child_daemon(config, state) as client:
            try:
                status = await _wait_for(client, lambda s: all(w.state != "starting" for w in s.workers))
                language = next(
                    (w for w in status.workers if (w.name, w.state) == ("language", "ready")), None
                )
                core = int(state.lock.read_text())
                run = _Run(load.bed_names(beds), core, language.pid if language else None)
                await run.connect(state, port, stack)
                progress(f"Sending {beds} beds of {load.SIGNALS_A_MESSAGE} signals for {seconds} s")
                await run.send(seconds)
                status = await _wait_for(client, lambda s: s.counts.readings >= readings_sent)
                memory = processes.peak_memory_mb(core)
            except (OSError, CallFailed) as error:
                raise Refused(f"the benchmark's daemon failed: {error}") from None
        readings_stored = _count_stored(state, [bed.stay for bed in status.beds if bed.stay])
        latencies = run.latencies_ms()
    if not latencies:
        raise Refused("no alarm reached the console")
    busy_share = sum(run.busy) / len(run.busy)
    return Result(
        beds=beds,
        seconds=seconds,
        samples=len(latencies),
        alarms_missed=beds * sum(map(load.is_alarming, range(WARM_UP_S, WARM_UP_S + seconds)))
        - len(latencies),
        p50_ms=percentile(latencies, 50),
        p99_ms=percentile(latencies, 99),
        max_ms=percentile(latencies, 100),
        readings_sent=readings_sent,
        readings_stored=readings_stored,
        core_rss_mb=round(memory, 1),
        core_cpu_share=round(run.core_cpu_share, 3),
        language_model=language.model if language else None,
        language_busy_share=round(busy_share, 2),
        language_saturated=busy_share >= SATURATED_FROM,
        agent_cycles=status.counts.agent_cycles,
        model_tokens=status.counts.model_tokens,
    )


def percentile(ordered: list[float], percent: int) -> float:
    """By nearest rank, so that it is a time which was really seen."""
    return round(ordered[math.ceil(len(ordered) * percent / 100) - 1], 2)


async def _until(moment: float) -> None:
    await asyncio.sleep(moment - time.monotonic())


async def _wait_for(client: Client, condition: Callable[[Status], bool]) -> Status:
    """The first status that meets it or, if patience runs out, the last."""
    status = await asyncio.wait_for(client.call(methods.STATUS, Empty()), PATIENCE_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            while not condition(status):
                await asyncio.sleep(0.2)
                status = await client.call(methods.STATUS, Empty())
    return status


def _count_stored(state: StateDir, stays: list[str]) -> int:
    with closing(StateDb(state, StayKeys(state.keys))) as database:
        return sum(len(batch.readings) for stay in stays for batch in database.batches(stay, -1))


def _free_port() -> int:
    with socket.create_server((load.HOST, 0)) as listener:
        return int(listener.getsockname()[1])
