"""All the rules for one stay.

Rules are looked at on each message and at the exact moments when a delay ends or a value turns stale.
So what they find depends on the readings alone, never on how often a timer ticks or how fast a replay runs.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from appliance.alarms.artefacts import Artefacts
from appliance.alarms.bedside import Bedside
from appliance.alarms.bypass import Bypass
from appliance.alarms.condition import Condition
from appliance.alarms.findings import Findings
from appliance.alarms.lifecycle import AlarmEvent, AlarmList, Cause
from appliance.alarms.limits import care_of, is_exempt, on_adult_limits, rules_for
from appliance.alarms.measures import UNKNOWN, Measure, Suspects, follow, measure
from appliance.alarms.policy import FINDINGS, AlarmPolicy, Rule
from appliance.twin.identity import CLAIM_LASTS_S
from appliance.twin.stay import Stay
from drivers.clinical.phase import Phase
from drivers.clinical.signals import SIGNALS


def technical(policy: AlarmPolicy, rule: str, detail: str = "") -> Cause:
    entry = policy.technical[rule]
    return Cause(rule, "technical", entry.priority, f"{entry.text}: {detail}" if detail else entry.text)


class _Look(NamedTuple):
    """One look at a stay. It gathers each measure as it is worked out, and each moment to look again."""

    stay: Stay
    policy: AlarmPolicy
    rules: dict[str, Rule]
    measures: dict[str, Measure]
    suspects: Suspects
    moments: list[float]


@dataclass(slots=True)
class Watch:
    """`rearmed` is the phase that was left, and when, until whoever records such things has taken it."""

    alarms: AlarmList = field(default_factory=AlarmList)
    conditions: dict[str, Condition] = field(default_factory=dict)
    artefacts: Artefacts = field(default_factory=Artefacts)
    findings: Findings = field(default_factory=Findings)
    bypass: Bypass = field(default_factory=Bypass)
    lost_since: dict[str, float] = field(default_factory=dict)
    rearmed: tuple[Phase, float] | None = None
    due: float | None = None

    def advance(self, stay: Stay, policy: AlarmPolicy, to: float) -> list[AlarmEvent]:
        """Move the stay's time on. What falls due exactly at `to` waits for any reading made then."""
        events = []
        while self.due is not None and self.due < to:
            stay.now = self.due
            events += self.look(stay, policy)
        stay.now = max(stay.now, to)
        return events

    def look(self, stay: Stay, policy: AlarmPolicy, *, latch: bool = True) -> list[AlarmEvent]:
        """An alarm that ends because a person changed the rules has been seen, and need not `latch`."""
        moments = _expiries(stay)
        if len(stay.identity.claims) > 1 and not stay.identity.rivals(stay.now):
            stay.vitals.drop_rivals()
        bedside, patterns = Bedside.of(stay), policy.patterns
        self._follow_bypass(stay, bedside, policy, moments)
        self.artefacts.look(stay, bedside, patterns)
        findings = self.findings.look(stay, bedside, self.artefacts.since, patterns)
        suspects, rules = self.artefacts.suspects(), rules_for(stay, policy)
        measures = {name: _finding(found, stay) for name, found in findings.items()}
        look = _Look(stay, policy, rules, measures, suspects, moments)
        present = self._alarms(look) | self._signal_faults(look)

        care = care_of(stay)
        hushed = care.comfort or stay.now < care.suspended_until
        if hushed:
            lethal = [] if care.comfort else [name for name, rule in rules.items() if rule.lethal]
            present = {name: present[name] for name in lethal if name in present}
        present |= _notices(stay, policy)
        events = self.alarms.update(present, stay.now, latch=latch)
        events += self.alarms.remind(stay.now, policy.reminder_s)
        moments += [
            care.suspended_until,
            *self.artefacts.moments(patterns),
            *self.alarms.reminders(policy.reminder_s),
        ]
        self.due = min([at for at in moments if at > stay.now], default=None)
        return events

    def _follow_bypass(self, stay: Stay, bedside: Bedside, policy: AlarmPolicy, moments: list[float]) -> None:
        due = self.bypass.rearm_at(stay, bedside, policy.patterns)
        if due is not None and stay.now >= due:
            self.rearmed, stay.phase = (stay.phase, stay.now), Phase.SEPARATION
            self.bypass = Bypass()
        elif due is not None:
            moments.append(due)
        self.bypass.suggest(stay, bedside, policy.patterns)

    def _alarms(self, look: _Look) -> dict[str, Cause]:
        stay, policy, rules, measures, suspects, moments = look
        present, conditions, tracks = {}, self.conditions, stay.vitals.tracks
        for name in conditions.keys() - rules.keys():
            del conditions[name]
        for name, rule in rules.items():
            wanted = rule.measure
            if wanted in SIGNALS and wanted not in tracks and wanted not in policy.measures:
                conditions.pop(name, None)  # Never measured, or the result was withdrawn.
                continue
            if is_exempt(rule, stay, policy):
                conditions.pop(name, None)
                continue
            found = measures.get(wanted) if rule.forecasts == 1 else None
            if found is None:
                found = measures[wanted] = measure(wanted, stay, policy, suspects, rule.forecasts)
            condition = conditions.get(name) or conditions.setdefault(name, Condition())
            if (due := condition.step(rule, found, stay.now)) is not None:
                moments.append(due)
            if condition.present:
                present[name] = _cause(name, rule, condition, found)
        # One episode, one alarm. But an alarm that is already up is not taken down for another.
        return {
            name: cause
            for name, cause in present.items()
            if rules[name].unless not in present or name in self.alarms.shown
        }

    def _signal_faults(self, look: _Look) -> dict[str, Cause]:
        stay, policy, rules, measures, suspects, moments = look
        silent = stay.vitals.silent_sources(stay.now)
        present = {f"feed_silent:{source}": technical(policy, "feed_silent", source) for source in silent}
        waiting = [
            (name, "", since + policy.technical[name].for_s) for name, since in self.artefacts.since.items()
        ]
        talking = len(silent) < len(stay.vitals.sources)
        for name, spec in policy.measures.items():
            if spec.lost_after_s is None:
                continue
            lost = (
                talking
                and (measures.get(name) or follow(spec, stay, suspects)).value is None
                and any(signal in stay.vitals.tracks for signal in spec.inputs)
                and not any(signal in suspects for signal in spec.signals)
                and any(rule.measure == name for rule in rules.values())
            )
            if lost:
                waiting.append(
                    (
                        "signal_lost",
                        spec.label,
                        self.lost_since.setdefault(name, stay.now) + spec.lost_after_s,
                    )
                )
            else:
                self.lost_since.pop(name, None)
        for rule, detail, due in waiting:
            moments.append(due)
            if stay.now >= due:
                present[f"{rule}:{detail}"] = technical(policy, rule, detail)
        return present


