"""Whether one rule's cause is present: delays, hysteresis and gaps."""

from dataclasses import dataclass, field

from appliance.alarms.measures import Measure
from appliance.alarms.policy import Rule

# A dropout this short does not restart the delay, or a flickering probe could never alarm.
BRIDGE_S = 10.0


@dataclass(slots=True)
class Condition:
    """`changing_since` is when the evidence for the opposite of `present` began."""

    present: bool = False
    changing_since: float | None = None
    unknown_since: float | None = None
    baseline: float = 0.0
    recent: list[tuple[float, float]] = field(default_factory=list)

    def step(self, rule: Rule, measure: Measure | None, now: float) -> float | None:
        """Take the measure as it stands. Returns when this could next change with no new reading."""
        evidence = None if measure is None else self._evidence(rule, measure, now)
        if evidence is None:
            if self.unknown_since is None:
                self.unknown_since = now
            if self.present:
                self.changing_since = None
            return None
        if self.unknown_since is not None and now - self.unknown_since > BRIDGE_S:
            self.changing_since = None
        self.unknown_since = None
        if not evidence:
            self.changing_since = None
            return None
        if self.changing_since is None:
            self.changing_since = now
        due = round(self.changing_since + (rule.clear_for_s if self.present else rule.for_s), 3)
        if now < due:
            return due
        self.present, self.changing_since = not self.present, None
        return None

    def _evidence(self, rule: Rule, measure: Measure, now: float) -> bool | None:
        """Does the measure speak for a change? None if it cannot say."""
        value, doubt = measure.value, measure.doubt
        if rule.fall_within_s:
            value = doubt = self._fall(rule, value, now)
        if self.present:
            return rule.clear_when.holds(value) and rule.clear_when.holds(doubt)
        if rule.raise_when.holds(value):
            return True
        return None if rule.raise_when.holds(doubt) else False

    def _fall(self, rule: Rule, value: float, now: float) -> float:
        """The percentage below baseline. The value that held at the window's start counts as in it."""
        if self.present:
            self.recent.clear()
        else:
            if not self.recent or self.recent[-1][1] != value:
                self.recent.append((now, value))
            while len(self.recent) > 1 and self.recent[1][0] <= now - rule.fall_within_s:
                del self.recent[0]
            self.baseline = max(earlier for _, earlier in self.recent)
        if self.baseline <= 0 or self.baseline < rule.least_baseline:
            return 0.0
        return round(100 * (1 - value / self.baseline), 6)
