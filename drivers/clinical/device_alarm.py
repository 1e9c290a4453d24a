"""An alarm that a monitor raised itself."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from importlib.resources import files
from typing import Literal


class Event(StrEnum):
    """What an alarm means, where Vigil's own rules act on that."""

    ASYSTOLE = "asystole"
    VF_VT = "vf_vt"
    APNOEA = "apnoea"
    LEADS_OFF = "leads_off"
    PROBE_OFF = "probe_off"


@dataclass(frozen=True, slots=True, kw_only=True)
class DeviceAlarm:
    """`key` is the same for as long as the alarm lasts, so it never holds the offending number.

    `lasts_s` is for a device that never says when an alarm ends: how long to show it unless it is repeated.
    """

    key: str
    text: str
    priority: Literal["high", "medium", "low"]
    technical: bool = False
    active: bool = True
    event: Event | None = None
    lasts_s: float | None = None


_WORDS = tomllib.loads(files("drivers.clinical").joinpath("alarm_words.toml").read_text(encoding="utf-8"))
_NOT_AN_EVENT = re.compile("|".join(_WORDS["not_an_event"]))
_EVENTS = {Event(name): re.compile("|".join(patterns)) for name, patterns in _WORDS["events"].items()}


def event_in(text: str) -> Event | None:
    """The meaning of an alarm that came as words, or as a code's name such as MDC_EVT_ECG_ASYSTOLE."""
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode()
    plain = " ".join(letters.lower().replace("_", " ").split())
    if _NOT_AN_EVENT.search(plain):
        return None
    return next((event for event, pattern in _EVENTS.items() if pattern.search(plain)), None)
