"""Safety rule 1, for the disk: the event loop hands work to one thread and never waits for it."""

import asyncio
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from appliance.audit.checkpoint import Checkpoint
from appliance.audit.record import Entry
from appliance.clock import Clock
from appliance.store.state import Batch, Document
from appliance.store.storage import Storage, Work

log = logging.getLogger(__name__)

STALL_S = 0.5
RETRY_S = 0.25
CLOSE_WITHIN_S = 10
MAX_WAITING = 20_000

T = TypeVar("T")
_Waiter = tuple[asyncio.Future[Any], Callable[[], object]]


class Journal:
    """Call it on the event loop's thread. Past `MAX_WAITING`, work is counted as lost and dropped."""

    def __init__(self, storage: Storage, clock: Clock) -> None:
        self._storage = storage
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._changed = threading.Condition()
        self._work = Work()
        self._waiters: list[_Waiter] = []
        self._wanted = self._waking = False
        self._busy_since: float | None = None
        self._error: str | None = None
        self._in_gap = False
        self._closing = False
        self._lost: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)

    def start(self) -> None:
        """From here on, only the writer thread touches the storage."""
        self._thread.start()

    @property
    def audit_records(self) -> int:
        return self._storage.audit.size

    def trouble(self, patience_s: float = STALL_S) -> str | None:
        """Why storage cannot be relied on just now, if it cannot."""
        since = self._busy_since
        if self._error is None and since is not None and time.monotonic() - since > patience_s:
            return "the disk is not answering"
        return self._error

    def record(
        self,
        kind: str,
        body: Mapping[str, object],
        stay: str | None = None,
        actor: str = "core",
        ref: str = "",
    ) -> None:
        with self._changed:
            if len(self._work.entries) >= MAX_WAITING:
                self._lost["audit_records"] += 1
            else:
                self._add(Entry(self._clock.utc(), kind, body, stay, actor, ref))

    def record_durably(
        self,
        kind: str,
        body: Mapping[str, object],
        stay: str | None = None,
        actor: str = "core",
        ref: str = "",
    ) -> asyncio.Future[int]:
        """Never dropped. The result is the record's `seq`, once it is on disk."""
        with self._changed:
            work = self._work
            place = len(work.entries)
            self._add(Entry(self._clock.utc(), kind, body, stay, actor, ref))
            return self._after_commit(lambda: work.first_seq + place)

    def save(self, document: Document) -> None:
        with self._changed:
            self._work.documents[document.kind, document.id] = document
            self._wake()

    def store(self, batch: Batch) -> None:
        with self._changed:
            if len(self._work.batches) >= MAX_WAITING:
                self._lost["readings"] += len(batch.readings)
            else:
                self._work.batches.append(batch)
                self._wake()

    def committed(self) -> asyncio.Future[None]:
        """Finishes when everything handed over so far is on disk."""
        return self._after_commit(lambda: None)

    async def committed_or_stalled(self) -> bool:
        """Whether it was committed."""
        if self.trouble() is None:
            with suppress(TimeoutError):
                async with asyncio.timeout(STALL_S):
                    await self.committed()
                return True
        return False

    def checkpoint(self) -> asyncio.Future[Checkpoint]:
        return self._after_commit(lambda: self._storage.checkpoint(self._clock.utc()))

    async def close(self) -> None:
        """Write what is left and sign it, unless the disk will not let us."""
        try:
            await asyncio.wait_for(self.checkpoint(), CLOSE_WITHIN_S)
        except TimeoutError:
            log.error("stopping with records unwritten: %s", self.trouble())
            return
        finally:
            with self._changed:
                self._closing = True
                self._wake()
        await asyncio.to_thread(self._thread.join, CLOSE_WITHIN_S)

    def _add(self, entry: Entry) -> None:
        self._work.entries.append(entry)
        self._wake()

    def _wake(self) -> None:
        """Only once the loop has sent out its alarms, since the writer would compete for the interpreter."""
        if not self._waking:
            self._waking = True
            self._loop.call_later(0, self._start_writing)

    def _start_writing(self) -> None:
        with self._changed:
            self._waking, self._wanted = False, True
            self._changed.notify()

    def _after_commit(self, result: Callable[[], T]) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()
        with self._changed:
            self._waiters.append((future, result))
            self._wake()
        return future

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._wanted, timeout=1)
                if self._closing:
                    break
                work, waiters = self._work, self._waiters
                self._work, self._waiters, self._wanted = Work(), [], False
            self._write(work, waiters)
        self._storage.close()

    def _write(self, work: Work, waiters: list[_Waiter]) -> None:
        started = self._busy_since = time.monotonic()
        failure = None
        while not self._closing:
            try:
                self._storage.commit(work, self._clock.utc())
                while waiters:
                    future, result = waiters[0]
                    self._loop.call_soon_threadsafe(_resolve, future, result())
                    del waiters[0]
                if not self._closing:
                    self._storage.keep_house(self._clock.utc())
                break
            except Exception as error:  # noqa: BLE001 - whatever it is, it must be shown, not end the thread
                if self._error is None:
                    log.error("storage failed: %s", error)
                failure = self._error = str(error) or type(error).__name__
                time.sleep(RETRY_S)
        self._busy_since = self._error = None
        self._record_gap(time.monotonic() - started, failure)

    def _record_gap(self, seconds: float, failure: str | None) -> None:
        with self._changed:
            # On a disk that is always slow, recording one gap must not keep making the next.
            was_in_gap, self._in_gap = self._in_gap, seconds > STALL_S
            if failure or self._lost or (self._in_gap and not was_in_gap):
                body = {"seconds": round(seconds, 1), "cause": failure or "stalled", "lost": dict(self._lost)}
                self._lost.clear()
                self._work.entries.append(Entry(self._clock.utc(), "storage.gap", body))
                self._wanted = True


def _resolve(future: asyncio.Future[T], result: T) -> None:
    if not future.done():
        future.set_result(result)
