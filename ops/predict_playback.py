"""A recorded case played into a twin, without the daemon around it."""

from appliance.alarms.policy import AlarmPolicy
from appliance.alarms.watch import Watch
from appliance.twin.heard import Heard
from appliance.twin.identity import Identity
from appliance.twin.stay import Stay
from drivers.clinical.phase import FIRST_PHASE, ON_PUMP, Phase, Setting
from drivers.recordings.case import Case, Moment
from drivers.recordings.table import PHASE


class Playback:
    """Times are the recording's own. The stay's clock counts from `first`, as the daemon's would."""

    def __init__(self, case: Case, setting: Setting, policy: AlarmPolicy) -> None:
        self.stay = Stay("playback", "", setting, FIRST_PHASE[setting], Identity(None), 0, simulated=True)
        self.policy = policy
        self._moments = iter(case.moments)
        self.upcoming = next(self._moments, None)
        self.first = 0.0 if self.upcoming is None else self.upcoming.t_s
        self._last = -float("inf")
        self._recorded_phase: Phase | None = None
        self._watch: Watch | None = None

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
        return self.upcoming is not None or now <= self._last

    def elapsed(self, t_s: float) -> float:
        return round(t_s - self.first, 3)

    def _take(self, moment: Moment) -> None:
        stay, (t_s, readings) = self.stay, moment
        self._last = self.elapsed(t_s)
        self._advance(self._last)
        source = readings[0].source
        phase = next((reading.value for reading in readings if reading.signal == PHASE), None)
        if phase is not None:
            readings = tuple(reading for reading in readings if reading.signal != PHASE)
            self._enter(Phase(str(phase)))
        if readings:
            stay.observe(Heard(source, "", t_s, readings), self.policy.freshness[stay.setting], {})
            self._look()

    def _enter(self, phase: Phase) -> None:
        """The rules run only on the pump: they can end that phase, and nothing else bears on a forecast."""
        if phase is not self._recorded_phase:
            self._recorded_phase = self.stay.phase = phase
            self._watch = (self._watch or Watch()) if phase in ON_PUMP else None
            self._look()

    def _look(self) -> None:
        if self._watch is not None:
            self._watch.look(self.stay, self.policy)
            if self.stay.phase not in ON_PUMP:
                self._watch = None

    def _advance(self, now: float) -> None:
        if self._watch is not None:
            self._watch.advance(self.stay, self.policy, now)
        self.stay.now = max(self.stay.now, now)
