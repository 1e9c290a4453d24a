"""The slice of one stay that an agent's cycle may see: numbers and our own words, with no outside text."""

from dataclasses import dataclass

from appliance.alarms.measures import follow, score_news2
from appliance.alarms.policy import AlarmPolicy, MeasureSpec
from appliance.tools.observation import Quantity
from appliance.twin.stay import Stay
from drivers.clinical.phase import Phase
from drivers.clinical.signals import SIGNALS
from kb.calculators.news2 import News2
from kb.playbooks.playbook import Assessment, Playbook

RISK = "deterioration_6h"
TREND_STEPS = 6
_ALWAYS = ("map", "hr", "spo2", "rr", "temp")


@dataclass(frozen=True, kw_only=True)
class Situation:
    """A copy, so that a slow cycle neither sees the stay change nor can change it."""

    stay: str
    phase: Phase
    triggers: dict[str, str]
    values: dict[str, Quantity]
    unknown: tuple[str, ...]
    trends: dict[str, list[float | None]]
    news2: News2
    risks: dict[str, float]
    recent_risk: list[float]
    playbook: Playbook
    assessment: Assessment


def situation_of(stay: Stay, policy: AlarmPolicy, playbook: Playbook, triggers: dict[str, str]) -> Situation:
    values = {}
    for name in dict.fromkeys([*_ALWAYS, *(finding.measure for finding in playbook.findings.values())]):
        found = follow(policy.measures.get(name) or MeasureSpec(label=name, signals=(name,)), stay)
        if found is not None:
            signal = SIGNALS[found.signal]
            age = round(stay.now - stay.vitals.tracks[signal.name].measured)
            value = round(found.value, 1)
            values[name] = Quantity(
                name=signal.name, label=signal.label, value=value, unit=signal.unit, age_s=age
            )
    forecast = stay.forecast()
    return Situation(
        stay=stay.id,
        phase=stay.phase,
        triggers=triggers,
        values=values,
        unknown=tuple(name for name in _ALWAYS if name not in values),
        trends={name: stay.history.series(name, stay.now, TREND_STEPS) for name in _ALWAYS},
        news2=score_news2(stay, policy),
        risks=dict(forecast.risks) if forecast else {},
        recent_risk=stay.risks(RISK)[-3:],
        playbook=playbook,
        assessment=playbook.assess({name: quantity.value for name, quantity in values.items()}),
    )
