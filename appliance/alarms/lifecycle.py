"""What is shown and what sounds, kept apart from whether its cause is present."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from appliance.api.messages import Priority


class Cause(NamedTuple):
    """`level` rises each time the same episode gets worse."""

    rule: str
    kind: Literal["alarm", "technical", "monitor"]
    priority: Priority
    text: str
    level: int = 0
    recovering: bool = False

    @property
    def insists(self) -> bool:
        """It latches, and reminds once acknowledged."""
        return self.kind == "alarm" and self.priority == "high"


@dataclass(slots=True)
class Alarm:
    """Each raising has a new id, so an acknowledgement meant for the last one does not cover it."""

    id: str
    cause: Cause
    raised: float
    state: Literal["active", "acknowledged", "latched"] = "active"
    acknowledged: float = 0.0

    @property
    def sounds(self) -> bool:
        """A monitor makes its own noise."""
        return self.state == "active" and self.cause.kind != "monitor"


class AlarmEvent(NamedTuple):
    at: float
    state: Literal["raised", "cleared", "acknowledged", "reminded"]
    id: str
    cause: Cause


@dataclass(slots=True)
class AlarmList:
    shown: dict[str, Alarm] = field(default_factory=dict)
    raisings: int = 0

    def update(self, present: Mapping[str, Cause], now: float, *, latch: bool = True) -> list[AlarmEvent]:
        """`present` holds every cause there is now, each under a key that lasts as long as it does."""
        events = []
        for key, alarm in list(self.shown.items()):
            if key not in present and alarm.state != "latched":
                events.append(AlarmEvent(now, "cleared", alarm.id, alarm.cause))
                if latch and alarm.cause.insists and alarm.state == "active":
                    alarm.state = "latched"
                else:
                    del self.shown[key]
        for key, cause in present.items():
            earlier = self.shown.get(key)
            lasts = earlier is not None and earlier.state != "latched"
            if earlier is not None and lasts and cause.level <= earlier.cause.level:
                earlier.cause = cause
            else:
                self.raisings += 1
                began = earlier.raised if earlier is not None and lasts else now
                alarm = self.shown[key] = Alarm(f"{cause.rule}-{self.raisings}", cause, began)
                events.append(AlarmEvent(now, "raised", alarm.id, cause))
        return events

    def remind(self, now: float, every_s: float) -> list[AlarmEvent]:
        due = [alarm for alarm in self._waiting() if now >= alarm.acknowledged + every_s]
        for alarm in due:
            alarm.state = "active"
        return [AlarmEvent(now, "reminded", alarm.id, alarm.cause) for alarm in due]

    def reminders(self, every_s: float) -> list[float]:
        return [alarm.acknowledged + every_s for alarm in self._waiting()]

    def acknowledge(self, ids: Iterable[str], now: float) -> list[AlarmEvent]:
        events, wanted = [], set(ids)
        for key, alarm in list(self.shown.items()):
            if alarm.id in wanted and alarm.state != "acknowledged":
                events.append(AlarmEvent(now, "acknowledged", alarm.id, alarm.cause))
                if alarm.state == "latched":
                    del self.shown[key]
                alarm.state, alarm.acknowledged = "acknowledged", now
        return events

    def causes(self) -> list[Cause]:
        """Those that are present, acknowledged or not."""
        return [alarm.cause for alarm in self.shown.values() if alarm.state != "latched"]

    def _waiting(self) -> list[Alarm]:
        return [
            alarm
            for alarm in self.shown.values()
            if alarm.state == "acknowledged" and alarm.cause.insists and not alarm.cause.recovering
        ]
