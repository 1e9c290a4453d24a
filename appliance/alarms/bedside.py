"""The few live numbers that findings, artefacts and phase suggestions are all read from."""

from typing import NamedTuple, Self

from appliance.twin.stay import Stay

SIGNALS = ("hr", "pulse", "spo2", "rr", "etco2", "art_sys", "art_dia", "art_mean", "cpb_flow")


class Bedside(NamedTuple):
    """Each is None unless it is valid and current."""

    hr: float | None
    pulse: float | None
    spo2: float | None
    rr: float | None
    etco2: float | None
    systolic: float | None
    diastolic: float | None
    mean: float | None
    flow: float | None

    @classmethod
    def of(cls, stay: Stay) -> Self:
        number, now = stay.vitals.number, stay.now
        return cls._make([number(signal, now) for signal in SIGNALS])

    @property
    def pulse_pressure(self) -> float | None:
        return None if self.systolic is None or self.diastolic is None else self.systolic - self.diastolic


def at_least(value: float | None, limit: float) -> bool:
    return value is not None and value >= limit


def under(value: float | None, limit: float) -> bool:
    return value is not None and value < limit
