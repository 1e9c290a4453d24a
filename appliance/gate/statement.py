"""Safety rule 3: what a signature says, and every condition for making one. No I/O."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from appliance.api.frames import first_problem
from appliance.api.messages import Decision, Sign
from appliance.audit.record import canonical_json
from appliance.gate.proposal import Action, Proposal, Subject
from appliance.identity.clinician import Clinician
from drivers.clinical.errors import InputError, Refused


class Statement(BaseModel):
    """`action` is the one to run, with the signer's changes. The text is the one that they were shown."""

    model_config = ConfigDict(frozen=True)

    purpose: Literal["vigil-decision-1"] = "vigil-decision-1"
    proposal: str
    revision: int
    subject: Subject | None
    text_sha256: str
    kind: str
    action: dict[str, JsonValue]
    decision: Decision
    reason: str
    expires: str
    signed: str
    clinician: Clinician
    key_id: str

    def to_sign(self) -> bytes:
        return canonical_json(self.model_dump(mode="json"))


def authorise(
    proposal: Proposal, action_type: type[Action], request: Sign, clinician: Clinician, now: float, utc: str
) -> Statement:
    if now >= proposal.deadline:
        raise Refused("the proposal has expired")
    if (request.revision, request.text_sha256) != (proposal.revision, proposal.text_sha256):
        raise Refused("the proposal has changed since it was shown; read it again")
    if clinician.role not in action_type.roles:
        raise Refused(f"this needs a {' or '.join(action_type.roles)}; {clinician.user} is not one")
    if request.decision == "reject" and not request.reason.strip():
        raise InputError("give a reason for rejecting")
    if bool(request.changes) != (request.decision == "modify"):
        raise InputError("modify needs a change, and only modify takes one")
    if fixed := request.changes.keys() - set(action_type.editable):
        raise InputError(f"{min(fixed)[:50]!r} cannot be modified")
    try:
        action = action_type.model_validate(proposal.action | request.changes)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    return Statement(
        proposal=proposal.id,
        revision=proposal.revision,
        subject=proposal.subject,
        text_sha256=proposal.text_sha256,
        kind=proposal.kind,
        action=action.model_dump(mode="json"),
        decision=request.decision,
        reason=request.reason.strip(),
        expires=proposal.expires,
        signed=utc,
        clinician=clinician,
        key_id=clinician.key_id,
    )
