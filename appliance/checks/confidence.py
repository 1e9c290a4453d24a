"""The confidence gate: every reason why a model's draft must go to a person."""

from appliance.agents.replies import ModelView
from kb.playbooks.playbook import Assessment

THRESHOLD = 0.75


def reasons_for_a_person(view: ModelView, rules: Assessment, *, rules_propose: bool) -> list[str]:
    """Never empty: no model is calibrated and no text is fact-checked, whatever its confidence."""
    draft, critique = view.draft, view.critique
    differs = rules_propose != draft.proposes or (bool(rules.causes) and draft.cause != rules.causes[0])
    reasons = {
        f"the model's confidence is under {THRESHOLD}": critique.confidence < THRESHOLD,
        "the model's confidence is not calibrated": True,
        "its text is unchecked": True,
        "the case is novel": view.novel,
        "its self-review did not converge": not view.converged,
        "model and rule agent disagree": differs,
    }
    return [reason for reason, holds in reasons.items() if holds]
