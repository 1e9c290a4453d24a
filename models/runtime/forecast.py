"""What DETER answers. The core imports this, so it needs no numerical library."""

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


class Forecast(BaseModel):
    """A probability for each name in `RISKS`, or none and the reason why."""

    model_config = ConfigDict(frozen=True)

    risks: dict[str, Annotated[float, Field(ge=0, le=1)]] = {}
    abstained: str | None = None
