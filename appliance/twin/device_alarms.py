"""The alarms that a stay's monitors say they have."""

from dataclasses import dataclass, field

from appliance.twin.heard import Heard
from drivers.clinical.device_alarm import DeviceAlarm, Event

MAX_ALARMS = 32
# The message that ends an alarm can be lost, so one that is never repeated does not stay for ever.
UNREPEATED_S = 3600
# For the same reason one that excuses a value is believed only briefly: an old
# "leads off" must not hide an asystole.
BELIEVED_S = 120


@dataclass(slots=True)
class DeviceAlarms:
    """By sender and key, each with the time at which it was last reported."""

    active: dict[str, tuple[DeviceAlarm, float]] = field(default_factory=dict)

    def observe(self, heard: Heard, now: float) -> None:
        if not (heard.alarms or (heard.all_alarms and self.active)):
            return
        prefix = f"{heard.sender}\n"
        self.active = {
            key: entry
            for key, entry in self.active.items()
            if now < _lapses(*entry) and not (heard.all_alarms and key.startswith(prefix))
        }
        for alarm in heard.alarms:
            key = prefix + alarm.key
            if not alarm.active:
                self.active.pop(key, None)
            elif key in self.active or alarm.event or len(self.active) < MAX_ALARMS:
                self.active[key] = alarm, now
        while len(self.active) > 2 * MAX_ALARMS:
            del self.active[next(iter(self.active))]

    def current(self, now: float) -> dict[str, DeviceAlarm]:
        return {key: alarm for key, (alarm, said) in self.active.items() if now < _lapses(alarm, said)}

    def says(self, event: Event, now: float) -> bool:
        believed_s = BELIEVED_S if event in (Event.LEADS_OFF, Event.PROBE_OFF) else UNREPEATED_S
        return any(
            alarm.event is event and now < min(said + believed_s, _lapses(alarm, said))
            for alarm, said in self.active.values()
        )

    def moments(self) -> list[float]:
        """When either answer could change by itself."""
        return [
            at for alarm, said in self.active.values() for at in (said + BELIEVED_S, _lapses(alarm, said))
        ]


def _lapses(alarm: DeviceAlarm, said: float) -> float:
    return said + (alarm.lasts_s or UNREPEATED_S)