def _finding(found: bool | None, stay: Stay) -> Measure:
    return UNKNOWN if found is None else Measure(found, found, as_of=stay.last_message)


def _cause(name: str, rule: Rule, condition: Condition, found: Measure) -> Cause:
    """While it waits to clear, an alarm says so, lest a normal number stand beside the word "low"."""
    if found.value is None:
        detail = ": no current value"
    elif condition.recovering:
        detail = ": recovering"
    else:
        detail = "" if rule.measure in FINDINGS else f": {found.shown}"
    return Cause(name, "alarm", rule.priority, rule.text + detail, condition.level, condition.recovering)


def _notices(stay: Stay, policy: AlarmPolicy) -> dict[str, Cause]:
    """What no suspension hides."""
    present, identity = {}, stay.identity
    for key, alarm in stay.device_alarms.current(stay.now).items():
        present[f"monitor:{key}"] = Cause("monitor", "monitor", alarm.priority, alarm.text)
    if identity.also_in is not None:
        present["identity_conflict"] = technical(policy, "identity_conflict", f"also in {identity.also_in}")
    elif identity.rivals(stay.now):
        present["identity_conflict"] = technical(policy, "identity_conflict", "feeds disagree")
    if identity.unsure:
        present["same_patient"] = technical(policy, "same_patient")
    if on_adult_limits(stay, policy):
        present["adult_limits"] = technical(policy, "adult_limits")
    return present


def _expiries(stay: Stay) -> list[float]:
    return [
        *[track.expires for track in stay.vitals.tracks.values()],
        *[source.silent_at for source in stay.vitals.sources.values()],
        *stay.device_alarms.moments(),
        *[at + CLAIM_LASTS_S for _, at in stay.identity.claims.values()],
    ]
