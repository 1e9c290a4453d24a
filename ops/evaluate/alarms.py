"""Our alarms beside the plain Table 2 rules, on the same recordings and at the same limits and delays."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from appliance.alarms.lifecycle import AlarmEvent
from appliance.alarms.policy import AlarmPolicy, Rule
from appliance.alarms.watch import Watch
from appliance.twin.heard import Heard
from appliance.twin.identity import Identity
from appliance.twin.stay import Stay
from drivers.clinical.phase import FIRST_PHASE, Setting
from drivers.recordings.case import Case

# Each plain rule reads one signal, and ends at the first reading in range or after a gap this long.
PLAIN = {"map_low": "art_mean", "hr_low": "hr", "hr_high": "hr", "spo2_low": "spo2"}
GAP_S = 120
RECOVERED_MMHG = 70
UNBROKEN_S = 25


class Sample(NamedTuple):
    """A reading, and what we made of it."""

    at: float
    value: float
    alarming: bool
    artefact: bool


@dataclass
class Comparison:
    plain: int = 0
    plain_reminders: int = 0
    covered: int = 0
    artefact: int = 0
    missed: int = 0


@dataclass
class Tally:
    """Every alarm is acknowledged the moment it sounds, which gives the most reminders there can be."""

    cases: int = 0
    seconds: float = 0
    raised: Counter[str] = field(default_factory=Counter)
    technical: Counter[str] = field(default_factory=Counter)
    reminders: Counter[str] = field(default_factory=Counter)
    compared: defaultdict[str, Comparison] = field(default_factory=lambda: defaultdict(Comparison))
    in_alarm_s: float = 0
    normal_in_alarm_s: float = 0
    slowest_clear_s: float = 0

    def add(self, case: Case, setting: Setting, policy: AlarmPolicy) -> None:
        samples = self._play(case, setting, policy)
        self.cases += 1
        for name, series in samples.items():
            self._compare(self.compared[name], series, policy.rules[name], policy.reminder_s)
        self._time_in_alarm(samples.get("map_low", []), policy.rules["map_low"])

    def summary(self) -> dict[str, Any]:
        days = self.seconds / 86_400

        def per_day(counts: Counter[str]) -> dict[str, float]:
            return {name: round(count / days, 2) for name, count in counts.most_common()} if days else {}

        rules = {
            name: vars(found)
            | {"ours": self.raised[name], "our_reminders": self.reminders[name]}
            | {"fewer": round(1 - self.raised[name] / found.plain, 3) if found.plain else None}
            for name, found in self.compared.items()
        }
        share = round(self.normal_in_alarm_s / self.in_alarm_s, 3) if self.in_alarm_s else None
        return {
            "cases": self.cases,
            "hours": round(self.seconds / 3600, 1),
            "rules": rules,
            "pressure_normal_in_alarm": share,
            "slowest_clear_s": self.slowest_clear_s if self.in_alarm_s else None,
            "alarms_per_bed_day": round(self.raised.total() / days, 2) if days else None,
            "technical_per_bed_day": round(self.technical.total() / days, 2) if days else None,
            "reminders_per_bed_day": round(self.reminders.total() / days, 2) if days else None,
            "by_rule_per_bed_day": per_day(self.raised + self.technical),
        }

    def _play(self, case: Case, setting: Setting, policy: AlarmPolicy) -> dict[str, list[Sample]]:
        stay = Stay("evaluation", "", setting, FIRST_PHASE[setting], Identity(None), 0, simulated=True)
        watch, first = Watch(), None
        samples: defaultdict[str, list[Sample]] = defaultdict(list)
        for t_s, readings in case.moments:
            first = t_s if first is None else first
            now = round(t_s - first, 3)
            while watch.due is not None and watch.due < now:
                stay.now = watch.due
                self._count(watch, watch.look(stay, policy))
            stay.now = now
            stay.observe(Heard(readings[0].source, "", t_s, readings), policy.freshness[setting], {})
            self._count(watch, watch.look(stay, policy))
            values, suspects = (
                {reading.signal: reading.value for reading in readings},
                watch.artefacts.suspects(),
            )
            for name, signal in PLAIN.items():
                if isinstance(value := values.get(signal), float):
                    samples[name].append(Sample(now, value, name in watch.alarms.shown, signal in suspects))
        self.seconds += stay.now
        return samples

    def _count(self, watch: Watch, events: list[AlarmEvent]) -> None:
        for event in events:
            if event.state == "raised":
                (self.raised if event.cause.kind == "alarm" else self.technical)[event.cause.rule] += 1
            elif event.state == "reminded":
                self.reminders[event.cause.rule] += 1
            watch.alarms.acknowledge([event.id], event.at)

    def _compare(self, found: Comparison, series: list[Sample], rule: Rule, reminder_s: float) -> None:
        for episode in _plain_episodes(series, rule):
            found.plain += 1
            found.plain_reminders += int((episode[-1].at - episode[0].at) // reminder_s)
            if any(sample.alarming for sample in episode):
                found.covered += 1
            elif all(sample.artefact for sample in episode):
                found.artefact += 1
            else:
                found.missed += 1

    def _time_in_alarm(self, series: list[Sample], rule: Rule) -> None:
        """Only time with readings counts. Recovery runs from reaching 70 mmHg, with no relapse."""
        recovered = None
        for sample, following in pairwise(series):
            step = following.at - sample.at
            normal = not rule.raise_when.holds(sample.value)
            if not sample.alarming or step > UNBROKEN_S or sample.artefact:
                recovered = None
                continue
            self.in_alarm_s += step
            self.normal_in_alarm_s += step * normal
            if not normal:
                recovered = None
            elif recovered is None and sample.value >= RECOVERED_MMHG:
                recovered = sample.at
            if recovered is not None:
                self.slowest_clear_s = max(self.slowest_clear_s, following.at - recovered)


def _plain_episodes(series: Iterable[Sample], rule: Rule) -> Iterator[list[Sample]]:
    """The samples during which a plain rule is in alarm, for each of its alarms."""
    began: float | None = None
    last = 0.0
    episode: list[Sample] = []
    for sample in series:
        beyond = rule.raise_when.holds(sample.value)
        if not beyond or sample.at - last > GAP_S:
            if episode:
                yield episode
            began, episode = None, []
        last = sample.at
        if beyond:
            began = sample.at if began is None else began
            if sample.at - began >= rule.for_s:
                episode.append(sample)
    if episode:
        yield episode
