"""HL7 over MLLP, listening or dialling."""

import asyncio
import itertools

from drivers.clinical.errors import Refused
from drivers.protocols.hl7 import legacy
from drivers.protocols.hl7.codes import LEGACY
from drivers.protocols.hl7.decoder import Decoder
from drivers.transports.feed import Feed, FeedHealth, Sink
from drivers.transports.hl7_connection import Connection, Options, Shared
from drivers.transports.intake import RETRY_S, Intake, cancel, cause
from drivers.transports.settings import FeedSettings

MAX_CONNECTIONS = 256
HEARTBEAT_S = 1.0
SILENCE_S = 150.0
"""A dialled monitor that sends once a minute may miss a message before it is dialled again."""

_CONNECT_TIMEOUT_S = 5.0
# Some monitors ignore a subscription that comes while they are still sending their settings.
_HEARTBEATS_PER_SUBSCRIPTION = 10


def hl7_feed(settings: FeedSettings) -> Feed:
    address = settings.listen or settings.connect
    assert address is not None  # The settings insist on one.
    options = Options(
        ack=settings.ack,
        listen_only=settings.listen_only,
        legacy=settings.dialect == LEGACY,
        silence_s=settings.silence_s,
        site_map=settings.map,
    )
    driver = Hl7Listener if settings.listen else Hl7Dialler
    return driver(
        name=settings.label, host=address.host, port=address.port, bed=settings.bed, options=options
    )


class _Hl7Feed:
    def __init__(
        self, *, name: str, host: str, port: int, bed: str | None, options: Options | None = None
    ) -> None:
        self.name = name
        self.port = port
        self.health = FeedHealth(detail="not started")
        self._host = host
        self._bed = bed
        self._options = options or Options()

    def _shared(self, sink: Sink) -> Shared:
        site_map = self._options.site_map
        intake = Intake(name=self.name, bed=self._bed, health=self.health, sink=sink, site_map=site_map)
        decoder = Decoder(self.name, site_map, legacy=self._options.legacy)
        return Shared(intake, self.health, decoder, self._options)


class Hl7Listener(_Hl7Feed):
    """Takes connections from monitors and gateways. Given port 0, `port` is the real one after `start`."""

    _server: asyncio.Server | None = None

    async def start(self, sink: Sink) -> None:
        shared = self._shared(sink)
        self._connections: dict[Connection, asyncio.Task[None]] = {}

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            self._admit(Connection(reader, writer, shared), shared.intake)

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

    def _admit(self, connection: Connection, intake: Intake) -> None:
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

    def _forget(self, connection: Connection) -> None:
        self._connections.pop(connection, None)
        self._update_health()

    def _update_health(self) -> None:
        self.health.connected = bool(self._connections)
        self.health.detail = "" if self._connections else f"waiting for a monitor on {self._host}:{self.port}"


class Hl7Dialler(_Hl7Feed):
    """Connects to a monitor, and again whenever the connection is lost or falls silent."""

    _task: asyncio.Task[None] | None = None

    async def start(self, sink: Sink) -> None:
        self.health.detail = f"connecting to {self._host}:{self.port}"
        self._task = asyncio.create_task(self._run(self._shared(sink)))

    async def stop(self) -> None:
        await cancel(self._task)
        self.health.connected, self.health.detail = False, "stopped"

    async def _run(self, shared: Shared) -> None:
        while True:
            try:
                async with asyncio.timeout(_CONNECT_TIMEOUT_S):
                    reader, writer = await asyncio.open_connection(self._host, self.port)
            except (OSError, UnicodeError) as error:
                self.health.detail = f"cannot connect to {self._host}:{self.port}: {cause(error)}"
            else:
                self.health.connected, self.health.detail = True, ""
                ending = await self._converse(Connection(reader, writer, shared), shared.intake)
                self.health.connected = False
                self.health.detail = f"the connection to {self._host}:{self.port} {ending}"
            await asyncio.sleep(RETRY_S)

    async def _converse(self, connection: Connection, intake: Intake) -> str:
        """Returns how the connection ended."""
        silence_s = self._options.silence_s or SILENCE_S
        asking = asyncio.create_task(_keep_asking(connection, intake)) if self._options.legacy else None
        try:
            await connection.run(silence_s)
        except TimeoutError:
            return f"was silent for {silence_s:g} s"
        finally:
            await cancel(asking)
        return "was lost"


async def _keep_asking(connection: Connection, intake: Intake) -> None:
    for beat in itertools.count():
        if beat % _HEARTBEATS_PER_SUBSCRIPTION == 0:
            connection.send(legacy.subscription(intake.now()))
        connection.send(legacy.HEARTBEAT)
        await asyncio.sleep(HEARTBEAT_S)
