"""What a broker's way of delivering means for a report: whose it is, and whether it is news."""

from dataclasses import replace

from drivers.clinical.reading import Report

LATE_S = 5.0
"""Up to this, a delay is taken for the ordinary difference between two clocks."""

_REMEMBERED = 4096


def is_topic_filter(topic: str) -> bool:
    levels = topic.split("/")
    plain = all(level in ("+", "#") or not {"+", "#"} & set(level) for level in levels)
    return plain and topic.isprintable() and 0 < len(topic.encode()) < 65536 and "#" not in levels[:-1]


def bed_in_topic(topic_filter: str, topic: str) -> str:
    """The level of `topic` that the filter's first `+` matched, or ""."""
    levels = zip(topic_filter.split("/"), topic.split("/"), strict=False)
    return next((level for pattern, level in levels if pattern == "+"), "")


def aged(report: Report, now: float, queued_s: float) -> Report:
    """Make a late report's readings look as old as they are, by moving the report's own time to now.

    A payload with no time is as old as its wait in our queue. A simulator's clock is not ours, so it is left.
    """
    if report.simulated:
        return report
    if report.device_time is not None:
        return replace(report, device_time=now) if now - report.device_time > LATE_S else report
    received = now - queued_s
    if queued_s <= LATE_S and all(reading.device_time is None for reading in report.readings):
        return report
    readings = (r._replace(device_time=received) if r.device_time is None else r for r in report.readings)
    return replace(report, device_time=now, readings=tuple(readings))


class Repeats:
    """Remembers recent messages. With no time in it, the same payload again may be a new measurement."""

    def __init__(self) -> None:
        self._seen: dict[int, None] = {}

    def is_repeat(self, topic: str, payload: bytes, *, timed: bool, redelivered: bool) -> bool:
        key = hash((topic, payload))
        if key in self._seen:
            return timed or redelivered
        self._seen[key] = None
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        return False
