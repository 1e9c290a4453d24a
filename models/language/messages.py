"""What is asked of a language model and what it answers. The core imports this, so it stays light."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Turn(_Message):
    role: Literal["system", "user", "assistant"]
    content: str


class Prompt(_Message):
    """A conversation to continue, within a GBNF grammar whose first rule is `root`."""

    turns: list[Turn] = Field(min_length=1)
    grammar: str
    max_tokens: int = Field(ge=1)
    stay: str


class Completion(_Message):
    """`finished` is false if `max_tokens` cut the text short. `prompt_tokens` includes `cached_tokens`."""

    text: str
    finished: bool
    prompt_tokens: int
    cached_tokens: int
    generated_tokens: int
