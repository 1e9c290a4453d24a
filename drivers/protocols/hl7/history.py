"""What earlier messages from a bed say about the age of this one's contents."""

from dataclasses import dataclass

from drivers.clinical.signals import SIGNALS, Kind
from drivers.protocols.hl7.times import OTHER_CLOCK_S
from drivers.protocols.values import Candidate

LATE_S = 120.0
"""An alarm older than this on arrival no longer says how the patient is."""

_CONTINUOUS = frozenset(name for name, signal in SIGNALS.items() if signal.kind is Kind.CONTINUOUS)
_CUFF = frozenset(name for name, signal in SIGNALS.items() if signal.kind is Kind.CUFF)


@dataclass(slots=True)
class History:
    """Of one device at one bed."""

    patient: str | None = None
    _clock: float | None = None
    _newest_stamp: float | None = None
    _stamp_arrived: float = 0.0
    _cuff: tuple[object, ...] = ()
    _cuff_arrived: float = 0.0

    def clock(self, sent: float | None, candidates: list[Candidate], now: float) -> float | None:
        """The time of sending on the clock that stamped these values, which may not be the header's."""
        live = (each.device_time for each in candidates if each.meaning and each.meaning[0] in _CONTINUOUS)
        newest_live = max(filter(None, live), default=None)
        if sent is not None and (newest_live is None or abs(sent - newest_live) < OTHER_CLOCK_S):
            self._clock = sent
        elif newest_live is not None:
            self._clock = newest_live
        elif (newest := max(filter(None, (each.device_time for each in candidates)), default=None)) is None:
            return None
        else:
            # Only a cuff's own time is to hand. When it is sent again, it has aged since it first came.
            if newest != self._newest_stamp:
                self._newest_stamp, self._stamp_arrived = newest, now
            return newest + now - self._stamp_arrived
        return self._clock

    def date_cuff(self, candidates: list[Candidate], clock: float, now: float) -> list[Candidate]:
        """For a monitor that gives a cuff no time of its own: the same numbers are the same measurement."""
        places = [place for place, each in enumerate(candidates) if each.meaning and each.meaning[0] in _CUFF]
        cuff = (self.patient, *((candidates[place].code, candidates[place].value) for place in places))
        if cuff != self._cuff:
            self._cuff, self._cuff_arrived = cuff, now
        first_seen = clock - (now - self._cuff_arrived)
        dated = list(candidates)
        for place in places:
            time = dated[place].device_time
            dated[place] = dated[place]._replace(device_time=min(time or first_seen, first_seen))
        return dated

    def is_late(self, raised: float | None, sent: float | None) -> bool:
        """Whether an alarm is well behind its own message, or behind values that have already come."""
        clocks = (clock for clock in (sent, self._clock) if clock is not None)
        return raised is not None and any(LATE_S < clock - raised < OTHER_CLOCK_S for clock in clocks)
