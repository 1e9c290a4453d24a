"""What a model may answer at each step, and the grammars that hold it to that."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

NOTHING = "none"
OTHER = "other"
FLAWS = (NOTHING, "missed_observation", "wrong_cause", "possible_artefact")

# One sentence of letters alone. With no digit to hand, a model cannot make up a value or a dose.
SENTENCE = r'''"\"" [A-Za-z] [A-Za-z ,'-]{0,140} "."? "\""'''
CONFIDENCE = '("0." [0-9] [0-9]? | "1.0")'
BOOLEAN = '("false" | "true")'


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_max_length=300)


class ToolChoice(Reply):
    thought: str
    tool: str


class Draft(Reply):
    rationale: str
    cause: str
    step: str
    action: str

    @property
    def proposes(self) -> bool:
        return self.action != NOTHING


class Critique(Reply):
    review: str
    flaw: str
    novel: bool
    confidence: float = Field(ge=0, le=1)


@dataclass(frozen=True)
class ModelView:
    draft: Draft
    critique: Critique
    revisions: int
    converged: bool

    @property
    def novel(self) -> bool:
        return self.critique.novel or self.draft.cause == OTHER


def one_of(choices: Iterable[str]) -> str:
    return f"({' | '.join(json.dumps(json.dumps(choice)) for choice in choices)})"


def grammar(**fields: str) -> str:
    """GBNF for a JSON object with exactly these fields, in this order."""
    members = ' ", " '.join(f"{json.dumps(json.dumps(name) + ': ')} {rule}" for name, rule in fields.items())
    return f'root ::= "{{" {members} "}}"'
