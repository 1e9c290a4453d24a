"""What every feed does with a frame, and with a failure."""

import asyncio
import logging
import os
import traceback
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.clinical.site_map import Target, apply_map
from drivers.protocols.values import MAX_TEXT, Unreadable
from drivers.transports.feed import FeedHealth, Sink

RETRY_S = 1.0

_log = logging.getLogger(__name__)


class Intake:
    """Carries one feed's reports to the core, and keeps its counts."""

    def __init__(
        self,
        *,
        name: str,
        bed: str | None,
        health: FeedHealth,
        sink: Sink,
        site_map: Mapping[str, Target] | None = None,
    ) -> None:
        self.name = name
        self.now = sink.now
        self._bed = bed
        self._site_map = site_map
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
            self._health.last_good = self.now()

    def received(self, data: bytes) -> None:
        """Count raw bytes, and hand them to any capture, in the form that `vigil decode` reads."""
        self._health.bytes_received += len(data)
        for tap in self._health.taps:
            tap(data)

    def deliver(self, report: Report) -> Awaitable[None]:
        if report.device_time is not None:
            self._health.clock_drift_s = report.device_time - self.now()
        if self._site_map:
            report = replace(report, readings=apply_map(report.readings, self._site_map))
        if self._bed is not None:
            report = replace(report, bed=self._bed, bed_names=())
        return self._sink.deliver(report)

    def notify(self, notice: Notice) -> Awaitable[None]:
        """A hospital names its own beds. The feed's bed serves only for an admission that names none."""
        if self._site_map:
            results = tuple(
                result.model_copy(update={"reading": apply_map([result.reading], self._site_map)[0]})
                for result in notice.record.results
            )
            notice = notice.model_copy(
                update={"record": notice.record.model_copy(update={"results": results})}
            )
        if self._bed is not None and notice.kind == "admit" and not notice.beds:
            notice = notice.model_copy(update={"beds": (self._bed,)})
        return self._sink.notify(notice)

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
