"""A stay's own clock: seconds since it opened, to the millisecond, never running backwards."""

from dataclasses import dataclass, replace

# A simulated stay waits this long for its feed, so a busy machine does not look like a silent monitor.
FEED_GRACE_S = 5.0
REWOUND_S = 120.0


@dataclass(slots=True)
class Timeline:
    """It read `base` when the machine's clock read `anchor`.

    With `follows_feed`, which only a simulated daemon sets, one feed's time stamps move it instead.
    """

    anchor: float
    follows_feed: bool
    base: float = 0.0
    leader: str | None = None
    leader_origin: float = 0.0

    def at(self, machine_now: float) -> float:
        grace = FEED_GRACE_S if self.leader is not None else 0.0
        return round(self.base + max(0.0, machine_now - self.anchor - grace), 3)

    def peek(self, source: str, stamp: float | None, machine_now: float) -> float:
        """The time that a message would be given."""
        return (
            replace(self).on_message(source, stamp, machine_now)
            if self.follows_feed
            else self.at(machine_now)
        )

    def on_message(self, source: str, stamp: float | None, machine_now: float) -> float:
        now = self.at(machine_now)
        if not self.follows_feed or stamp is None:
            return now
        if source != self.leader and self.leader is not None and machine_now - self.anchor < FEED_GRACE_S:
            return now
        if source != self.leader or stamp - self.leader_origin < now - REWOUND_S:
            self.leader, self.leader_origin = source, stamp - now
        self.base, self.anchor = max(now, round(stamp - self.leader_origin, 3)), machine_now
        return self.base
