"""What a forecasting model answers. The core imports this, so it needs no numerical library."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

# Each outcome's horizons in hours, shortest first. Flattened, this is the order of the network's outputs.
HORIZONS_H = {
    "deterioration": {"6h": 6, "24h": 24, "72h": 72, "7d": 168},
    "hypotension": {"6h": 6, "24h": 24},
    "escalation": {"6h": 6, "24h": 24},
    "death": {"6h": 6, "24h": 24},
}

RISKS = tuple(f"{outcome}_{horizon}" for outcome, horizons in HORIZONS_H.items() for horizon in horizons)
THEATRE_RISKS = ("hypotension_5min", "hypotension_15min")


class Forecast(BaseModel):
    """A probability for each of a model's risks, or none and the reason why.

    `intervals` and `drivers` are keyed like `risks`. Drivers are in a clinician's words, strongest first.
    """

    model_config = ConfigDict(frozen=True)

    risks: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    intervals: dict[str, tuple[float, float]] = {}
    drivers: dict[str, list[str]] = {}
    abstained: str | None = None
