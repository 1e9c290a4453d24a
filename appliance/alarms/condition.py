"""Whether one rule's cause is present: delays, hysteresis, gaps and worsening."""

from dataclasses import dataclass, field

from appliance.alarms.measures import Measure
from appliance.alarms.policy import Rule

# A dropout this short does not restart the delay, or a flickering probe could never alarm.
BRIDGE_S = 120.0
WORSE_FOR_S = 20.0


@dataclass(slots=True)
class Condition:
    """`level` counts the times that this episode has worsened, each measured from `reference`."""

    present: bool = False
    limit: float = 0.0
    level: int = 0
    reference: float = 0.0
    beyond_since: float | None = None  # the limit or, once present, the next step of worsening
    unknown_since: float | None = None
    quiet_since: float | None = None
    recovered_since: float | None = None
    reached: float | None = None
    baseline: float = 0.0
    recent: list[tuple[float, float]] = field(default_factory=list)

    @property
    def recovering(self) -> bool:
        return self.quiet_since is not None

    def step(self, rule: Rule, measure: Measure, now: float) -> float | None:
        """Take the measure as it stands. Returns when this could next change with no new reading."""
        value, doubt = measure.value, measure.doubt
        if rule.fall_within_s and value is not None:
            value = doubt = self._fall(rule, value, now)
        limit, self.limit = self.limit, rule.raise_when.number
        if self.present and limit != self.limit and value is not None and not rule.raise_when.holds(value):
            self._end()  # It is the limit that has moved, so there is no recovery to wait for.
        if self.present:
            return self._while_present(rule, value, doubt, now, measure.as_of)
        beyond = value is not None and rule.raise_when.holds(value)
        suspected = measure.discredited is not None and rule.raise_when.holds(measure.discredited)
        if not (beyond or suspected) and (doubt is None or rule.raise_when.holds(doubt)):
            self.unknown_since = _since(self.unknown_since, now, holds=True)
            return None
        if self.unknown_since is not None and now - self.unknown_since > BRIDGE_S:
            self.beyond_since = None
        self.unknown_since = None
        self.beyond_since = _since(self.beyond_since, now, holds=beyond or suspected)
        if value is None or not beyond or self.beyond_since is None:
            return None
        due = round(self.beyond_since + rule.for_s, 3)
        if now < due:
            return due
        self.present, self.level, self.reference, self.beyond_since = True, 0, value, None
        return None

    def _while_present(
        self, rule: Rule, value: float | None, doubt: float | None, now: float, as_of: float | None
    ) -> float | None:
        if value is None or doubt is None:
            self.beyond_since = self.quiet_since = self.recovered_since = self.reached = None
            return None
        quiet = not (rule.raise_when.holds(value) or rule.raise_when.holds(doubt))
        recovered = rule.clear_when.holds(value) and rule.clear_when.holds(doubt)
        self.quiet_since = _since(self.quiet_since, now, holds=quiet)
        self.recovered_since = _since(self.recovered_since, now, holds=recovered)
        self.reached = _since(self.reached, now, holds=recovered or (quiet and self.reached is not None))
        further = self.reference - value if "<" in rule.raise_when.comparison else value - self.reference
        worse = rule.worse_by is not None and round(further, 6) >= rule.worse_by
        self.beyond_since = _since(self.beyond_since, now, holds=worse)
        if self.beyond_since is not None:
            due = round(self.beyond_since + min(WORSE_FOR_S, rule.for_s), 3)
            if now < due:
                return due
            self.level, self.reference, self.beyond_since = self.level + 1, value, None
        waits = (
            (self.recovered_since, rule.clear_for_s),
            (self.reached, rule.reached_for_s),
            (self.quiet_since, rule.quiet_for_s),
        )
        ends = [round(since + wait, 3) for since, wait in waits if since is not None and wait is not None]
        if not ends or (now if as_of is None else as_of) < min(ends):
            return min(ends, default=None)
        self._end()
        return None

    def _end(self) -> None:
        self.present = False
        self.beyond_since = self.quiet_since = self.recovered_since = self.reached = None

    def _fall(self, rule: Rule, value: float, now: float) -> float:
        """The percentage below baseline. The value that held at the window's start counts as in it."""
        long_unknown = self.unknown_since is not None and now - self.unknown_since > rule.fall_within_s
        if self.present or long_unknown:
            self.recent.clear()
        if not self.present:
            if not self.recent or self.recent[-1][1] != value:
                self.recent.append((now, value))
            while len(self.recent) > 1 and self.recent[1][0] <= now - rule.fall_within_s:
                del self.recent[0]
            self.baseline = max(earlier for _, earlier in self.recent)
        if self.baseline <= 0 or self.baseline < rule.least_baseline:
            return 0.0
        return round(100 * (1 - value / self.baseline), 6)


def _since(began: float | None, now: float, *, holds: bool) -> float | None:
    return None if not holds else now if began is None else began
