"""From any HL7 message to what it tells Vigil."""

import re
from collections.abc import Mapping, Sequence

from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.clinical.site_map import Target
from drivers.protocols.hl7 import codes
from drivers.protocols.hl7.hospital import read_notices
from drivers.protocols.hl7.message import Message, first
from drivers.protocols.hl7.monitor import Link, MonitorReader, sender
from drivers.protocols.hl7.origin import is_from_a_monitor
from drivers.protocols.hl7.places import by_patient
from drivers.protocols.values import MAX_VALUES, Unreadable

_MESSAGE_TYPE = re.compile(r"[A-Z][A-Z0-9]{2}")
_ALARM = "R40"
_ALARM_DELIVERY = ("R41", "R42")
_POINT_OF_CARE = ("R30", "R31", "R32")


class Decoder:
    """One for a feed or a capture. With `legacy`, any sender of version 2.3.1 may be an older Mindray."""

    def __init__(
        self, source: str, site_map: Mapping[str, Target] | None = None, *, legacy: bool = False
    ) -> None:
        self._source = source
        self._site_map = site_map or {}
        self._legacy = legacy
        self._monitors = MonitorReader(source)
        self._only_link = Link()

    def read(self, message: Message, now: float, link: Link | None = None) -> Sequence[Report | Notice]:
        """A monitor's reports or the hospital's notices. A good message may give neither."""
        kind, trigger = message.text(message.header, 9), message.text(message.header, 9, 2)
        if not _MESSAGE_TYPE.fullmatch(kind):
            raise Unreadable("the message has no type in MSH-9")
        if len(message.segments) > MAX_VALUES:
            raise Unreadable(f"the message has more than {MAX_VALUES} segments")
        if kind == "ORU" and trigger in _ALARM_DELIVERY:
            return []
        if kind == "ORU" and trigger not in _POINT_OF_CARE:
            dialect = self._dialect(message)
            if trigger == _ALARM or is_from_a_monitor(message, dialect, self._site_map):
                link = link or self._only_link
                parts = (
                    self._monitors.read(message, part, dialect, link, now) for part in by_patient(message)
                )
                return [report for report in parts if report is not None]
        return read_notices(message, self._site_map, self._source, now)

    def _dialect(self, message: Message) -> codes.Dialect:
        version = message.text(message.header, 12)
        dialect = codes.dialect("" if self._legacy and version == "2.3.1" else sender(message), version)
        # Laboratory analysers use that version too, but they give both a time and a patient.
        if (
            dialect.name == codes.LEGACY
            and message.text(message.header, 7)
            and first(message.segments, "PID")
        ):
            return codes.dialect(sender(message), "")
        return dialect
