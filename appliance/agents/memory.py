"""What a role remembers of a stay, so that it asks once for each episode and again only on worsening."""

from dataclasses import dataclass, field

# Concerns that come back sooner than this belong to the same episode.
EPISODE_GAP_S = 1800


@dataclass(slots=True)
class Memory:
    """`shown` holds the concerns in the open proposal, `answered` those already signed or left to expire."""

    risk_raised: bool = False
    shown: set[str] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    calm_since: float | None = None
    model_causes: set[str] = field(default_factory=set)

    def note_risk(self, risk: float | None, above: float, settled: float) -> None:
        """No forecast is no news, not good news."""
        if risk is not None:
            self.risk_raised = risk >= settled if self.risk_raised else risk > above

    def is_worse(self, concerns: set[str], now: float) -> bool:
        if not concerns:
            if self.calm_since is None:
                self.calm_since = now
            return False
        if self.calm_since is not None and now - self.calm_since >= EPISODE_GAP_S:
            self.answered.clear()
        self.calm_since = None
        return bool(concerns - self.shown - self.answered)

    def closed(self, *, answered: bool) -> None:
        if answered:
            self.answered |= self.shown
        self.shown = set()
