"""The action `fhir_observation_write`: an assessment for the patient's record."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from appliance.gate.proposal import Action
from appliance.identity.clinician import Role


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    if not line.isprintable():
        raise ValueError("control characters are not allowed")
    return line


Line = Annotated[str, Field(max_length=2000), AfterValidator(_one_line)]


class Quantity(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    label: str
    value: float
    unit: str
    age_s: float = 0

    def __str__(self) -> str:
        age = f" ({self.age_s / 60:.0f} min old)" if self.age_s >= 60 else ""
        return f"{self.label} {self.value:g} {self.unit}".rstrip() + age


class WriteObservation(Action):
    kind = "fhir_observation_write"
    roles = (Role.DOCTOR, Role.NURSE)
    editable = ("assessment", "note")

    effective: str
    assessment: Annotated[Line, Field(min_length=1)]
    note: Line = ""
    values: tuple[Quantity, ...]

    def describe(self) -> list[str]:
        return [
            f"Signing writes this to the patient's record, dated {self.effective}:",
            f"  {self.assessment}",
            f"  Values: {', '.join(map(str, self.values)) or 'none current'}",
            *([f"  Note: {self.note}"] if self.note else []),
        ]
