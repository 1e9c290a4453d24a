"""Which rules apply to a stay just now, and at what limits."""

from appliance.alarms.measures import is_child
from appliance.alarms.policy import AlarmPolicy, Rule
from appliance.twin.stay import Care, Stay

# A child is off adult limits once these have been signed for them.
AGE_DEPENDENT = frozenset({"map_low", "hr_low", "hr_high"})
_NOTHING_SIGNED = Care()


def care_of(stay: Stay) -> Care:
    """What was signed for one patient does not hold while it may be another in the bed."""
    return _NOTHING_SIGNED if stay.care != _NOTHING_SIGNED and stay.disputed else stay.care


def rules_for(stay: Stay, policy: AlarmPolicy) -> dict[str, Rule]:
    """A phase's own limit, such as that for bypass, comes before the patient's."""
    rules = policy.by_phase[stay.phase]
    own = {
        name: rules[name].with_limit(limit)
        for name, limit in care_of(stay).limits.items()
        if name in rules and rules[name] is policy.rules[name]
    }
    return rules | own if own else rules


def is_exempt(rule: Rule, stay: Stay, policy: AlarmPolicy) -> bool:
    if rule.off_while and all(stay.vitals.number(signal, stay.now) for signal in rule.off_while):
        return True
    return rule.adults_only and is_child(stay, policy)


def on_adult_limits(stay: Stay, policy: AlarmPolicy) -> bool:
    return is_child(stay, policy) and not care_of(stay).limits.keys() >= AGE_DEPENDENT
