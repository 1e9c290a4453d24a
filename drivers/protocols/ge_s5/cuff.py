"""When a cuff pressure was measured. The monitor repeats the last one in every record."""

from drivers.protocols.ge_s5.layout import CUFF_OLD_AFTER_S

_SLACK_S = 10


class CuffClock:
    """`announced` is the time in the latest auxiliary subrecord, or 0."""

    def __init__(self) -> None:
        self.announced = 0
        self._result: tuple[int, ...] | None = None
        self._was_old = False
        self._measured: int | None = None
        self._superseded = 0

    def measured(self, result: tuple[int, ...], *, is_old: bool, now: int) -> int | None:
        """The time of this result on the monitor's clock, or None if it is old and nothing says how old."""
        clock_went_back = self._measured is not None and self._measured > now
        if result != self._result or (self._was_old and not is_old) or clock_went_back:
            # The auxiliary time may lag behind a new result, and then still belongs to the one before.
            self._superseded = 0 if clock_went_back else self._measured or 0
            self._measured = None if is_old else now
        self._result, self._was_old = result, is_old
        fits_age_bit = is_old or now - self.announced <= CUFF_OLD_AFTER_S + _SLACK_S
        if self._superseded < self.announced <= now and fits_age_bit:
            self._measured = self.announced
        return self._measured
