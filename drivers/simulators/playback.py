"""Playing a recorded case through a simulated device."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator

from drivers.clinical.reading import Report
from drivers.recordings.case import Moment

SOURCE = "simulator"


def reports(
    moments: Iterable[Moment], *, start: int, bed: str | None, patient: str, seconds: float | None = None
) -> Iterator[Report]:
    """One report for each moment, at device time `start + t_s`, for `seconds` from the first moment."""
    first = None
    for t_s, readings in moments:
        first = t_s if first is None else first
        if seconds is not None and t_s - first > seconds:
            return
        yield Report(
            source=SOURCE,
            readings=tuple(
                reading._replace(
                    device_time=start + (t_s if reading.device_time is None else reading.device_time)
                )
                for reading in readings
            ),
            device_time=start + t_s,
            bed=bed,
            patient=patient,
            simulated=True,
        )


async def paced(timed: Iterable[Report], speed: float) -> AsyncIterator[Report]:
    """Each report when it is due at `speed` times real time, or at once if `speed` is 0."""
    origin = None
    for report in timed:
        if speed and report.device_time is not None:
            due = report.device_time / speed
            origin = time.monotonic() - due if origin is None else origin
            await asyncio.sleep(max(0, origin + due - time.monotonic()))
        else:
            await asyncio.sleep(0)
        yield report
