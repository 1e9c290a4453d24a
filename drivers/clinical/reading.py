"""The one reading type, and the report that carries readings from a feed or a recording."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.signals import SIGNALS
from drivers.clinical.units import conversion


class Validity(StrEnum):
    VALID = "valid"
    QUESTIONABLE = "questionable"
    CALIBRATING = "calibrating"
    INVALID = "invalid"
    STALE = "stale"  # Only the twin says this, of a value that has outlived its limit.


class Reading(NamedTuple):
    """One value. `value` is None unless it is valid, so nothing can use a bad number by mistake.

    Times are seconds since 1970. `device_time` is when the device says it measured, on its own clock,
    which may be years out; a time with no zone is read as UTC. `code` is the source's name for the signal.
    """

    signal: str
    value: float | str | None
    unit: str
    validity: Validity
    source: str
    device_time: float | None
    arrival_time: float
    code: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    """What one message said about one bed, with at most one reading for each signal.

    `device_time` is the device's clock when it made the report. A reading with an earlier
    `device_time` is that much older, whatever the clock's error.

    `bed_names` are fuller names for `bed`, such as "ICU^^1" for "1", which are tried first.
    With `all_alarms`, `alarms` lists every alarm that the device has, so any other has ended.
    """

    source: str
    readings: tuple[Reading, ...]
    device_time: float | None = None
    bed: str | None = None
    patient: str | None = None
    device: str = ""
    simulated: bool = False
    bed_names: tuple[str, ...] = ()
    alarms: tuple[DeviceAlarm, ...] = ()
    all_alarms: bool = False


def make_reading(
    signal: str,
    value: float | str | None,
    unit: str = "",
    *,
    source: str,
    device_time: float | None,
    arrival_time: float,
    code: str = "",
    validity: Validity = Validity.VALID,
) -> Reading:
    """Build a reading in its signal's own unit. A value that no instrument could mean comes back invalid.

    A signal that we do not know keeps the value and unit it came with.
    """
    known = SIGNALS.get(signal)
    if validity is not Validity.VALID or (isinstance(value, float) and not math.isfinite(value)):
        value = None
    if known is not None:
        if value is None or known.is_word != isinstance(value, str):
            value = None
        elif not isinstance(value, str):
            value = _in_own_unit(signal, value, unit)
            if value is not None and not known.low <= value <= known.high:
                value = None
        unit = known.unit
    elif isinstance(value, int):
        value = float(value)
    if value is None and validity is Validity.VALID:
        validity = Validity.INVALID
    return Reading(signal, value, unit, validity, source, device_time, arrival_time, code)


def _in_own_unit(signal: str, value: float, unit: str) -> float | None:
    factors = conversion(signal, unit)
    if factors is None:
        return None
    return float(value) if factors == (1.0, 0.0) else round(value * factors[0] + factors[1], 4)
