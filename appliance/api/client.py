"""The calling side of a Unix socket: the console to the core, and the core to a worker."""

import asyncio
import itertools
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import Self

from appliance.api.frames import Failure, Frame, encode, read_frame, short_address
from appliance.api.methods import Method, Reply, Request


class CallFailed(Exception):
    """The other side answered with an error. Its text is fit to show; `code` is that of `Failure`."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.code = failure.code


class Client:
    """Any number of calls at once on one connection. Each raises `ConnectionError` if it is lost."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Queue[Frame | None]] = {}
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def connect(cls, path: Path) -> Self:
        """Raises `OSError` if nothing is listening."""
        with short_address(path) as address:
            return cls(*await asyncio.open_unix_connection(address))

    async def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        """Cancelling the caller cancels the work on the other side."""
        async with aclosing(self.stream(method, request)) as stream:
            replies = [reply async for reply in stream]
        return replies[-1]

    async def stream(self, method: Method[Request, Reply], request: Request) -> AsyncGenerator[Reply, None]:
        """Each event of a request, then its result."""
        if self._reading.done():
            raise ConnectionResetError("the connection closed")
        call_id = next(self._ids)
        frames = self._waiting[call_id] = asyncio.Queue()
        self._writer.write(encode(call_id, "request", request, method.name))
        finished = False
        try:
            while not finished:
                frame = await frames.get()
                if frame is None:
                    raise ConnectionResetError("the connection closed")
                finished = frame.type != "event"
                if frame.type == "error":
                    raise CallFailed(Failure.model_validate(frame.body))
                yield method.reply.model_validate(frame.body)
        finally:
            del self._waiting[call_id]
            if not finished and not self._writer.is_closing():
                self._writer.write(encode(call_id, "cancel"))

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                frame = await read_frame(reader)
                if frame.id in self._waiting:
                    self._waiting[frame.id].put_nowait(frame)
        except OSError:
            self.close()
        finally:
            for frames in self._waiting.values():
                frames.put_nowait(None)
