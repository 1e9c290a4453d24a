"""The answering side of a Unix socket, for the core and for each worker."""

import asyncio
import logging
import os
import socket
import struct
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError

from appliance.api.frames import Failure, Frame, FrameError, encode, first_problem, read_frame, short_address
from appliance.api.methods import Access, Method, Reply, Request
from drivers.clinical.errors import InputError, Refused

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 64
MAX_CALLS_PER_CONNECTION = 32
MAX_UNREAD_BYTES = 4 * 1024 * 1024


class Credentials(Protocol):
    def expired(self) -> bool: ...


class Connection:
    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.uid: int = struct.unpack("iII", peer)[1]
        self.credentials: Credentials | None = None
        self.calls: dict[int, asyncio.Task[None]] = {}

    def send(self, data: bytes) -> None:
        """Never waits: a client that has stopped reading is dropped."""
        if self._writer.transport.get_write_buffer_size() > MAX_UNREAD_BYTES:
            self.close()
        if not self._writer.is_closing():
            self._writer.write(data)

    def close(self) -> None:
        self._writer.transport.abort()

    def barred(self, access: Access) -> Failure | None:
        if access is Access.OWNER and self.uid not in (0, os.geteuid()):
            return Failure(code="refused", message="only root or the daemon's own system user may do that")
        if access is Access.SIGNED_IN and (self.credentials is None or self.credentials.expired()):
            self.credentials = None
            return Failure(code="sign_in", message="sign in first")
        return None


class Call:
    """A handler's way back to its caller."""

    def __init__(self, connection: Connection, call_id: int) -> None:
        self.connection = connection
        self._id = call_id

    def event(self, body: BaseModel) -> None:
        self.connection.send(encode(self._id, "event", body))


class Server:
    def __init__(self, max_request_bytes: int) -> None:
        self._limit = max_request_bytes
        self._routes: dict[str, tuple[Method[Any, Any], Callable[[Any, Call], Awaitable[BaseModel]]]] = {}
        self._connections: dict[Connection, asyncio.Task[None]] = {}
        self._listener: tuple[asyncio.Server, Path] | None = None

    def route(
        self, method: Method[Request, Reply], handler: Callable[[Request, Call], Awaitable[Reply]]
    ) -> None:
        self._routes[method.name] = method, handler

    async def listen(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        with short_address(path) as address:
            self._listener = await asyncio.start_unix_server(self._accept, address), path
        path.chmod(0o660)

    async def close(self) -> None:
        if self._listener is not None:
            listener, path = self._listener
            listener.close()
            path.unlink(missing_ok=True)
        for connection in self._connections:
            connection.close()
        await asyncio.gather(*self._connections.values())

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._connections) >= MAX_CONNECTIONS:
            writer.close()
            return
        connection = Connection(writer)
        self._connections[connection] = asyncio.create_task(self._serve(connection, reader))

    async def _serve(self, connection: Connection, reader: asyncio.StreamReader) -> None:
        try:
            while True:
                self._dispatch(connection, await read_frame(reader, self._limit))
                await asyncio.sleep(0)  # A client that floods us must not keep the feeds waiting.
        except FrameError as error:
            connection.send(encode(0, "error", Failure(code="invalid", message=str(error))))
        except OSError:
            pass  # The client has gone.
        finally:
            for task in connection.calls.values():
                task.cancel()
            connection.close()
            del self._connections[connection]

    def _dispatch(self, connection: Connection, frame: Frame) -> None:
        calls = connection.calls
        if frame.type == "cancel":
            if frame.id in calls:
                calls[frame.id].cancel()
        elif frame.type != "request" or frame.id in calls:
            raise FrameError("expected a request with an id that is not in use")
        elif len(calls) >= MAX_CALLS_PER_CONNECTION:
            message = f"over the limit of {MAX_CALLS_PER_CONNECTION} requests at once"
            connection.send(encode(frame.id, "error", Failure(code="refused", message=message)))
        else:
            calls[frame.id] = asyncio.create_task(self._answer(connection, frame))
            calls[frame.id].add_done_callback(lambda _: calls.pop(frame.id))

    async def _answer(self, connection: Connection, frame: Frame) -> None:
        try:
            reply = await self._run(connection, frame)
        except InputError as error:
            reply = Failure(code="invalid", message=str(error))
        except Refused as error:
            reply = Failure(code="refused", message=str(error))
        except Exception as error:
            log.exception("%s failed", frame.method)
            reply = Failure(code="failed", message=f"{frame.method} failed with {type(error).__name__}")
        connection.send(encode(frame.id, "error" if isinstance(reply, Failure) else "result", reply))

    async def _run(self, connection: Connection, frame: Frame) -> BaseModel:
        if frame.method not in self._routes:
            raise InputError(f"there is no method {frame.method[:50]!r}")
        method, handler = self._routes[frame.method]
        if failure := connection.barred(method.access):
            return failure
        try:
            request = method.request.model_validate(frame.body or {})
        except ValidationError as error:
            raise InputError(f"{method.name}: {first_problem(error)}") from None
        return await handler(request, Call(connection, frame.id))
