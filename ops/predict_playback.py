"""A recorded case played into a twin, without the daemon around it."""

from appliance.alarms.policy import AlarmPolicy
from appliance.twin.heard import Heard
from appliance.twin.identity import Identity
from appliance.twin.stay import Stay
from drivers.clinical.phase import FIRST_PHASE, Phase, Setting
from drivers.recordings.case import Case, Moment
from drivers.recordings.table import PHASE
from models.features.window import STEP_S


class Playback:
    """Times are the recording's own. The stay's clock counts from `origin`, as it does in a replay."""

    def __init__(self, case: Case, setting: Setting, policy: AlarmPolicy) -> None:
        self.stay = Stay("playback", "", setting, FIRST_PHASE[setting], Identity(None), 0, simulated=True)
        self.policy = policy
        self._moments = iter(case.moments)
        self.upcoming = next(self._moments, None)
        self.first = self.upcoming.t_s if self.upcoming else case.span[0] if case.span else 0.0
        self._last = -float("inf")
        self.end = case.span[1] if case.span else self._last
        self.origin = grid_before(self.first)

    @property
    def age(self) -> float | None:
        return self.stay.vitals.number("age", self.stay.now)

    def reach(self, t_s: float) -> bool:
        """Play everything up to and including `t_s`, and nothing later. False if the case ended before it."""
        now = self.elapsed(t_s)
        while self.upcoming is not None and self.elapsed(self.upcoming.t_s) <= now:
            self._take(self.upcoming)
            self.upcoming = next(self._moments, None)
        self._advance(now)
        return self.upcoming is not None or now <= max(self._last, self.elapsed(self.end))

    def elapsed(self, t_s: float) -> float:
        return round(t_s - self.origin, 3)

    def _take(self, moment: Moment) -> None:
        stay, (t_s, readings) = self.stay, moment
        self._last = self.elapsed(t_s)
        self._advance(self._last)
        source = readings[0].source
        phase = next((reading.value for reading in readings if reading.signal == PHASE), None)
        if phase is not None:
            readings = tuple(reading for reading in readings if reading.signal != PHASE)
            stay.phase = Phase(str(phase))
        if readings:
            stay.observe(Heard(source, "", t_s, readings), self.policy.freshness[stay.setting], {})

    def _advance(self, now: float) -> None:
        self.stay.now = max(self.stay.now, now)


def grid_before(t_s: float) -> float:
    """Steps end on multiples of five minutes, so that a reading on the hour is in that hour's score."""
    return t_s // STEP_S * STEP_S
