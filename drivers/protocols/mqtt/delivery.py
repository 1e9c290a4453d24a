"""What a broker's way of delivering means for a report: whose it is, and whether it is news."""

from drivers.protocols.mqtt.names import NAMES

_REMEMBERED = 4096


def is_topic_filter(topic: str) -> bool:
    levels = topic.split("/")
    plain = all(level in ("+", "#") or not {"+", "#"} & set(level) for level in levels)
    return plain and topic.isprintable() and 0 < len(topic.encode()) < 65536 and "#" not in levels[:-1]


def bed_in_topic(topic_filter: str, topic: str) -> str:
    """The level of `topic` that the filter's first `+` matched, or ""."""
    levels = zip(topic_filter.split("/"), topic.split("/"), strict=False)
    return next((level for pattern, level in levels if pattern == "+"), "")


def carries_measurements(topic: str) -> bool:
    return topic.rpartition("/")[2] not in NAMES["not_measured"]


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
