"""A playbook, and the rule agent's reading of it."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Finding(_Table):
    text: str
    measure: str
    below: float = float("inf")
    above: float = float("-inf")
    grave: bool = False


class Cause(_Table):
    text: str
    needs: frozenset[str]
    supported_by: frozenset[str] = frozenset()
    against: frozenset[str] = frozenset()
    step: str


@dataclass(frozen=True)
class Assessment:
    """Names from the playbook. Causes come likeliest first."""

    findings: tuple[str, ...]
    causes: tuple[str, ...]
    steps: tuple[str, ...]


class Playbook(_Table):
    title: str
    source: str
    first_step: str
    alarms: frozenset[str]
    risk_above: float
    risk_settled: float
    findings: dict[str, Finding]
    causes: dict[str, Cause]
    steps: dict[str, str]

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        unknown = {self.first_step} - self.steps.keys()
        for cause in self.causes.values():
            unknown |= (cause.needs | cause.supported_by | cause.against) - self.findings.keys()
            unknown |= {cause.step} - self.steps.keys()
        if unknown:
            raise ValueError(f"no such finding or step: {', '.join(sorted(unknown))}")
        return self

    def assess(self, values: Mapping[str, float]) -> Assessment:
        """A measure that is absent from `values` speaks neither for nor against anything."""
        found = [
            name
            for name, finding in self.findings.items()
            if finding.measure in values and finding.above < values[finding.measure] < finding.below
        ]
        support = {
            name: len((cause.needs | cause.supported_by).intersection(found))
            - len(cause.against.intersection(found))
            for name, cause in self.causes.items()
            if cause.needs.intersection(found)
        }
        causes = sorted(support, key=lambda name: -support[name])[:3]
        steps = dict.fromkeys([self.first_step, *(self.causes[name].step for name in causes[:2])])
        return Assessment(tuple(found), tuple(causes), tuple(steps))


@cache
def load_playbook(name: str) -> Playbook:
    text = files("kb.playbooks").joinpath(f"{name}.toml").read_text(encoding="utf-8")
    return Playbook.model_validate(tomllib.loads(text))
