"""All the rules for one stay.

Rules are looked at on each message and at the exact moments when a delay ends or a value turns stale.
So what they find depends on the readings alone, never on how often a timer ticks or how fast a replay runs.
"""

from dataclasses import dataclass, field

from appliance.alarms.condition import Condition
from appliance.alarms.lifecycle import AlarmEvent, AlarmList, Cause
from appliance.alarms.measures import NEWS2_SIGNALS, Measure, follow, measure
from appliance.alarms.policy import AlarmPolicy, Rule
from appliance.twin.identity import CLAIM_LASTS_S
from appliance.twin.stay import Stay


def technical(policy: AlarmPolicy, rule: str, detail: str = "") -> Cause:
    entry = policy.technical[rule]
    return Cause(rule, "technical", entry.priority, f"{entry.text}: {detail}" if detail else entry.text)


@dataclass(slots=True)
class Watch:
    alarms: AlarmList = field(default_factory=AlarmList)
    conditions: dict[str, Condition] = field(default_factory=dict)
    lost_since: dict[str, float] = field(default_factory=dict)
    due: float | None = None

    def advance(self, stay: Stay, policy: AlarmPolicy, to: float) -> list[AlarmEvent]:
        """Move the stay's time on. What falls due exactly at `to` waits for any reading made then."""
        events = []
        while self.due is not None and self.due < to:
            stay.now = self.due
            events += self.look(stay, policy)
        stay.now = max(stay.now, to)
        return events

    def look(self, stay: Stay, policy: AlarmPolicy) -> list[AlarmEvent]:
        present: dict[str, Cause] = {}
        moments = _expiries(stay, policy)
        for name, rule in policy.rules.items():
            if stay.phase in rule.off_in:
                self.conditions.pop(name, None)
                continue
            condition = self.conditions.get(name) or self.conditions.setdefault(name, Condition())
            found = measure(rule.measure, stay, policy, rule.forecasts)
            moments.append(condition.step(rule, found, stay.now))
            if condition.present:
                present[name] = self._cause(name, rule, found)
        silent = stay.vitals.silent_sources(stay.now)
        for source in silent:
            present[f"feed_silent:{source}"] = technical(policy, "feed_silent", source)
        talking = len(silent) < len(stay.vitals.sources)
        for name, due in self._losses(stay, policy, talking=talking).items():
            moments.append(due)
            if stay.now >= due:
                present[f"signal_lost:{name}"] = technical(policy, "signal_lost", policy.measures[name].label)
        if stay.disputed:
            present["identity_conflict"] = technical(policy, "identity_conflict")
        self.due = min((at for at in moments if at is not None and at > stay.now), default=None)
        return self.alarms.update(present, stay.now)

    def _cause(self, name: str, rule: Rule, found: Measure | None) -> Cause:
        """While it waits to clear, an alarm says so, lest a normal number stand beside the word "low"."""
        if found is None:
            detail = "no current value"
        elif self.conditions[name].changing_since is None:
            detail = found.shown
        else:
            detail = "recovering"
        return Cause(name, "alarm", rule.priority, f"{rule.text}: {detail}", rule.latches)

    def _losses(self, stay: Stay, policy: AlarmPolicy, *, talking: bool) -> dict[str, float]:
        """When each measure that has gone missing is due its technical alarm."""
        due = {}
        for name, spec in policy.measures.items():
            if spec.lost_after_s is None:
                continue
            tracks = (stay.vitals.tracks.get(signal) for signal in spec.signals)
            if talking and follow(spec, stay) is None and any(track and track.last_valid for track in tracks):
                due[name] = self.lost_since.setdefault(name, stay.now) + spec.lost_after_s
            else:
                self.lost_since.pop(name, None)
        return due


def _expiries(stay: Stay, policy: AlarmPolicy) -> list[float | None]:
    tracks = stay.vitals.tracks
    signals = [*NEWS2_SIGNALS, *(signal for spec in policy.measures.values() for signal in spec.signals)]
    return [
        *(tracks[signal].expires for signal in signals if signal in tracks),
        *(source.silent_at for source in stay.vitals.sources.values()),
        *(at + CLAIM_LASTS_S for _, at in stay.identity.claims.values()),
    ]
