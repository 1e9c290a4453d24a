"""Monitors resend the last cuff pressure for many minutes. It is one measurement, with its first time."""

from dataclasses import dataclass

RESENT_WITHIN_S = 150
CLOCK_JITTER_S = 2


@dataclass(frozen=True, slots=True)
class CuffSighting:
    """`age` is how old the device said the measurement was, zero if it did not say."""

    values: dict[str, float | str | None]
    device_time: float | None
    age: float
    seen: float
    measured: float


def sight(
    last: CuffSighting | None,
    values: dict[str, float | str | None],
    device_time: float | None,
    age: float,
    now: float,
) -> CuffSighting:
    if last is None or any(last.values.get(name, value) != value for name, value in values.items()):
        return CuffSighting(values, device_time, age, now, now - age)
    same_stamp = device_time is not None and device_time == last.device_time
    measured_again = age < last.age - CLOCK_JITTER_S or now - last.seen > RESENT_WITHIN_S
    measured = now - age if measured_again and not same_stamp else min(last.measured, now - age)
    return CuffSighting(last.values | values, device_time, age, now, measured)
