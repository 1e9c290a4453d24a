"""The core's hold on one worker: start it, ping it, and replace it when it dies or hangs."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from appliance.api.client import CallFailed, Client
from appliance.api.messages import Empty
from appliance.api.methods import Method, Reply, Request
from appliance.hooks import Hook
from appliance.workers.messages import PING, Health
from drivers.clinical.errors import InputError, Refused

log = logging.getLogger(__name__)

PING_EVERY_S = 0.5
ANSWER_WITHIN_S = 5.0
STARTING_ANSWER_WITHIN_S = 30.0
LOAD_WITHIN_S = 600.0
OVERDUE_LIMIT_S = 10.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 30.0
STEADY_S = 10.0

State = Literal["starting", "ready", "down", "unavailable", "disabled"]


class WorkerFailed(Exception):
    """Its text is fit for the console."""


class WorkerLink:
    """`arguments` gives the worker's own, or raises `Refused`. None means that the worker is switched off."""

    def __init__(self, name: str, folder: Path, arguments: Callable[[], list[str]] | None) -> None:
        self.name = name
        self.state: State = "starting" if arguments else "disabled"
        self.detail = ""
        self.health = Health(state="starting")
        self.pid: int | None = None
        self.changed: Hook[[WorkerLink]] = Hook()
        self.ready = asyncio.Event()
        self._socket = folder / f"{name}.sock"
        self._arguments = arguments
        self._client: Client | None = None

    async def call(self, method: Method[Request, Reply], request: Request) -> Reply:
        if self._client is None or self.state != "ready":
            raise WorkerFailed(f"the {self.name} worker is {self.state}")
        try:
            return await self._client.call(method, request)
        except CallFailed as error:
            raise WorkerFailed(str(error)) from None
        except (OSError, ValidationError):
            raise WorkerFailed(f"the {self.name} worker stopped answering") from None

    async def supervise(self) -> None:
        """Until cancelled. After a failure the state stays "down" until a new worker is ready."""
        wait = FIRST_RETRY_S
        while self._arguments is not None:
            started = time.monotonic()
            try:
                await self._run(await asyncio.to_thread(self._arguments))
            except (Refused, InputError) as error:
                self._set("unavailable", str(error))
            except OSError as error:
                self._set("down", f"it could not be started: {error.strerror}")
            if self.state == "down" and time.monotonic() - started > STEADY_S:
                wait = FIRST_RETRY_S
            await asyncio.sleep(wait)
            wait = min(2 * wait, LONGEST_RETRY_S)

    async def _run(self, arguments: list[str]) -> None:
        self._socket.unlink(missing_ok=True)
        module = f"appliance.workers.{self.name}"
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", module, str(self._socket), str(os.getpid()), *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            process_group=0,  # Not a session, which the scheduler would give a full share of its own.
        )
        self.pid = process.pid
        try:
            await self._attend(await self._connect(process))
        except TimeoutError:
            self._set("down", "it hung")
        except (OSError, CallFailed, ValidationError):
            self._set("down", "it died")
        finally:
            if self._client is not None:
                self._client.close()
            self._client = self.pid = None
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _connect(self, process: asyncio.subprocess.Process) -> Client:
        async with asyncio.timeout(STARTING_ANSWER_WITHIN_S):
            while process.returncode is None:
                with suppress(OSError):
                    self._client = await Client.connect(self._socket)
                    return self._client
                await asyncio.sleep(0.05)
        raise ConnectionRefusedError

    async def _attend(self, client: Client) -> None:
        started = time.monotonic()
        while True:
            async with asyncio.timeout(
                ANSWER_WITHIN_S if self.state == "ready" else STARTING_ANSWER_WITHIN_S
            ):
                health = await client.call(PING, Empty())
            if health.state == "unavailable":
                raise Refused(health.detail)
            if health.state == "ready":
                self.health = health
                self._set("ready", "")
            loading_s = time.monotonic() - started if health.state == "starting" else 0
            if health.overdue_s > OVERDUE_LIMIT_S or loading_s > LOAD_WITHIN_S:
                raise TimeoutError
            await asyncio.sleep(PING_EVERY_S if health.state == "ready" else 0.1)

    def _set(self, state: State, detail: str) -> None:
        if (state, detail) == (self.state, self.detail):
            return
        self.state, self.detail = state, detail
        if state == "ready":
            self.ready.set()
        else:
            self.ready.clear()
            log.warning("the %s worker is %s, and monitoring goes on: %s", self.name, state, detail)
        self.changed(self)
