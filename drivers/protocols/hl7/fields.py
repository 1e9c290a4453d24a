"""The kinds of field that hospital messages share."""

import hashlib
import math

from drivers.protocols.hl7.message import Message, Segment, printable
from drivers.protocols.hl7.times import read_times
from drivers.protocols.values import MAX_NAME, number

_TIME_FIELDS = {
    "MSH": 7,
    "AL1": 6,
    "IAM": 11,
    "DG1": 5,
    "PR1": 5,
    "ORC": 9,
    "OBR": 7,
    "OBX": 14,
    "SPM": 17,
    "TQ1": 7,
    "RXA": 3,
}


class Fields:
    """Reads one message. Whatever it returns is fit to put in a record."""

    def __init__(self, message: Message) -> None:
        self.message = message
        stamps = map(self._stamp, message.segments)
        self._times = read_times(stamps, coarse=True)
        self.sent = self.time(message.header)

    def text(self, segment: Segment, field: int, component: int = 1) -> str:
        return printable(self.message.text(segment, field, component))

    def label(self, segment: Segment, field: int) -> str:
        """A coded field's words, else its code."""
        return next(filter(None, (self.text(segment, field, part) for part in (2, 9, 5, 1))), "")

    def amount(self, segment: Segment, field: int) -> float | None:
        value = number(self.text(segment, field))
        return value if value is not None and math.isfinite(value) else None

    def time(self, *segments: Segment) -> float | None:
        """The time in the first of these segments that has one."""
        stamps = map(self._stamp, filter(None, segments))
        return next((self._times[stamp] for stamp in stamps if stamp in self._times), None)

    def _stamp(self, segment: Segment) -> str:
        return self.message.text(segment, _TIME_FIELDS[segment[0]]) if segment[0] in _TIME_FIELDS else ""


def item_id(*parts: object) -> str:
    """The same for the same parts, and never cut short, which could merge two."""
    whole = "/".join(map(str, parts))
    return whole if len(whole) <= MAX_NAME else hashlib.sha256(whole.encode()).hexdigest()
