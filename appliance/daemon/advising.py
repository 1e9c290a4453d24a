"""One role at work: the rule agent answers at once, and the model's view follows when it can."""

from collections import defaultdict
from contextlib import suppress

from pydantic import TypeAdapter

from appliance.agents.memory import Memory
from appliance.agents.offers import model_offer, model_topic, rule_offer
from appliance.agents.replies import ModelView
from appliance.agents.role import AgentRole
from appliance.alarms.measures import is_child
from appliance.alarms.policy import AlarmPolicy
from appliance.audit.record import utc_text
from appliance.clock import Clock
from appliance.daemon.occupant import Occupant
from appliance.daemon.thinking import Question, Thinking
from appliance.gate.gate import Gate
from appliance.gate.proposal import Proposal
from appliance.store.journal import Journal
from appliance.store.keys import Unreadable
from appliance.store.state import Document, StateDb
from appliance.tools.situation import RISK, Situation, situation_of
from kb.playbooks.playbook import load_playbook

_MEMORY = TypeAdapter(Memory)


class Adviser:
    def __init__(
        self,
        role: AgentRole,
        policy: AlarmPolicy,
        gate: Gate,
        thinking: Thinking,
        journal: Journal,
        clock: Clock,
    ) -> None:
        self._role = role
        self._playbook = load_playbook(role.playbook)
        self._policy = policy
        self._gate = gate
        self._thinking = thinking
        self._journal = journal
        self._clock = clock
        self._document = f"memory:{role.name}"
        self._memories: defaultdict[str, Memory] = defaultdict(Memory)
        gate.changed.add(self._proposal_changed)

    def resume(self, state: StateDb) -> None:
        for stay in state.ids(self._document):
            with suppress(Unreadable):
                self._memories[stay] = _MEMORY.validate_python(state.document(self._document, stay))

    def review(self, occupant: Occupant) -> None:
        """The rule agent's turn, after any change that bears on advice."""
        stay = occupant.stay
        if occupant.closed:
            self._memories.pop(stay.id, None)
            self._journal.save(Document(self._document, stay.id, stay.id, None))
        elif not self._active(occupant):
            self._withdraw(stay.id, "this agent is no longer active")
        else:
            before = _MEMORY.dump_json(self._memories[stay.id])
            self._apply_playbook(occupant)
            if _MEMORY.dump_json(self._memories[stay.id]) != before:
                self._save(stay.id)

    def routine(self, occupant: Occupant) -> None:
        """The model's turn: on a calm patient with a forecast, or on advice that still lacks its view."""
        stay = occupant.stay
        if not self._active(occupant) or self._thinking.busy_with(self._role, stay.id):
            return
        situation = self._situation(occupant)
        proposal = self._gate.find(stay.id, self._role.playbook)
        calm = bool(situation.risks) and not situation.triggers
        if calm or (proposal is not None and not proposal.has_model_view):
            self._ask_model(occupant, situation, proposal)

    def _active(self, occupant: Occupant) -> bool:
        """The playbooks are for adults who are being actively treated."""
        stay = occupant.stay
        excluded = occupant.closed or stay.disputed or stay.care.comfort or is_child(stay, self._policy)
        return not excluded and stay.phase in self._role.phases

    def _situation(self, occupant: Occupant) -> Situation:
        stay, playbook = occupant.stay, self._playbook
        memory, risks = self._memories[stay.id], stay.risks(RISK)
        forecast = stay.forecast()
        believed = bool(risks) and forecast is not None and not forecast.possible_artefact
        memory.note_risk(risks[-1] if believed else None, playbook.risk_above, playbook.risk_settled)
        triggers = {c.rule: c.text for c in occupant.watch.alarms.causes() if c.rule in playbook.alarms}
        if memory.risk_raised:
            triggers["risk"] = f"6 h risk raised: {f'{risks[-1]:.2f}' if risks else 'no current value'}"
        return situation_of(stay, self._policy, occupant.watch.artefacts.suspects(), playbook, triggers)

    def _apply_playbook(self, occupant: Occupant) -> None:
        stay, situation = occupant.stay, self._situation(occupant)
        memory, concerns = self._memories[stay.id], set(situation.triggers)
        if concerns:
            concerns |= {
                name for name in situation.assessment.findings if self._playbook.findings[name].grave
            }
        else:
            self._gate.withdraw(stay.id, "its cause has passed", self._role.playbook)
        if memory.is_worse(concerns, stay.now):
            memory.shown |= concerns
            self._gate.withdraw(stay.id, "the rule agent has advice", model_topic(self._role))
            offer = rule_offer(self._role, occupant.subject, situation, self._when(), None)
            self._ask_model(occupant, situation, self._gate.put(offer, self._role.name))

    def _ask_model(self, occupant: Occupant, situation: Situation, proposal: Proposal | None) -> None:
        role, subject, when = self._role, occupant.subject, self._when()

        def answered(model: tuple[str, ModelView]) -> None:
            # The view is of the stay as it was. If anything has moved on since, it is only recorded.
            if not self._active(occupant) or occupant.subject != subject:
                return
            if self._gate.find(subject.stay, role.playbook) is not proposal:
                return
            draft, offered = model[1].draft, self._memories[subject.stay].model_causes
            if proposal is not None:
                self._gate.put(rule_offer(role, subject, situation, when, model), role.name)
            elif not draft.proposes:
                self._gate.withdraw(subject.stay, "the model no longer proposes it", model_topic(role))
            elif draft.cause not in offered:
                offered.add(draft.cause)
                self._gate.put(model_offer(role, subject, situation, when, model), role.name)
                self._save(subject.stay)

        self._thinking.ask(Question(role, situation, answered))

    def _proposal_changed(self, proposal: Proposal, change: str) -> None:
        stay = proposal.stay or ""
        if (
            stay in self._memories
            and proposal.topic == self._role.playbook
            and change not in ("opened", "revised")
        ):
            self._memories[stay].closed(answered=change != "withdrawn")
            self._save(stay)

    def _withdraw(self, stay: str, reason: str) -> None:
        for topic in (self._role.playbook, model_topic(self._role)):
            self._gate.withdraw(stay, reason, topic)

    def _save(self, stay: str) -> None:
        self._journal.save(
            Document(self._document, stay, stay, _MEMORY.dump_json(self._memories[stay]).decode())
        )

    def _when(self) -> str:
        return utc_text(self._clock.utc())[:19] + "Z"
