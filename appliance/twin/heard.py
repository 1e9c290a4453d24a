"""One message, as a stay takes it and as it is stored."""

from collections.abc import Sequence
from typing import NamedTuple

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Reading


class Heard(NamedTuple):
    """`sent` is the device's own stamp. A `rival` message named a patient other than the stay's."""

    source: str
    device: str
    sent: float | None
    readings: Sequence[Reading]
    rival: bool = False
    alarms: Sequence[DeviceAlarm] = ()
    all_alarms: bool = False

    @property
    def sender(self) -> str:
        return f"{self.source} {self.device}"

    def age(self, reading: Reading) -> float:
        if self.sent is None or reading.device_time is None:
            return 0.0
        return max(0.0, round(self.sent - reading.device_time, 3))
