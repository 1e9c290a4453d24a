"""What is shown and acknowledged, kept apart from whether its cause is present."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from appliance.api.messages import Priority


class Cause(NamedTuple):
    rule: str
    kind: Literal["alarm", "technical"]
    priority: Priority
    text: str
    latches: bool = False


@dataclass(slots=True)
class Alarm:
    """A new episode has a new id, so an acknowledgement meant for the last one does not cover it."""

    id: str
    cause: Cause
    raised: float
    state: Literal["active", "acknowledged", "latched"] = "active"


class AlarmEvent(NamedTuple):
    at: float
    state: Literal["raised", "cleared", "acknowledged"]
    id: str
    cause: Cause


@dataclass(slots=True)
class AlarmList:
    shown: dict[str, Alarm] = field(default_factory=dict)
    episodes: int = 0

    def update(self, present: Mapping[str, Cause], now: float) -> list[AlarmEvent]:
        """`present` holds every cause there is now, each under a key that lasts as long as it does."""
        events = []
        for key, alarm in list(self.shown.items()):
            if key not in present and alarm.state != "latched":
                events.append(AlarmEvent(now, "cleared", alarm.id, alarm.cause))
                if alarm.cause.latches and alarm.state == "active":
                    alarm.state = "latched"
                else:
                    del self.shown[key]
        for key, cause in present.items():
            if key in self.shown and self.shown[key].state != "latched":
                self.shown[key].cause = cause
            else:
                self.episodes += 1
                alarm = self.shown[key] = Alarm(f"{cause.rule}-{self.episodes}", cause, now)
                events.append(AlarmEvent(now, "raised", alarm.id, cause))
        return events

    def acknowledge(self, ids: Iterable[str], now: float) -> list[AlarmEvent]:
        events, wanted = [], set(ids)
        for key, alarm in list(self.shown.items()):
            if alarm.id in wanted and alarm.state != "acknowledged":
                events.append(AlarmEvent(now, "acknowledged", alarm.id, alarm.cause))
                if alarm.state == "latched":
                    del self.shown[key]
                alarm.state = "acknowledged"
        return events

    def causes(self) -> list[Cause]:
        """Those that are present, acknowledged or not."""
        return [alarm.cause for alarm in self.shown.values() if alarm.state != "latched"]
