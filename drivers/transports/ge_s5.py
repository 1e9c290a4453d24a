"""A GE S/5 monitor on a serial port."""

import asyncio
import time

import serial

from drivers.protocols.ge_s5.frames import AUXILIARY, DISPLAYED, Framer, Record, request
from drivers.protocols.ge_s5.numerics import Decoder
from drivers.protocols.values import Unreadable
from drivers.transports.feed import FeedHealth, Sink
from drivers.transports.intake import RETRY_S, Intake, cancel
from drivers.transports.serial_port import Port, PortError, open_port

INTERVAL_S = 5
"""The shortest interval that GE documents."""

SILENCE_S = 12.0
"""After this long with no values the monitor is asked again, since a restart makes it forget."""

_BAUD = 19200


class GeS5Feed:
    """`health.connected` means that values are arriving, because a pulled cable gives only silence."""

    def __init__(self, *, name: str, port: str, bed: str | None) -> None:
        self.name = name
        self.health = FeedHealth(detail="not started")
        self._path = port
        self._bed = bed
        self._task: asyncio.Task[None] | None = None

    async def start(self, sink: Sink) -> None:
        self.health.detail = f"opening {self._path}"
        self._task = asyncio.create_task(
            self._run(Intake(name=self.name, bed=self._bed, health=self.health, sink=sink))
        )

    async def stop(self) -> None:
        await cancel(self._task)
        self.health.connected, self.health.detail = False, "stopped"

    async def _run(self, intake: Intake) -> None:
        decoder = Decoder(self.name)
        while True:
            try:
                async with open_port(self._path, baud=_BAUD, parity=serial.PARITY_EVEN, rtscts=True) as port:
                    await self._converse(port, decoder, intake)
            except PortError as error:
                self.health.connected, self.health.detail = False, f"{self._path}: {error}"
            await asyncio.sleep(RETRY_S)

    async def _converse(self, port: Port, decoder: Decoder, intake: Intake) -> None:
        framer = Framer()
        while True:
            self.health.connected, self.health.detail = (
                False,
                f"{self._path}: waiting for the monitor to answer",
            )
            port.write(request(AUXILIARY, INTERVAL_S) + request(DISPLAYED, INTERVAL_S))
            deadline = time.monotonic() + SILENCE_S
            while (left_s := deadline - time.monotonic()) > 0:
                for record in framer.feed(await port.read(left_s)):
                    if isinstance(record, Unreadable):
                        intake.reject(str(record))
                    elif self._take(record, decoder, intake):
                        self.health.connected, self.health.detail = True, ""
                        deadline = time.monotonic() + SILENCE_S

    def _take(self, record: Record, decoder: Decoder, intake: Intake) -> bool:
        """Whether the record held displayed values."""
        report = None
        with intake.frame():
            if report := decoder.report(record, intake.now()):
                intake.deliver(report)
        return report is not None
