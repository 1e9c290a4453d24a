"""The core's own reasons for making no forecast, whatever the model."""

from appliance.alarms.measures import is_child
from appliance.alarms.policy import AlarmPolicy
from appliance.twin.stay import Stay
from drivers.clinical.phase import ON_PUMP


def out_of_scope(stay: Stay, policy: AlarmPolicy) -> str | None:
    if stay.disputed:
        return "the patient's identity is in doubt"
    if stay.phase in ON_PUMP or (stay.vitals.number("cpb_flow", stay.now) or 0) >= policy.patterns.pump_on:
        return "not applicable on bypass"
    return "a child: trained on adults only" if is_child(stay, policy) else None
