"""The feed for every bedside device: it carries a protocol's dialogue over a serial port, or over UDP."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any

from drivers.clinical.reading import Report
from drivers.protocols.devices import DEVICES
from drivers.protocols.dialogue import Dialogue
from drivers.protocols.values import Unreadable
from drivers.transports.feed import FeedHealth, Sink
from drivers.transports.intake import RETRY_S, Intake, cancel
from drivers.transports.link import Link, LinkError
from drivers.transports.liveness import Liveness
from drivers.transports.serial_port import open_port
from drivers.transports.settings import FeedSettings
from drivers.transports.udp import open_datagrams

_TICK_S = 0.1
"""How often a dialogue may speak while nothing arrives. Bytes are read as soon as they come."""


class DeviceFeed:
    """`health.connected` means that values are arriving."""

    def __init__(self, settings: FeedSettings) -> None:
        self.name = settings.label
        self.health = FeedHealth(detail="not started")
        self._settings = settings
        self._protocol = DEVICES[settings.protocol]
        self._where = settings.connect or settings.port
        self._task: asyncio.Task[None] | None = None

    async def start(self, sink: Sink) -> None:
        settings = self._settings
        self.health.detail = f"opening {self._where}"
        intake = Intake(
            name=self.name, bed=settings.bed, health=self.health, sink=sink, site_map=settings.map
        )
        self._task = asyncio.create_task(self._run(intake))

    async def stop(self) -> None:
        await cancel(self._task)
        self.health.connected, self.health.detail = False, "stopped"

    def _open(self) -> AbstractAsyncContextManager[Link]:
        settings, usual = self._settings, self._protocol
        if settings.connect:
            return open_datagrams(settings.connect)
        return open_port(
            settings.port or "",
            baud=settings.baud or usual.baud,
            parity=settings.parity or usual.parity,
            rtscts=usual.rtscts and not settings.listen_only,
        )

    async def _run(self, intake: Intake) -> None:
        while True:
            # What comes back after an unplugging may be another device, so nothing is remembered.
            dialogue = self._protocol.dialogue(self.name)
            try:
                async with self._open() as link:
                    try:
                        await self._converse(link, dialogue, intake)
                    except asyncio.CancelledError:
                        with suppress(LinkError):
                            self._send(link, dialogue.farewell())
                        raise
            except LinkError as error:
                self._is_down(str(error))
            await asyncio.sleep(RETRY_S)

    async def _converse(self, link: Link, dialogue: Dialogue[Any], intake: Intake) -> None:
        limit_s = self._settings.silence_s or self._protocol.silence_s
        liveness = Liveness(limit_s, min(limit_s, self._protocol.silence_s), attempted=time.monotonic())
        while True:
            self._send(link, dialogue.speak(time.monotonic()))
            data = await link.read(_TICK_S)
            now = time.monotonic()
            if data:
                intake.received(data)
                liveness.bytes_came(now)
                for frame in dialogue.frames(data):
                    _take(frame, dialogue, intake, liveness, now)
            if liveness.is_live(now):
                self.health.connected, self.health.detail = True, ""
            else:
                self._is_down(dialogue.trouble or liveness.why_not(now))
            if liveness.should_restart(now):
                dialogue.restart()

    def _send(self, link: Link, data: bytes) -> None:
        """The only place that writes to a device."""
        if data and not self._settings.listen_only:
            link.write(data)

    def _is_down(self, why: str) -> None:
        self.health.connected, self.health.detail = False, f"{self._where}: {why}"


def _take(frame: object, dialogue: Dialogue[Any], intake: Intake, liveness: Liveness, now: float) -> None:
    liveness.rejected_in_a_row += 1  # Until the frame proves good.
    with intake.frame():
        if isinstance(frame, Unreadable):
            raise frame
        reports = [each for each in dialogue.read(frame, intake.now()) if isinstance(each, Report)]
        liveness.frame_came(now, had_values=bool(reports))
        for report in reports:
            intake.deliver(report)
