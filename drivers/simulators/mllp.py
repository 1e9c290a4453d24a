"""The sending end of an MLLP connection, which every HL7 simulator shares."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from decimal import Decimal

from drivers.clinical.errors import Refused
from drivers.protocols.hl7 import mllp
from drivers.protocols.hl7.message import escape, parse
from drivers.protocols.values import MAX_TEXT, Unreadable
from drivers.simulators.sender import TIMEOUT_S
from drivers.transports.intake import cause

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Writing = Callable[[str], bytes]
"""Makes a message, given its control id."""


def segment(name: str, fields: Mapping[int, object]) -> str:
    """A segment from its fields by number, which are already escaped."""
    start, begin = ("MSH|^~\\&", 3) if name == "MSH" else (name, 1)
    return "|".join((start, *(str(fields.get(place, "")) for place in range(begin, max(fields) + 1))))


def join(segments: Iterable[str]) -> bytes:
    return "".join(f"{each}\r" for each in segments).encode("utf-8", "replace")


def figure(value: float | None) -> str:
    """Every digit that the float needs, and no exponent, which HL7 does not allow."""
    return "" if value is None else f"{Decimal(str(value)):f}".removesuffix(".0")


def location(names: tuple[str, ...]) -> list[str]:
    """Unit, room and bed, escaped, from a bed's names. The fullest may be written `ICU^3^1`."""
    parts = names[0].split("^") if len(names) > 1 else []
    return [*map(escape, parts if len(parts) == 3 else ("", "", names[-1] if names else ""))]


class MllpSender:
    """Dials out, and waits for each message's ACK before the next is sent."""

    def __init__(self, host: str, port: int) -> None:
        self.port = port
        self._host = host
        self._streams: Streams | None = None
        self._turn = asyncio.Lock()
        self._sent = 0

    @property
    def _address(self) -> str:
        return f"{self._host}:{self.port}"

    async def open(self) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                self._streams = await asyncio.open_connection(self._host, self.port)
        except (OSError, UnicodeError) as error:
            raise Refused(f"cannot connect to {self._address}: {cause(error)}") from None

    async def close(self) -> None:
        if self._streams is not None:
            self._streams[1].close()
            self._streams = None

    async def _send(self, messages: Iterable[Writing], *, acknowledged: bool = True) -> None:
        if self._streams is None:
            raise Refused(f"not connected to {self._address}")
        reader, writer = self._streams
        async with self._turn:
            for write in messages:
                self._sent += 1
                message = write(str(self._sent))
                writer.write(mllp.frame(message))
                control_id = message.split(b"|", 10)[
                    9
                ].decode()  # Not every monitor uses the one it is given.
                waiting = _answer(reader, control_id) if acknowledged else _drained(writer)
                code, text = await self._outcome(waiting)
                if code not in ("AA", "CA"):
                    raise Refused(
                        f"{self._address} refused message {self._sent}: {(text or code)[:MAX_TEXT]}"
                    )

    async def _outcome(self, waiting: Awaitable[tuple[str, str]]) -> tuple[str, str]:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                return await waiting
        except (asyncio.IncompleteReadError, ConnectionError):
            raise Refused(f"{self._address} closed the connection at message {self._sent}") from None
        except (asyncio.LimitOverrunError, Unreadable):
            raise Refused(f"{self._address} does not answer in HL7") from None
        except OSError as error:
            raise Refused(
                f"{self._address} did not acknowledge message {self._sent}: {cause(error)}"
            ) from None


async def _drained(writer: asyncio.StreamWriter) -> tuple[str, str]:
    await writer.drain()
    return "AA", ""


async def _answer(reader: asyncio.StreamReader, control_id: str) -> tuple[str, str]:
    """The code and text of the ACK for this message, passing over any for earlier ones."""
    while True:
        framed = await reader.readuntil(mllp.END)
        message = parse(framed.rpartition(mllp.START)[2].removesuffix(mllp.END))
        for each in message.segments:
            if each[0] == "MSA" and message.text(each, 2) in (control_id, ""):
                return message.text(each, 1), message.text(each, 3)
