"""One MLLP connection, whichever side made it."""

import asyncio
import itertools
import socket
from collections.abc import Awaitable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.clinical.site_map import Target
from drivers.protocols.hl7.ack import acknowledge, is_acknowledgement
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.hl7.message import Message, parse
from drivers.protocols.hl7.mllp import Damage, Framer, frame
from drivers.protocols.hl7.monitor import Link
from drivers.protocols.values import Unreadable
from drivers.transports.feed import FeedHealth
from drivers.transports.intake import Intake, cancel

_READ_SIZE = 16 * 1024
_MAX_UNREAD = 64 * 1024
_MAX_UNANSWERED = 64
# Notice within half a minute a peer that lost power, and so never closed its connection.
_KEEPALIVE = ((socket.TCP_KEEPIDLE, 15), (socket.TCP_KEEPINTVL, 5), (socket.TCP_KEEPCNT, 3))

_control_ids = itertools.count(1)


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    ack: Literal["aa", "ca", "none"] = "aa"
    listen_only: bool = False
    legacy: bool = False
    silence_s: float | None = None
    site_map: Mapping[str, Target] = field(default_factory=dict)


class Shared(NamedTuple):
    """What a feed's connections have in common."""

    intake: Intake
    health: FeedHealth
    decoder: Decoder
    options: Options


class _Answer(NamedTuple):
    """An ACK that is due once everything in `storing` has finished."""

    message: Message | None
    storing: Sequence[Awaitable[None]]
    error: str


class Connection:
    """Reads on while ACKs wait for storage, so that on a gateway no bed waits for another's commit."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, shared: Shared) -> None:
        self.has_spoken_hl7 = False
        self._reader = reader
        self._writer = writer
        self._intake, self._health, self._decoder, self._options = shared
        self._link = Link(str((writer.get_extra_info("peername") or [""])[0]))
        self._answers: asyncio.Queue[_Answer | None] = asyncio.Queue(_MAX_UNANSWERED)

    async def run(self, silence_s: float | None = None) -> None:
        """Return once the other side has gone. Raises `TimeoutError` after `silence_s` with no message."""
        answering = asyncio.create_task(self._answer())
        try:
            async with asyncio.timeout(silence_s) as deadline:
                with suppress(OSError):
                    await self._read(deadline, silence_s)
            await self._answers.put(None)
            await answering
        finally:
            self.close()
            await cancel(answering)

    def send(self, message: bytes) -> None:
        """A monitor that never reads stops being written to, and its values still come in."""
        transport = self._writer.transport
        if self._options.listen_only or transport.is_closing():
            return
        if transport.get_write_buffer_size() < _MAX_UNREAD:
            transport.write(frame(message))

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read(self, deadline: asyncio.Timeout, silence_s: float | None) -> None:
        link = self._writer.get_extra_info("socket")
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in _KEEPALIVE:
            link.setsockopt(socket.IPPROTO_TCP, option, value)
        framer, raw = Framer(), bytearray()
        try:
            while data := await self._reader.read(_READ_SIZE):
                items = framer.feed(data)
                # A capture is shared by every connection, so it is never given part of a frame.
                raw += data
                if settled := len(raw) - framer.held:
                    self._intake.received(bytes(raw[:settled]))
                    del raw[:settled]
                for item in items:
                    if silence_s is not None and not isinstance(item, Damage):
                        deadline.reschedule(asyncio.get_running_loop().time() + silence_s)
                    if answer := self._refuse(item) if isinstance(item, Damage) else await self._take(item):
                        await self._answers.put(answer)
                    # Reading and delivering need not yield, and a flood must not hold up other beds.
                    await asyncio.sleep(0)
        finally:
            for damage in framer.finish():
                self._intake.received(bytes(raw))
                self._intake.reject(damage.reason)

    def _refuse(self, damage: Damage) -> _Answer | None:
        self._intake.reject(damage.reason)
        if damage.head is None:
            return None
        try:
            return _Answer(parse(damage.head), (), damage.reason)
        except Unreadable:
            return _Answer(None, (), damage.reason)

    async def _take(self, data: bytes) -> _Answer | None:
        message = None
        storing: list[Awaitable[None]] = []
        with self._intake.frame():
            message = parse(data)
            self.has_spoken_hl7 = True
            if is_acknowledgement(message):
                return None
            await self._hand_over(self._decoder.read(message, self._intake.now(), self._link), storing)
            return _Answer(message, storing, "")
        return _Answer(message, storing, self._health.last_rejection or "refused")

    async def _hand_over(self, news: Sequence[Report | Notice], storing: list[Awaitable[None]]) -> None:
        """A bed that is refused does not cost the other beds in the message their values."""
        refusal = None
        for each in news:
            if isinstance(each, Notice):
                await _without_cancelling(self._intake.notify(each))
                continue
            try:
                storing.append(self._intake.deliver(each))
            except Refused as error:
                refusal = error
        if refusal is not None:
            raise refusal

    async def _answer(self) -> None:
        """Send the ACKs in the order that their messages came."""
        while answer := await self._answers.get():
            stored = await asyncio.gather(*map(_without_cancelling, answer.storing), return_exceptions=True)
            if self._options.ack != "none":
                self.send(
                    acknowledge(
                        answer.message,
                        control_id=str(next(_control_ids)),
                        now=self._intake.now(),
                        error=answer.error or ("the message was not stored" if any(stored) else ""),
                        commit=self._options.ack == "ca",
                    )
                )


def _without_cancelling(storing: Awaitable[None]) -> Awaitable[None]:
    """Other feeds may be waiting for the same commit when this connection is closed."""
    return asyncio.shield(storing)
