"""Wording a proposal: the rule agent's advice, with the model's view beside it once there is one."""

from appliance.agents.replies import ModelView
from appliance.agents.role import AgentRole
from appliance.checks.confidence import reasons_for_a_person
from appliance.checks.text import withheld_because
from appliance.gate.proposal import Offer, Subject
from appliance.tools.observation import Quantity, WriteObservation
from appliance.tools.situation import RISK, Situation


def model_topic(role: AgentRole) -> str:
    return f"{role.playbook}:model"


def rule_offer(
    role: AgentRole, subject: Subject, situation: Situation, when: str, model: tuple[str, ModelView] | None
) -> Offer:
    """`model` is the model's name and its view. That is shown, and is never part of the action."""
    playbook, assessment = situation.playbook, situation.assessment
    why = "; ".join(situation.triggers.values())
    causes = [playbook.causes[name].text for name in assessment.causes]
    steps = " ".join(playbook.steps[name] for name in assessment.steps)
    consider = f"Consider {'; '.join(causes)}." if causes else "No finding points to a cause."
    findings = ", ".join(playbook.findings[name].text for name in assessment.findings)
    details = [f"Rule agent ({playbook.source}):", f"  Found: {findings or 'nothing more'}.", f"  {consider}"]
    if situation.drivers:
        details.insert(2, f"  Behind the 6 h risk: {'; '.join(situation.drivers)}.")
    reasons = ["writing to the record needs a signature"]
    if model is None:
        details.append("Model: no view. This is the rule agent's advice alone.")
    else:
        details += _model_lines(situation, *model)
        reasons += reasons_for_a_person(model[1], assessment, rules_propose=True)
    return Offer(
        subject=subject,
        topic=role.playbook,
        action=_observation(situation, when, f"{why}. {consider} {steps}"),
        what=f"Review now: possible {causes[0]}" if causes else "Review now: possible deterioration",
        why=why,
        details=(*details, f"Asked of a person because {'; '.join(reasons)}."),
        lasts_s=role.proposal_lasts_s,
        has_model_view=model is not None,
    )


def model_offer(
    role: AgentRole, subject: Subject, situation: Situation, when: str, model: tuple[str, ModelView]
) -> Offer:
    """What only the model proposes. It waits quietly, since no site has qualified the model."""
    cause, step = _choices(situation, model[1])
    reasons = reasons_for_a_person(model[1], situation.assessment, rules_propose=False)
    return Offer(
        subject=subject,
        topic=model_topic(role),
        action=_observation(situation, when, f"Suggested by a language model alone: {cause}. {step}"),
        what=f"Model only: {cause}",
        why="no rule sees a cause for concern",
        details=(*_model_lines(situation, *model), f"Asked of a person because {'; '.join(reasons)}."),
        lasts_s=role.proposal_lasts_s,
        quiet=True,
        has_model_view=True,
    )


def _choices(situation: Situation, view: ModelView) -> tuple[str, str]:
    playbook = situation.playbook
    cause = playbook.causes.get(view.draft.cause)
    unnamed = "a cause outside the playbook" if view.novel else "no cause"
    return cause.text if cause else unnamed, playbook.steps[view.draft.step]


def _model_lines(situation: Situation, name: str, view: ModelView) -> list[str]:
    cause, step = _choices(situation, view)
    withheld = withheld_because(view.draft.rationale)
    verdict = "proposes an entry" if view.draft.proposes else "would write nothing"
    return [
        f"Model {name} (UNCHECKED, stated confidence {view.critique.confidence:.2f}):",
        f"  Picks {cause}, and {verdict}. {step}",
        f"  Its reasoning is withheld: {withheld}." if withheld else f'  "{view.draft.rationale}"',
    ]


def _observation(situation: Situation, when: str, assessment: str) -> WriteObservation:
    values = list(situation.values.values())
    if RISK in situation.risks:
        values.append(Quantity(name=RISK, label="6 h risk", value=round(situation.risks[RISK], 2), unit=""))
    return WriteObservation(
        effective=when, assessment=f"{assessment} NEWS2 {situation.news2}.", values=tuple(values)
    )
