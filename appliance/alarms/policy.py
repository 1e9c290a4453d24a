"""The shape of rules.toml."""

import operator
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, PositiveFloat, model_validator

from appliance.api.messages import Priority
from appliance.config.strict import Strict
from appliance.twin.freshness import Freshness
from drivers.clinical.phase import Phase, Setting
from drivers.clinical.signals import SIGNALS
from models.runtime.forecast import RISKS

NEWS2, DRAIN, URINE = "news2", "drain_per_hour", "urine_per_kg_hour"
FINDINGS = ("asystole", "vf_vt", "pulse_lost", "apnoea", "no_ventilation")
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
    raise_when: LimitText = Limit(">", 0)
    for_s: Seconds = 0
    clear_when: LimitText = Limit("<=", 0)
    clear_for_s: Seconds = 0
    reached_for_s: Seconds | None = None
    quiet_for_s: Seconds | None = None
    worse_by: PositiveFloat | None = None
    fall_within_s: Seconds = 0
    least_baseline: float = Field(default=0, ge=0)
    forecasts: int = Field(default=1, ge=1, le=12)
    priority: Priority = "medium"
    lethal: bool = False
    off_in: tuple[str, ...] = ()
    off_while: tuple[str, ...] = ()
    adults_only: bool = False
    unless: str | None = None
    limit_in: dict[str, float] = Field(default_factory=dict)
    settable: tuple[float, float] | None = None
    source: str = "Model-written, not clinically reviewed"

    def with_limit(self, limit: float) -> Self:
        """The margin for clearing moves with it."""
        clear = Limit(self.clear_when.comparison, self.clear_when.number + limit - self.raise_when.number)
        return self.model_copy(
            update={"raise_when": Limit(self.raise_when.comparison, limit), "clear_when": clear}
        )

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.measure not in FINDINGS and not {"raise_when", "clear_when"} <= self.model_fields_set:
            raise ValueError("it needs raise_when and clear_when")
        a, b = self.raise_when, self.clear_when
        overlap = any(a.holds(x) and b.holds(x) for x in (a.number, b.number, (a.number + b.number) / 2))
        if overlap or a.comparison[0] == b.comparison[0]:
            raise ValueError(f'raise_when "{a}" and clear_when "{b}" overlap; set both')
        _check_numeric(self.off_while)
        return self


def _check_numeric(signals: Iterable[str]) -> None:
    for name in signals:
        if name not in SIGNALS or SIGNALS[name].is_word:
            raise ValueError(f"{name!r} is not a numeric signal")


class MeasureSpec(Strict):
    label: str
    signals: tuple[str, ...] = Field(min_length=1)
    estimates: tuple[tuple[str, str], ...] = ()
    lost_after_s: Seconds | None = None

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return (*self.signals, *(signal for pair in self.estimates for signal in pair))

    @model_validator(mode="after")
    def _are_numbers(self) -> Self:
        _check_numeric(self.inputs)
        return self


class Patterns(Strict):
    no_beat: float
    beating: float
    flat_pulse_pressure: float
    good_pulse_pressure: float
    open_line_mean: float
    live_line_mean: float
    damped_mean: float
    flush_mean: float
    line_settles_s: Seconds
    witness_spo2: float
    steady_rate: float
    steady_etco2: float
    steady_spo2_fall: float
    ecg_disagrees: float
    unmoved: float
    breathing_spo2: float
    breathing_proved_s: Seconds
    ejecting_pulse_pressure: float
    ecg_noise_lasts_s: Seconds
    not_breathing: float
    no_co2: float
    ventilating_co2: float
    pump_on: float
    pump_off: float
    weaning_share: float
    suggest_after_s: Seconds
    rearm_after_s: Seconds
    rearm_pulseless_after_s: Seconds
    bypass_must_start_s: Seconds
    adult_age: float
    child_weight: float
    assumed_weight: PositiveFloat
    urine_over_s: float = Field(ge=3600, le=86_400)


class Technical(Strict):
    text: str = Field(min_length=1, max_length=50)
    priority: Priority
    for_s: Seconds = 0


class AlarmPolicy(Strict):
    reminder_s: float = Field(ge=10, le=3600)
    phase_groups: dict[str, tuple[Phase, ...]]
    rules: dict[str, Rule]
    measures: dict[str, MeasureSpec]
    patterns: Patterns
    technical: dict[str, Technical]
    freshness: dict[Setting, Freshness]

    @cached_property
    def specs(self) -> dict[str, MeasureSpec]:
        """The named measures, and every other numeric signal as a measure of its own."""
        plain = {
            name: MeasureSpec(label=s.label, signals=(name,)) for name, s in SIGNALS.items() if not s.is_word
        }
        return plain | self.measures

    @cached_property
    def by_phase(self) -> dict[Phase, dict[str, Rule]]:
        """The rules that are on in each phase, with that phase's limits."""
        table: dict[Phase, dict[str, Rule]] = {phase: {} for phase in Phase}
        for name, rule in self.rules.items():
            limits = {phase: limit for group, limit in rule.limit_in.items() for phase in self._phases(group)}
            for phase in set(Phase).difference(*map(self._phases, rule.off_in)):
                table[phase][name] = rule.with_limit(limits[phase]) if phase in limits else rule
        return table

    def _phases(self, name: str) -> tuple[Phase, ...]:
        return self.phase_groups[name] if name in self.phase_groups else (Phase(name),)

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        for name, rule in self.rules.items():
            if rule.measure not in {*self.specs, NEWS2, DRAIN, URINE, *FINDINGS, *RISKS}:
                raise ValueError(f"rules.{name}.measure: there is no measure {rule.measure!r}")
            if unknown := {*rule.off_in, *rule.limit_in} - {*Phase, *self.phase_groups}:
                raise ValueError(f"rules.{name}: there is no phase or group {min(unknown)!r}")
            if rule.unless not in {None, *self.rules} - {name}:
                raise ValueError(f"rules.{name}.unless: there is no other rule {rule.unless!r}")
        if unknown := self.technical.keys() - shipped_table()["technical"].keys():
            raise ValueError(f"technical.{min(unknown)}: there is no such technical alarm")
        return self


def shipped_table() -> dict[str, Any]:
    return tomllib.loads(files("appliance.alarms").joinpath("rules.toml").read_text(encoding="utf-8"))
