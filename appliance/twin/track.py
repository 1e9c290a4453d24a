"""One signal of one stay. Times are on the stay's clock."""

from dataclasses import dataclass, field
from statistics import median

from appliance.twin.freshness import Cadence
from drivers.clinical.reading import Reading

RECENT_S = 300
SAMPLE_EVERY_S = 5


@dataclass(slots=True)
class Track:
    """`last_valid` is a time and a value, kept so that losing a signal is not taken for recovery."""

    reading: Reading
    sender: str
    measured: float
    expires: float
    cadence: Cadence
    rival: bool = False
    last_valid: tuple[float, float | str] | None = None
    recent: list[tuple[float, float]] = field(default_factory=list)
    typical: float | None = None  # The median of `recent`.

    def sample(self, at: float, value: float) -> None:
        """Keep a thinned five minutes, which end with the latest sample rather than with the clock."""
        if self.recent and at < self.recent[-1][0] + SAMPLE_EVERY_S:
            return
        self.recent.append((at, value))
        while self.recent[0][0] <= at - RECENT_S:
            del self.recent[0]
        self.typical = median([earlier for _, earlier in self.recent])
