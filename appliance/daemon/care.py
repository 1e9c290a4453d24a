"""Patient-specific limits, suspension and comfort care: proposed by anyone, signed, and ended by anyone."""

from pydantic import ValidationError

from appliance.alarms.policy import DRAIN, URINE, AlarmPolicy
from appliance.api.frames import first_problem
from appliance.clock import Clock
from appliance.daemon.monitoring import Monitoring
from appliance.gate.gate import Gate
from appliance.gate.proposal import Action, Offer, Proposal
from appliance.gate.statement import Statement
from appliance.store.journal import Journal
from appliance.tools.care import SetLimit, StartComfortCare, SuspendAlarms
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.phase import ON_PUMP, Phase
from drivers.clinical.signals import SIGNALS

PROPOSAL_LASTS_S = 300


def unit_of(measure: str, policy: AlarmPolicy) -> str:
    if measure in policy.specs:
        return SIGNALS[policy.specs[measure].signals[0]].unit
    return {DRAIN: "mL/h", URINE: "mL/kg/h"}.get(measure, "")


class CareDesk:
    def __init__(
        self, policy: AlarmPolicy, monitoring: Monitoring, gate: Gate, journal: Journal, clock: Clock
    ) -> None:
        self._policy = policy
        self._monitoring = monitoring
        self._gate = gate
        self._journal = journal
        self._clock = clock
        for action_type in (SetLimit, SuspendAlarms, StartComfortCare):
            gate.runner.register(action_type, self._apply)

    def propose_limit(self, stay: str, name: str, limit: float | None, actor: str) -> Proposal:
        rule = self._policy.rules.get(name)
        if rule is None or rule.settable is None:
            raise InputError(f"rule: {name[:50]!r} has no limit that can be set for one patient")
        (low, high), unit = rule.settable, unit_of(rule.measure, self._policy)
        if limit is not None and not low <= limit <= high:
            raise InputError(f"limit: give a value from {low:g} to {high:g} {unit}")
        action = SetLimit(
            rule=name, text=rule.text, comparison=rule.raise_when.comparison, limit=limit, unit=unit
        )
        return self._propose(stay, f"limit:{name}", action, f"Change the limit: {rule.text}", actor)

    def propose_suspension(self, stay: str, minutes: int, actor: str) -> Proposal:
        try:
            action = SuspendAlarms(minutes=minutes)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None
        return self._propose(stay, "suspension", action, "Suspend alarms", actor)

    def propose_comfort_care(self, stay: str, actor: str) -> Proposal:
        return self._propose(stay, "comfort care", StartComfortCare(), "Start comfort care", actor)

    def rearm(self, stay_id: str, actor: str) -> None:
        occupant = self._monitoring.find(stay_id)
        stay, left = occupant.stay, occupant.stay.phase
        stay.care.suspended_until, stay.care.comfort = 0.0, False
        stay.phase = Phase.SEPARATION if left in ON_PUMP else left
        self._monitoring.note(
            occupant, "stay.rearmed", {"from": left, "to": stay.phase, "t_s": stay.now}, actor
        )

    def _propose(self, stay: str, topic: str, action: Action, what: str, actor: str) -> Proposal:
        occupant = self._monitoring.find(stay)
        if occupant.stay.disputed:
            raise Refused("first say which patient is in the bed")
        offer = Offer(
            subject=occupant.subject,
            topic=topic,
            action=action,
            what=what,
            why="asked for at a console",
            lasts_s=PROPOSAL_LASTS_S,
        )
        return self._gate.put(offer, actor)

    async def _apply(self, action: Action, statement: Statement) -> str:
        try:
            occupant = self._monitoring.find(statement.subject.stay if statement.subject else "")
        except Refused:
            return "Signed, but the stay has ended, so nothing was changed."
        self._monitoring.catch_up(occupant)
        care = occupant.stay.care
        if isinstance(action, SuspendAlarms):
            care.suspended_until, care.suspended_in = (
                occupant.stay.now + 60 * action.minutes,
                self._clock.boot,
            )
        elif not isinstance(action, SetLimit):
            care.comfort = True
        elif action.limit is None:
            care.limits.pop(action.rule, None)
        else:
            care.limits[action.rule] = action.limit
        self._monitoring.note(
            occupant, f"care.{action.kind}", action.model_dump(), statement.clinician.user, latch=False
        )
        await self._journal.committed()
        return "Signed, recorded and in force."
