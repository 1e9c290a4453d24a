"""A monitor's own alarms, in the three forms that HL7 carries them."""

import re
from typing import Literal

from drivers.clinical.device_alarm import DeviceAlarm, Event, event_in
from drivers.protocols.hl7 import codes
from drivers.protocols.hl7.message import Message, Segment, printable
from drivers.protocols.values import MAX_NAME, number

Priority = Literal["high", "medium", "low"]

UNENDED_S = 90.0
"""How long to show an alarm whose end will not be announced. It spans a once-a-minute repeat."""

ALARM_CODE = "196616"
PHILIPS_SYSTEM = "MDIL-ALERT"

_EVENT, _SOURCE, _PHASE, _STATE, _PRIORITY, _KIND = "123467"
_ROLES = {ALARM_CODE: _EVENT} | {str(68480 + place): role for place, role in enumerate("234567")}
_FACET_DEPTH = 5
_ENDED = ("end", "stop", "reset")
_PCD_PRIORITIES: dict[str, Priority] = {"PH": "high", "PM": "medium", "PL": "low", "PN": "low"}
_PHILIPS_LEVELS: dict[str, tuple[Priority, bool]] = {
    "1": ("high", False),
    "2": ("medium", False),
    "5": ("medium", True),
    "6": ("low", True),
}
_LEGACY_LEVELS: dict[str, Priority] = {"1": "high", "2": "medium", "3": "low", "4": "low"}
_TECHNICAL_EVENTS = (Event.LEADS_OFF, Event.PROBE_OFF)
_CODE_NAME = re.compile(r"(?:MDC|MNDRY)_(?:EVT_)?(\w+)")
# A number that stands alone is a value or a limit. One in a name, as in SpO2 or T1, is not.
_FIGURE = re.compile(r"(?<![\w.,])-?\d+(?:[.,]\d+)?")


def pcd_alarm(message: Message, rows: list[Segment]) -> DeviceAlarm | None:
    """The alarm that the rows under one OBR describe, as IHE PCD-04 lays them out."""
    facets: dict[str, Segment] = {}
    for place, row in enumerate(rows, start=1):
        levels = message.text(row, 4).split(".")
        by_position = levels[-1] if len(levels) >= _FACET_DEPTH else str(place)
        facets.setdefault(_ROLES.get(message.text(row, 3), by_position), row)
    if _EVENT not in facets:
        return None
    row, source = facets[_EVENT], facets.get(_SOURCE, [])
    phase, state, priority, kind = (
        message.text(facets.get(role, []), 5).strip().lower() for role in (_PHASE, _STATE, _PRIORITY, _KIND)
    )
    flags = [priority.upper(), kind.upper(), *message.repeats(row, 8)]
    technical = next((flag != "SP" for flag in flags if flag in ("SP", "ST", "SA")), False)
    code, names = _event_code_and_names(message, row)
    # A source is a vital with its offending value, or the attribute "source" with a subsystem as its value.
    is_vital = message.text(source, 3) not in _ROLES
    text = _words(names[0] if names else f"Alarm {code}")
    if is_vital and (vital := _words(message.text(source, 3, 2))):
        text = f"{text}: {vital} {message.text(source, 5)}"
    origin = message.text(source, 3 if is_vital else 5)
    channel = ".".join(message.text(row, 4).split(".")[:3])
    event = codes.EVENTS.get(code) or next(filter(None, map(event_in, names)), None)
    return DeviceAlarm(
        key=printable(f"{code}/{origin}/{channel}")[:MAX_NAME],
        text=printable(text),
        priority=next((_PCD_PRIORITIES[flag] for flag in flags if flag in _PCD_PRIORITIES), "medium"),
        technical=technical or event in _TECHNICAL_EVENTS,
        active=phase not in _ENDED and state != "inactive",
        # A latched alarm is still on the monitor's screen, but its cause has passed.
        event=None if state == "latched" else _fitting(event, technical),
        lasts_s=UNENDED_S if phase in ("tpoint", "start_only") or not (phase or state) else None,
    )


def philips_alarm(message: Message, row: Segment) -> DeviceAlarm | None:
    text = printable(" ".join(message.components(row, 5))).lstrip("*! ")
    if not text:
        return None
    priority, technical = _PHILIPS_LEVELS.get(message.text(row, 3), ("medium", False))
    return DeviceAlarm(
        key=_without_figures(text)[:MAX_NAME],
        text=text,
        priority=priority,
        technical=technical,
        event=_fitting(event_in(text), technical),
        lasts_s=UNENDED_S,
    )


def legacy_alarms(message: Message, rows: list[Segment], *, technical: bool) -> tuple[DeviceAlarm, ...]:
    """An older Mindray's whole list of patient alarms, or of technical ones."""
    found = []
    for row in rows:
        priority, code = _LEGACY_LEVELS.get(message.text(row, 3)), printable(message.text(row, 5))
        if priority and code not in ("", "0"):
            text = printable(message.text(row, 5, 2)).lstrip("*! ") or f"Alarm {code}"
            found.append(
                DeviceAlarm(
                    key=f"{'technical' if technical else 'patient'}/{code}"[:MAX_NAME],
                    text=text,
                    priority=priority,
                    technical=technical,
                    event=_fitting(event_in(text), technical),
                )
            )
    return tuple(found)


def _event_code_and_names(message: Message, row: Segment) -> tuple[str, list[str]]:
    """The event is in OBX-5 under the general alarm code, else in OBX-3. Names come most readable first."""
    value = [*message.components(row, 5), *[""] * 8]
    coded = any(value[1:3]) or number(value[0]) is not None
    names = [value[8], value[1]] if coded else [value[0]]
    if message.text(row, 3) != ALARM_CODE:
        code = message.text(row, 3)
        names.append(message.text(row, 3, 2))
    else:
        code = value[0] if coded else _without_figures(value[0])
    names = list(filter(None, names))
    return names[-1] if code in ("", "0") and names else code, names


def _fitting(event: Event | None, technical: bool) -> Event | None:
    """A technical alarm, such as "cannot detect apnoea", says nothing about the patient."""
    return None if technical and event not in _TECHNICAL_EVENTS else event


def _words(name: str) -> str:
    match = _CODE_NAME.fullmatch(name)
    return match[1].replace("_", " ") if match else name


def _without_figures(text: str) -> str:
    return " ".join(_FIGURE.sub("", text).casefold().split())
