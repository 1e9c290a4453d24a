"""The slice of one stay that an agent's cycle may see: numbers and our own words, with no outside text."""

from dataclasses import dataclass

from appliance.alarms.measures import Suspects, follow, score_news2
from appliance.alarms.policy import AlarmPolicy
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
    drivers: tuple[str, ...]
    possible_artefact: bool
    playbook: Playbook
    assessment: Assessment


def situation_of(
    stay: Stay, policy: AlarmPolicy, suspects: Suspects, playbook: Playbook, triggers: dict[str, str]
) -> Situation:
    values = {}
    for name in dict.fromkeys([*_ALWAYS, *(finding.measure for finding in playbook.findings.values())]):
        spec = policy.specs[name]
        found = follow(spec, stay, suspects)
        if found.value is not None:
            signal, age = SIGNALS[found.signal], round(stay.now - stay.vitals.tracks[found.signal].measured)
            code, label = (
                (signal.name, signal.label)
                if signal.name in spec.signals
                else (name, f"estimated {spec.label}")
            )
            values[name] = Quantity(
                name=code, label=label, value=round(found.value, 1), unit=signal.unit, age_s=age
            )
    forecast = stay.forecast()
    return Situation(
        stay=stay.id,
        phase=stay.phase,
        triggers=triggers,
        values=values,
        unknown=tuple(name for name in _ALWAYS if name not in values),
        trends={name: stay.history.series(name, stay.now, TREND_STEPS) for name in _ALWAYS},
        news2=score_news2(stay, policy, suspects),
        risks=dict(forecast.risks) if forecast else {},
        recent_risk=stay.risks(RISK)[-3:],
        drivers=tuple(forecast.drivers.get(RISK, ())) if forecast else (),
        possible_artefact=forecast is not None and forecast.possible_artefact,
        playbook=playbook,
        assessment=playbook.assess({name: quantity.value for name, quantity in values.items()}),
    )
