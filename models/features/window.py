"""What a forecast may know about a patient at one time."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

STEP_S = 300
STEPS = 144

CHANNELS = ("hr", "spo2", "rr", "temp", "map", "sys", "dia")

_HOUR = 3600.0
LABORATORY = (
    "lactate", "potassium", "sodium", "bicarbonate", "urea", "glucose", "creatinine", "bilirubin",
    "haemoglobin", "albumin", "platelets", "wbc", "inr", "ph", "paco2", "troponin",
)  # fmt: skip

# The signals of which only the latest value matters, and for how many seconds it does.
CURRENT_FOR_S = {
    "age": float("inf"),
    "gcs": 24 * _HOUR,
    **dict.fromkeys(("vasopressor", "ventilated", "on_oxygen", "fio2"), 12 * _HOUR),
    **dict.fromkeys(LABORATORY, 72 * _HOUR),
}


class Latest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    value: float
    age_s: float


class Window(BaseModel):
    """Twelve hours of five-minute medians, oldest first, and the latest of everything slower.

    A missing step is None. A channel or a slow signal with nothing to show is left out.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    steps: dict[str, Annotated[list[float | None], Field(min_length=STEPS, max_length=STEPS)]]
    latest: dict[str, Latest] = {}
