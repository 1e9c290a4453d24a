"""How long a value or a feed counts as current."""

from dataclasses import dataclass, field

from pydantic import PositiveFloat

from appliance.config.strict import Strict

MISSED_INTERVALS = 2.5
SHORTEST_LIMIT_S = 15.0
BURST_S = 0.5
INTERVALS_KEPT = 8
INTERVALS_TO_KNOW = 3


class Freshness(Strict):
    """Seconds, for one setting. All but `first` are named after a kind of signal."""

    first: PositiveFloat
    continuous: PositiveFloat
    cuff: PositiveFloat
    spot: PositiveFloat
    charted: PositiveFloat
    laboratory: PositiveFloat


@dataclass(slots=True)
class Cadence:
    """The usual interval of a stream, learnt from its last few arrivals."""

    last: float
    intervals: list[float] = field(default_factory=list)
    usual: float | None = None  # The second longest, so that one outage does not stretch it.

    def note(self, at: float) -> None:
        if at - self.last >= BURST_S:
            intervals = self.intervals
            intervals.append(round(at - self.last, 3))
            del intervals[:-INTERVALS_KEPT]
            self.last = at
            self.usual = sorted(intervals)[-2] if len(intervals) >= INTERVALS_TO_KNOW else None

    def limit(self, freshness: Freshness) -> float:
        """The silence after which the stream is stale."""
        if self.usual is not None:
            limit = max(SHORTEST_LIMIT_S, MISSED_INTERVALS * self.usual)
        else:
            limit = max(freshness.first, MISSED_INTERVALS * max(self.intervals, default=0))
        return min(limit, freshness.continuous)
