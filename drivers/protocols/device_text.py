"""Alarms, names and dates as bedside devices write them."""

import re
from datetime import UTC, datetime
from typing import Literal

from drivers.clinical.device_alarm import DeviceAlarm, Event, event_in
from drivers.protocols.values import MAX_NAME

Priority = Literal["high", "medium", "low"]

_SENSOR_EVENTS = (Event.LEADS_OFF, Event.PROBE_OFF)
_YEARS = range(1900, 3000)
_NUMBER = re.compile(r"(?<![^\W\d])(?<!\d)\d+(?:[.,]\d+)?")


def plain(text: str) -> str:
    """One printable line, without padding."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())[:MAX_NAME]


def without_numbers(text: str) -> str:
    """An alarm's words less its changing value. The digit of a name, as in SpO2 or P1, stays."""
    return plain(_NUMBER.sub("", text)).lower()


def worded_alarm(key: str, text: str, priority: Priority, *, technical: bool | None = None) -> DeviceAlarm:
    """`technical` is None where the protocol does not say. A technical alarm never means a patient event."""
    event = event_in(text)
    about_a_sensor = event in _SENSOR_EVENTS
    return DeviceAlarm(
        key=key,
        text=text,
        priority=priority,
        technical=about_a_sensor if technical is None else technical,
        event=None if technical and not about_a_sensor else event,
    )


def fault(key: str, text: str, event: Event | None = None) -> DeviceAlarm:
    """A technical alarm that a device gives as a flag."""
    return DeviceAlarm(key=key, text=text, priority="medium" if event else "low", technical=True, event=event)


def clock_time(year: int, month: int, day: int, hour: int, minute: int, second: int) -> float | None:
    """None for a clock that shows no real date, which must not cost the values sent with it."""
    if year not in _YEARS:
        return None
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
