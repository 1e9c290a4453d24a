"""Whether an observation message is a monitor's or a laboratory's, since both are ORU^R01.

A monitor's patient id says who is in the bed, and a laboratory's does not. So a message that names a
patient is a monitor's only on evidence.
"""

from collections.abc import Mapping

from drivers.clinical.signals import SIGNALS, Kind
from drivers.clinical.site_map import Target
from drivers.protocols.hl7 import alarms, codes
from drivers.protocols.hl7.message import Message, Segment, first
from drivers.protocols.hl7.places import patient_id

_DEVICE_SYSTEMS = ("MDC", "MDIL", alarms.PHILIPS_SYSTEM, "99MNDRY")
_MONITORING = ("182777000", "MONITOR", "VITAL", "ALARM", alarms.ALARM_CODE)
# A blood gas reports a saturation under the oximeter's code, and a temperature and inspired oxygen too.
_BEDSIDE_ONLY = {name for name, signal in SIGNALS.items() if signal.kind in (Kind.CONTINUOUS, Kind.CUFF)}
_BLOOD_GAS_SATURATION = "2708-6"


def is_from_a_monitor(message: Message, dialect: codes.Dialect, site_map: Mapping[str, Target]) -> bool:
    orders = [segment for segment in message.segments if segment[0] == "OBR"]
    if dialect.only_monitors or any(message.text(order, 4) in _MONITORING for order in orders):
        return True
    kinds = set()
    for row in (segment for segment in message.segments if segment[0] == "OBX"):
        if message.text(row, 3, 3) in _DEVICE_SYSTEMS:
            return True
        code, meaning = codes.identify(message.components(row, 3), dialect.system)
        if known := site_map.get(code.lower()) or meaning or codes.meaning("LN", code):
            if known.signal in _BEDSIDE_ONLY and code != _BLOOD_GAS_SATURATION:
                return True
            kinds.add(SIGNALS[known.signal].kind)
    if Kind.LABORATORY in kinds or _has_specimen(message, orders):
        return False
    return (
        bool(kinds)
        or not (orders or first(message.segments, "OBX"))
        or "PCD" in message.text(message.header, 21)
        or patient_id(message, first(message.segments, "PID")) is None
    )


def _has_specimen(message: Message, orders: list[Segment]) -> bool:
    return bool(first(message.segments, "SPM")) or any(message.text(order, 15) for order in orders)
