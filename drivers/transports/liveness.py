"""Whether a device is giving values, and if not, how far its bytes get. A pulled cable gives only silence."""

import math
from dataclasses import dataclass

_REJECTIONS_FOR_NOISE = 3


@dataclass(slots=True)
class Liveness:
    """`limit_s` is the silence that ends a working link. `patience_s` is the wait between fresh attempts."""

    limit_s: float
    patience_s: float
    attempted: float
    last_values: float = -math.inf
    last_frame: float = -math.inf
    last_byte: float = -math.inf
    unframed_since: float | None = None
    rejected_in_a_row: int = 0

    def bytes_came(self, now: float) -> None:
        if self.unframed_since is None or now - self.last_byte > self.limit_s:
            self.unframed_since = now
        self.last_byte = now

    def frame_came(self, now: float, *, had_values: bool) -> None:
        self.last_frame, self.unframed_since, self.rejected_in_a_row = now, None, 0
        if had_values:
            self.last_values = now

    def is_live(self, now: float) -> bool:
        return now - self.last_values < self.limit_s

    def should_restart(self, now: float) -> bool:
        """True once when values stop, and then once in each `patience_s`."""
        if self.is_live(now) or (
            self.attempted > self.last_values and now - self.attempted < self.patience_s
        ):
            return False
        self.attempted = now
        return True

    def why_not(self, now: float) -> str:
        if now - self.last_frame < self.limit_s:
            return "the device answers, but sends no values"
        if now - self.last_byte >= self.limit_s or self.unframed_since is None:
            return "silent: no bytes arrive"
        if (
            self.rejected_in_a_row >= _REJECTIONS_FOR_NOISE
            or now - self.unframed_since >= self.patience_s / 2
        ):
            return "noise only: likely the wrong speed, parity or protocol"
        return "waiting for a whole frame"
