"""The shape of rules.toml."""

import operator
import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, field_validator, model_validator

from appliance.api.messages import Priority
from appliance.config.strict import Strict
from appliance.twin.freshness import Freshness
from drivers.clinical.phase import Phase, Setting
from drivers.clinical.signals import SIGNALS
from models.runtime.forecast import RISKS

NEWS2 = "news2"
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True, slots=True)
class Limit:
    comparison: str
    number: float

    @classmethod
    def parse(cls, text: object) -> Self:
        match = re.fullmatch(r"\s*([<>]=?)\s*(-?[0-9]{1,9}(?:\.[0-9]{1,9})?)\s*", str(text))
        if match is None:
            raise ValueError('write a comparison and a number, as in "< 65"')
        return cls(match[1], float(match[2]))

    def holds(self, value: float) -> bool:
        return bool(_COMPARISONS[self.comparison](value, self.number))

    def __str__(self) -> str:
        return f"{self.comparison} {self.number:g}"


LimitText = Annotated[Limit, PlainValidator(Limit.parse), PlainSerializer(str)]
Seconds = Annotated[float, Field(ge=0, le=86_400)]


class Rule(Strict):
    text: str = Field(min_length=1, max_length=40)
    measure: str
    raise_when: LimitText
    for_s: Seconds = 0
    clear_when: LimitText
    clear_for_s: Seconds = 0
    fall_within_s: Seconds = 0
    least_baseline: float = Field(default=0, ge=0)
    forecasts: int = Field(default=1, ge=1, le=12)
    priority: Priority
    latches: bool = False
    off_in: tuple[Phase, ...] = ()
    source: str

    @model_validator(mode="after")
    def _limits_do_not_overlap(self) -> Self:
        a, b = self.raise_when, self.clear_when
        overlap = any(a.holds(x) and b.holds(x) for x in (a.number, b.number, (a.number + b.number) / 2))
        if overlap or a.comparison[0] == b.comparison[0]:
            raise ValueError(f'raise_when "{a}" and clear_when "{b}" overlap; set both')
        return self


class MeasureSpec(Strict):
    label: str
    signals: tuple[str, ...] = Field(min_length=1)
    lost_after_s: Seconds | None = None

    @field_validator("signals")
    @classmethod
    def _are_numbers(cls, signals: tuple[str, ...]) -> tuple[str, ...]:
        for name in signals:
            if name not in SIGNALS or SIGNALS[name].is_word:
                raise ValueError(f"{name!r} is not a numeric signal")
        return signals


class Technical(Strict):
    text: str = Field(min_length=1, max_length=50)
    priority: Priority


class AlarmPolicy(Strict):
    rules: dict[str, Rule]
    measures: dict[str, MeasureSpec]
    technical: dict[str, Technical]
    freshness: dict[Setting, Freshness]

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, rule in self.rules.items():
            if rule.measure not in {*self.measures, NEWS2, *RISKS}:
                raise ValueError(f"rules.{name}.measure: there is no measure {rule.measure!r}")
        if unknown := self.technical.keys() - shipped_table()["technical"].keys():
            raise ValueError(f"technical.{min(unknown)}: there is no such technical alarm")
        return self


def shipped_table() -> dict[str, Any]:
    return tomllib.loads(files("appliance.alarms").joinpath("rules.toml").read_text(encoding="utf-8"))
