"""What every feed does with a frame, and with a failure."""

import asyncio
import logging
import os
import traceback
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.protocols.values import MAX_TEXT, Unreadable
from drivers.transports.feed import FeedHealth, Sink

RETRY_S = 1.0

_log = logging.getLogger(__name__)


class Intake:
    """Carries one feed's reports to the core, and keeps its counts."""

    def __init__(self, *, name: str, bed: str | None, health: FeedHealth, sink: Sink) -> None:
        self.name = name
        self.now = sink.now
        self._bed = bed
        self._health = health
        self._sink = sink

    @contextmanager
    def frame(self) -> Iterator[None]:
        """Count the frame handled inside as good or rejected. No frame can end the feed."""
        try:
            yield
        except (Unreadable, Refused) as error:
            self.reject(str(error))
        except Exception as error:  # noqa: BLE001
            # The exception's text may quote a patient's data, so only its type and place are kept.
            place = "".join(traceback.format_tb(error.__traceback__))
            _log.error("feed %s: %s while handling a frame\n%s", self.name, type(error).__name__, place)
            self.reject(f"internal error ({type(error).__name__})")
        else:
            self._health.frames += 1

    def deliver(self, report: Report) -> Awaitable[None]:
        return self._sink.deliver(report if self._bed is None else replace(report, bed=self._bed))

    def reject(self, reason: str) -> None:
        self._health.rejected += 1
        self._health.last_rejection = reason[:MAX_TEXT]


def cause(error: BaseException) -> str:
    """Why a socket or port failed, in the system's words and without asyncio's additions."""
    if isinstance(error, OSError) and error.errno is not None and error.errno > 0:
        return os.strerror(error.errno)
    if isinstance(error, TimeoutError):
        return "no answer"
    return getattr(error, "strerror", None) or type(error).__name__


async def cancel(*tasks: asyncio.Task[None] | None) -> None:
    """End tasks and wait until they have cleaned up."""
    running = [task for task in tasks if task is not None]
    for task in running:
        task.cancel()
    await asyncio.gather(*running, return_exceptions=True)
