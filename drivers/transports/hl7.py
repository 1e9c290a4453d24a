"""HL7 over MLLP, whichever side makes the connection."""

import asyncio
import itertools
import socket
from contextlib import suppress
from dataclasses import replace

from drivers.clinical.errors import Refused
from drivers.protocols.hl7.ack import acknowledge, is_acknowledgement
from drivers.protocols.hl7.message import Message, parse
from drivers.protocols.hl7.mllp import Damage, Framer, frame
from drivers.protocols.hl7.vitals import read_reports
from drivers.protocols.values import Unreadable
from drivers.transports.feed import Feed, FeedHealth, Sink
from drivers.transports.intake import RETRY_S, Intake, cancel, cause
from drivers.transports.settings import FeedSettings

MAX_CONNECTIONS = 256

_READ_SIZE = 16 * 1024
_MAX_UNREAD_ACKS = 64 * 1024
_CONNECT_TIMEOUT_S = 5.0
# Notice within half a minute a peer that lost power, and so never closed its connection.
_KEEPALIVE = ((socket.TCP_KEEPIDLE, 15), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3))

_control_ids = itertools.count(1)


class _Connection:
    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, intake: Intake, health: FeedHealth
    ) -> None:
        self.has_spoken_hl7 = False
        self._reader = reader
        self._writer = writer
        self._intake = intake
        self._health = health
        self._peer = str((writer.get_extra_info("peername") or [""])[0])

    async def run(self) -> None:
        """Return once the other side has gone."""
        framer = Framer()
        try:
            with suppress(OSError):
                self._keep_alive()
                while data := await self._reader.read(_READ_SIZE):
                    for item in framer.feed(data):
                        await self._take(item)
                        # Reading and delivering need not yield, and a flood must not hold up other beds.
                        await asyncio.sleep(0)
            for damage in framer.finish():
                self._intake.reject(damage.reason)
        finally:
            self.close()

    def close(self) -> None:
        self._writer.transport.abort()

    def _keep_alive(self) -> None:
        link = self._writer.get_extra_info("socket")
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEPALIVE:
            link.setsockopt(socket.IPPROTO_TCP, option, value)

    async def _take(self, item: bytes | Damage) -> None:
        message = None
        if isinstance(item, Damage):
            self._intake.reject(item.reason)
            if item.head is not None:
                with suppress(Unreadable):
                    message = parse(item.head)
                self._answer(message, item.reason)
            return
        with self._intake.frame():
            message = parse(item)
            self.has_spoken_hl7 = True
            if not is_acknowledgement(message):
                for report in read_reports(message, self._intake.name, self._intake.now()):
                    await self._intake.deliver(
                        report if report.device else replace(report, device=self._peer)
                    )
                self._answer(message, "")
            return
        self._answer(message, self._health.last_rejection or "refused")

    def _answer(self, message: Message | None, error: str) -> None:
        """A monitor that never reads its ACKs stops getting them, and its values still come in."""
        transport = self._writer.transport
        if not transport.is_closing() and transport.get_write_buffer_size() < _MAX_UNREAD_ACKS:
            control_id = str(next(_control_ids))
            transport.write(
                frame(acknowledge(message, control_id=control_id, now=self._intake.now(), error=error))
            )


class Hl7Listener:
    """Takes connections from monitors and gateways. Given port 0, `port` is the real one after `start`."""

    def __init__(self, *, name: str, host: str, port: int, bed: str | None) -> None:
        self.name = name
        self.port = port
        self.health = FeedHealth(detail="not started")
        self._host = host
        self._bed = bed
        self._server: asyncio.Server | None = None
        self._connections: dict[_Connection, asyncio.Task[None]] = {}

    async def start(self, sink: Sink) -> None:
        intake = Intake(name=self.name, bed=self._bed, health=self.health, sink=sink)

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._admit(_Connection(reader, writer, intake, self.health), intake)

        try:
            self._server = await asyncio.start_server(accept, self._host, self.port)
        except (OSError, UnicodeError) as error:
            raise Refused(
                f"feed {self.name}: cannot listen on {self._host}:{self.port}: {cause(error)}"
            ) from None
        self.port = self._server.sockets[0].getsockname()[1]
        self._update_health()

    async def stop(self) -> None:
        if self._server is not None:
            self._server.close()
        for connection in self._connections:
            connection.close()
        await cancel(*self._connections.values())
        self.health.connected, self.health.detail = False, "stopped"

    def _admit(self, connection: _Connection, intake: Intake) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            # Make room at the expense of one that has never sent a message, never of a working monitor.
            unwanted = next((other for other in self._connections if not other.has_spoken_hl7), connection)
            unwanted.close()
            intake.reject(f"more than {MAX_CONNECTIONS} connections")
            if unwanted is connection:
                return
            self._connections.pop(unwanted).cancel()
        task = self._connections[connection] = asyncio.create_task(connection.run())
        task.add_done_callback(lambda _: self._forget(connection))
        self._update_health()

    def _forget(self, connection: _Connection) -> None:
        self._connections.pop(connection, None)
        self._update_health()

    def _update_health(self) -> None:
        self.health.connected = bool(self._connections)
        self.health.detail = "" if self._connections else f"waiting for a monitor on {self._host}:{self.port}"


class Hl7Dialler:
    """Connects to a monitor, and again whenever the connection is lost."""

    def __init__(self, *, name: str, host: str, port: int, bed: str | None) -> None:
        self.name = name
        self.health = FeedHealth(detail="not started")
        self._host = host
        self._port = port
        self._bed = bed
        self._task: asyncio.Task[None] | None = None

    async def start(self, sink: Sink) -> None:
        self.health.detail = f"connecting to {self._host}:{self._port}"
        self._task = asyncio.create_task(
            self._run(Intake(name=self.name, bed=self._bed, health=self.health, sink=sink))
        )

    async def stop(self) -> None:
        await cancel(self._task)
        self.health.connected, self.health.detail = False, "stopped"

    async def _run(self, intake: Intake) -> None:
        address = f"{self._host}:{self._port}"
        while True:
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                    reader, writer = await asyncio.open_connection(self._host, self._port)
            except (OSError, UnicodeError) as error:
                self.health.detail = f"cannot connect to {address}: {cause(error)}"
            else:
                self.health.connected, self.health.detail = True, ""
                await _Connection(reader, writer, intake, self.health).run()
                self.health.connected, self.health.detail = False, f"the connection to {address} was lost"
            await asyncio.sleep(RETRY_S)


def hl7_feed(settings: FeedSettings) -> Feed:
    address = settings.listen or settings.connect
    assert address is not None  # The settings insist on one.
    driver = Hl7Listener if settings.listen else Hl7Dialler
    return driver(name=settings.label, host=address.host, port=address.port, bed=settings.bed)
