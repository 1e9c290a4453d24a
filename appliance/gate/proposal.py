"""What waits for a signature."""

import hashlib
from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, JsonValue

from appliance.identity.clinician import Role


class Action(BaseModel):
    """Anything that needs a signature. Subclass it, and register what runs it with the gate."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    kind: ClassVar[str]
    roles: ClassVar[tuple[Role, ...]]
    editable: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def describe(self) -> list[str]:
        """Lines that tell the signer all that running it will do."""


class Subject(BaseModel):
    model_config = ConfigDict(frozen=True)

    stay: str
    bed: str
    patient: str | None
    simulated: bool


@dataclass(frozen=True, kw_only=True)
class Offer:
    """A proposal before the gate has numbered it. With no `subject` it is about the appliance."""

    subject: Subject | None
    topic: str
    action: Action
    what: str
    why: str
    details: tuple[str, ...] = ()
    lasts_s: float
    quiet: bool = False
    has_model_view: bool = False


class Proposal(BaseModel):
    """`expires` is UTC text, for people. `deadline`, on the clock of the boot `boot`, is what counts."""

    model_config = ConfigDict(frozen=True)

    id: str
    revision: int
    subject: Subject | None
    topic: str
    kind: str
    action: dict[str, JsonValue]
    what: str
    why: str
    text: str
    expires: str
    deadline: float
    boot: str
    quiet: bool
    has_model_view: bool

    @property
    def stay(self) -> str | None:
        return self.subject.stay if self.subject else None

    @property
    def text_sha256(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def compose(offer: Offer, expires: str) -> str:
    """The text that a signature covers. Nothing from outside can add a line or hide part of one."""
    lines = [offer.what, f"Why now: {offer.why}", "", *offer.details, ""]
    if subject := offer.subject:
        mark = "SIMULATED " if subject.simulated else ""
        lines.insert(0, f"{mark}Patient {subject.patient or 'not identified'}, bed {subject.bed}")
    lines += [*offer.action.describe(), f"Expires {expires}"]
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)
