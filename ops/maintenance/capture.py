"""One feed's raw bytes, saved for `vigil decode`."""

import asyncio
import base64
import os
import shlex
from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from pathlib import Path

from appliance.api import methods
from appliance.api.client import CallFailed, Client
from appliance.api.messages import Capture
from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from ops.maintenance.checks import Check

MAX_BYTES = 64 * 1024 * 1024
GRACE_S = 20


class Recording:
    """Held in memory until the end, so that a full disk cannot break the feed that it is taken from."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.data = bytearray()

    @property
    def full(self) -> bool:
        return len(self.data) >= MAX_BYTES

    def add(self, data: bytes) -> None:
        self.data += data[: MAX_BYTES - len(self.data)]

    def check(self, protocol: str) -> Check:
        decode = shlex.join(["vigil", "decode", "--protocol", protocol, str(self.path.absolute())])
        lines = [
            f"{len(self.data):,} bytes" + (", cut off at the limit" if self.full else ""),
            "It holds patient data, unencrypted. Delete it when you have finished.",
            f"Read it with: {decode}",
        ]
        if not self.data:
            lines = ["Nothing arrived, so no file was kept."]
        facts = {"bytes": len(self.data), "truncated": self.full, "decode": decode if self.data else None}
        return Check(str(self.path), lines, facts=facts)


@contextmanager
def recording(path: Path) -> Iterator[Recording]:
    """To a new file that only its owner can read. What has arrived is kept even if we are interrupted."""
    taken = Recording(path)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        try:
            yield taken
        finally:
            file.write(taken.data)
            if not taken.data:
                path.unlink()


async def record_from_daemon(state: StateDir, feed: str, seconds: float, taken: Recording) -> None:
    try:
        with closing(await Client.connect(state.socket)) as client:
            stream = client.stream(methods.CAPTURE, Capture(feed=feed, seconds=seconds))
            async with asyncio.timeout(seconds + GRACE_S), aclosing(stream):
                async for part in stream:
                    taken.add(base64.b64decode(part.base64))
                    if taken.full:
                        break
    except CallFailed as error:
        raise Refused(f"the daemon would not capture: {error}") from None
    except OSError:
        raise Refused(f"the daemon on {state.root} stopped answering during the capture") from None
