"""Frames on every Unix socket: a four-byte big-endian length, then that much JSON."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

VERSION = 1
MAX_FRAME_BYTES = 8 * 1024 * 1024

FrameType = Literal["request", "cancel", "event", "result", "error"]


class FrameError(ConnectionError):
    """The other side does not speak this protocol, so the connection is of no further use."""


class Frame(BaseModel):
    v: int
    id: int
    type: FrameType
    method: str = ""
    body: Any = None


class Failure(BaseModel):
    """The body of an error frame."""

    code: Literal["invalid", "refused", "sign_in", "failed"]
    message: str


def encode(frame_id: int, frame_type: FrameType, body: BaseModel | None = None, method: str = "") -> bytes:
    frame = Frame(v=VERSION, id=frame_id, type=frame_type, method=method, body=body)
    data = frame.model_dump_json().encode()
    return len(data).to_bytes(4, "big") + data


async def read_frame(reader: asyncio.StreamReader, limit: int = MAX_FRAME_BYTES) -> Frame:
    """Raises `ConnectionError` at the end of the stream."""
    try:
        size = int.from_bytes(await reader.readexactly(4), "big")
        if size > limit:
            raise FrameError(f"a frame of {size} bytes is over the limit of {limit}")
        frame = Frame.model_validate_json(await reader.readexactly(size))
    except asyncio.IncompleteReadError:
        raise ConnectionResetError("the connection closed") from None
    except ValidationError as error:
        raise FrameError(f"not a frame: {first_problem(error)}") from None
    if frame.v != VERSION:
        raise FrameError(f"protocol version {frame.v} is not supported; this is version {VERSION}")
    return frame


def first_problem(error: ValidationError) -> str:
    """Where and why validation failed, without the value, which may be a secret."""
    problem = error.errors()[0]
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['msg']}" if place else problem["msg"]


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """An address for `path` that fits the 108 bytes of a Unix socket name, however deep its folder."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
