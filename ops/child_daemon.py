"""A real `vigil serve`, as a child that ends with us."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from appliance.api.client import Client
from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused

START_WITHIN_S = 60
STOP_WITHIN_S = 15


@asynccontextmanager
async def child_daemon(config: Path, state: StateDir) -> AsyncIterator[Client]:
    """Its log goes to a file beside `config`, and leaves the terminal to us."""
    log = config.with_name("serve.log")
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *(
                sys.executable,
                "-P",
                "-m",
                __name__,
                str(os.getpid()),
                "--config",
                config,
                "--state",
                state.root,
            ),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        client = await _connect(process, state, log)
        try:
            yield client
        finally:
            client.close()
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        try:
            await asyncio.wait_for(process.wait(), STOP_WITHIN_S)
        except TimeoutError:
            process.kill()
            await process.wait()


async def _connect(process: asyncio.subprocess.Process, state: StateDir, log: Path) -> Client:
    with suppress(TimeoutError):
        async with asyncio.timeout(START_WITHIN_S):
            while process.returncode is None:
                with suppress(OSError):
                    if state.lock.read_text() == str(process.pid):  # Never another daemon's socket.
                        return await Client.connect(state.socket)
                await asyncio.sleep(0.05)
    said = log.read_text(errors="replace").splitlines() or ["the daemon did not start"]
    raise Refused(said[-1].removeprefix("vigil: "))


if __name__ == "__main__":
    from appliance.workers.sandbox import die_with
    from ops.commands.main import run

    die_with(int(sys.argv[1]))
    sys.exit(run(["serve", *sys.argv[2:]]))
