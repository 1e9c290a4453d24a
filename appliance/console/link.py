"""The connection to the core: watch it, notice when it fails, reconnect, and carry calls."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from appliance.api import methods
from appliance.api.client import CallFailed, Client
from appliance.api.messages import Change, Empty, Sign, Signed, SignIn, UserView
from appliance.api.methods import Method, Reply, Request

SILENCE_S = 3.0
RETRY_S = 0.5
ANSWER_WITHIN_S = 20.0


@dataclass(frozen=True)
class DemoUser:
    """A clinician whom the console signs in by itself, and whose PIN it shows."""

    user: str
    password: str = field(repr=False)
    pin: str = field(repr=False)


class NoAnswer(Exception):
    """A call got no usable reply. Its text is fit to show."""


class Link:
    """`user` is whoever has signed in on the present connection."""

    def __init__(self, socket: Path, demo: DemoUser | None) -> None:
        self.demo = demo
        self.user: UserView | None = None
        self._socket = socket
        self._client: Client | None = None

    async def run(self, changed: Callable[[Change], None], lost: Callable[[str], None]) -> None:
        """Report each change, and each loss with its cause, until cancelled."""
        while True:
            lost(await self._connection(changed))
            await asyncio.sleep(RETRY_S)

    async def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        """Raises `CallFailed` or `NoAnswer`."""
        if self._client is None:
            raise NoAnswer("Not done: there is no connection to the daemon.")
        try:
            async with asyncio.timeout(ANSWER_WITHIN_S):
                return await self._client.call(method, request)
        except (OSError, ValidationError):
            raise NoAnswer("The daemon did not answer. Check whether this was done.") from None
        except CallFailed as error:
            if error.code == "sign_in":
                self.user = None
            raise

    async def sign_in(self, user: str, password: str) -> None:
        self.user = await self.call(methods.SIGN_IN, SignIn(user=user, password=password))

    async def sign_out(self) -> None:
        await self.call(methods.SIGN_OUT, Empty())
        self.user = None

    async def sign(self, request: Sign) -> Signed:
        try:
            return await self.call(methods.SIGN, request)
        except CallFailed as error:
            if error.code != "sign_in" or self.demo is None:
                raise
            await self.sign_in(self.demo.user, self.demo.password)
            return await self.call(methods.SIGN, request)

    async def _connection(self, changed: Callable[[Change], None]) -> str:
        """One connection from start to end. Returns why it ended."""
        try:
            client = self._client = await Client.connect(self._socket)
        except PermissionError:
            return "this account may not open the daemon's socket"
        except OSError:
            return "the daemon is not running"
        greeting = asyncio.create_task(self._sign_in_demo())
        try:
            return await self._watch(client, changed)
        except TimeoutError:
            return "the daemon has stopped answering"
        except (OSError, StopAsyncIteration):
            return "the connection to the daemon was lost"
        except (CallFailed, ValidationError):
            return "the daemon's answer was not usable"
        finally:
            greeting.cancel()
            client.close()
            self._client = self.user = None

    async def _watch(self, client: Client, changed: Callable[[Change], None]) -> str:
        expected = itertools.count()
        async with aclosing(client.stream(methods.WATCH, Empty())) as changes:
            while True:
                async with asyncio.timeout(SILENCE_S):
                    change = await anext(changes)
                if change.number != next(expected):
                    return "an update from the daemon was missed"
                changed(change)

    async def _sign_in_demo(self) -> None:
        if self.demo is not None:
            with suppress(CallFailed, NoAnswer):  # The first signature tries again, and shows the error.
                await self.sign_in(self.demo.user, self.demo.password)
