"""How a command reaches the core."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appliance.api.client import CallFailed, Client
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
