"""The clocks that are passed in."""

import time
from pathlib import Path
from typing import Protocol


class Clock(Protocol):
    boot: str  # Readings of `now` can be compared only while this is the same.

    def now(self) -> float:
        """Seconds that never jump or run backwards. For durations."""

    def utc(self) -> float:
        """Seconds since 1970, by the calendar. For records."""


class SystemClock:
    def __init__(self) -> None:
        self.boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def now(self) -> float:
        # Unlike time.monotonic, this keeps counting while the machine is suspended.
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def utc(self) -> float:
        return time.time()


class ManualClock:
    """Moves only when told to: a recording's time in a replay."""

    def __init__(self, epoch: float) -> None:
        self.boot = "manual"
        self.elapsed = 0.0
        self._epoch = epoch

    def now(self) -> float:
        return self.elapsed

    def utc(self) -> float:
        return self._epoch + self.elapsed
