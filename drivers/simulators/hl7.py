"""A monitor or gateway that speaks HL7, in any of `DIALECTS`."""

import asyncio
from contextlib import suppress

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.protocols.hl7 import mllp
from drivers.protocols.hl7.codes import LEGACY
from drivers.simulators.hl7_dialects import DIALECTS, encode, messages
from drivers.simulators.mllp import MllpSender
from drivers.simulators.sender import TIMEOUT_S
from drivers.transports.intake import cancel, cause

__all__ = ["DIALECTS", "Hl7Sender", "Hl7Server", "encode"]


class Hl7Sender(MllpSender):
    """Dials out. Without `acknowledged` it waits for no ACK, as a listen-only feed needs."""

    def __init__(self, host: str, port: int, dialect: str = "pcd", *, acknowledged: bool = True) -> None:
        super().__init__(host, port)
        self._dialect = dialect
        self._acknowledged = acknowledged

    async def send(self, report: Report) -> None:
        await self._send(messages(report, self._dialect), acknowledged=self._acknowledged)


class Hl7Server(Hl7Sender):
    """Listens to be dialled, and `send` waits until it has been. Given port 0, `port` is set by `open`.

    As an older Mindray it sends nothing until it is asked, and waits for no ACK.
    """

    def __init__(self, host: str, port: int, dialect: str = "pcd", *, acknowledged: bool = True) -> None:
        super().__init__(host, port, dialect, acknowledged=acknowledged and dialect != LEGACY)
        self._server: asyncio.Server | None = None
        self._hearing: asyncio.Task[None] | None = None
        self._ready = asyncio.Event()

    async def open(self) -> None:
        try:
            self._server = await asyncio.start_server(self._accept, self._host, self.port)
        except (OSError, UnicodeError) as error:
            raise Refused(f"cannot listen on {self._address}: {cause(error)}") from None
        self.port = self._server.sockets[0].getsockname()[1]

    async def send(self, report: Report) -> None:
        if self._streams is not None and self._streams[0].at_eof():
            self._hang_up()
        try:
            async with asyncio.timeout(TIMEOUT_S):
                await self._ready.wait()
        except TimeoutError:
            raise Refused(f"no feed has dialled {self._address} and asked for values") from None
        await super().send(report)

    async def close(self) -> None:
        if self._server is not None:
            self._server.close()
        self._hang_up()
        await cancel(self._hearing)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._hang_up()
        self._streams = reader, writer
        if not self._acknowledged:
            self._hearing = asyncio.create_task(self._hear(reader))
        if self._dialect != LEGACY:
            self._ready.set()

    def _hang_up(self) -> None:
        self._ready.clear()
        if self._hearing is not None:
            self._hearing.cancel()
        if self._streams is not None:
            self._streams[1].close()
            self._streams = None

    async def _hear(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            while True:
                if b"|QRY^R02|" in await reader.readuntil(mllp.END):
                    self._ready.set()
        self._ready.clear()
