"""The table of symptoms, and what to try for each."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from pydantic import Field, TypeAdapter

from appliance.config.strict import Strict
from ops.maintenance.checks import Problem


class Step(Strict):
    text: str = Field(alias="try")
    only: frozenset[str] = frozenset()


class Symptom(Strict):
    text: str
    steps: list[Step]
    detail: str | None = None
    serious: bool = True


@cache
def symptoms() -> dict[str, Symptom]:
    table = tomllib.loads(files("ops.maintenance").joinpath("advice.toml").read_text(encoding="utf-8"))
    return TypeAdapter(dict[str, Symptom]).validate_python(table)


def symptom_in(detail: str) -> str | None:
    """What a feed's reason for not being connected points to."""
    matching = (name for name, s in symptoms().items() if s.detail and re.search(s.detail, detail, re.I))
    return next(matching, None)


def problem(name: str, traits: set[str], *, serious: bool = False) -> Problem:
    """With the steps that suit a feed of these traits. `serious` overrules a table entry that only warns."""
    symptom = symptoms()[name]
    steps = [step.text for step in symptom.steps if not step.only or step.only & traits]
    return Problem(name, symptom.text, steps, serious or symptom.serious)
