"""How a command reaches the core."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from appliance.api.client import CallFailed, Client
from appliance.api.methods import Method, Reply, Request
from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError, Refused

ANSWER_WITHIN_S = 20


class NotRunning(Refused):
    pass


@asynccontextmanager
async def daemon(state: StateDir) -> AsyncIterator[Client]:
    """A connection to the running daemon, with its failures turned into the command's."""
    try:
        client = await Client.connect(state.socket)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NotRunning(f"no daemon is running on {state.root}; start one with `vigil serve`") from None
    try:
        async with asyncio.timeout(ANSWER_WITHIN_S):
            yield client
    except CallFailed as error:
        raise (InputError if error.code == "invalid" else Refused)(str(error)) from None
    except (TimeoutError, ConnectionError):
        raise Refused(f"the daemon on {state.root} did not answer") from None
    finally:
        client.close()


async def ask_core(state: StateDir, method: Method[Request, Reply], request: Request) -> Reply:
    """Call the daemon if it runs, else the same core in this process, with no beds or feeds."""
    with suppress(NotRunning):
        async with daemon(state) as client:
            return await client.call(method, request)

    from appliance.daemon.serve import office

    async with office(state), daemon(state) as client:
        return await client.call(method, request)
