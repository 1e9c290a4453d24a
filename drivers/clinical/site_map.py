"""A site's own names for parameters that Vigil passes through."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from drivers.clinical.reading import Reading, make_reading
from drivers.clinical.signals import SIGNALS
from drivers.clinical.units import conversion


class Target(BaseModel):
    """Written as a signal's name, or as a table. `unit` is what the device means, if it does not say."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    signal: str
    unit: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: object) -> object:
        return {"signal": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        if self.signal not in SIGNALS:
            raise ValueError(f"there is no signal {self.signal!r}")
        if conversion(self.signal, self.unit) is None:
            raise ValueError(f"{self.signal} cannot be given in {self.unit!r}")
        return self


def apply_map(readings: Sequence[Reading], site_map: Mapping[str, Target]) -> tuple[Reading, ...]:
    """`site_map` is keyed by code, in lower case. What the site names outranks our own choice of source."""
    mapped: dict[str, Reading] = {}
    rest = []
    for reading in readings:
        target = site_map.get(reading.signal.lower()) if reading.signal not in SIGNALS else None
        target = target or site_map.get(reading.code.lower())
        if target is None or target.signal in mapped:
            rest.append(reading)
        else:
            # A reading that we knew already has been converted once, and says so in its unit.
            converted = reading.signal in SIGNALS
            mapped[target.signal] = make_reading(
                target.signal,
                reading.value,
                reading.unit if converted else target.unit or reading.unit,
                source=reading.source,
                device_time=reading.device_time,
                arrival_time=reading.arrival_time,
                code=reading.code,
                validity=reading.validity,
            )
    return (*mapped.values(), *(reading for reading in rest if reading.signal not in mapped))
