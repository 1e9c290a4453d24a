"""Keeping consoles up to date: alarms at once, changed beds a moment later, and every bed each second."""

import asyncio
import itertools
import math
import time
from typing import NoReturn

from appliance.alarms.lifecycle import AlarmEvent
from appliance.api import messages as m
from appliance.api.server import Call
from appliance.daemon import views
from appliance.daemon.core import Core
from appliance.daemon.occupant import Occupant

# A bed's whole view costs as much as reading its message, so few are built between two looks at the feeds.
BEDS_AT_ONCE = 3
LONGEST_PAUSE_S = 0.05


class _Watcher:
    def __init__(self, core: Core, call: Call) -> None:
        self.wanted: dict[str | None, None] = {}
        self._call = call
        self._numbers = itertools.count()
        self._unit = views.unit_view(core)

    def send_beds(self, unit: m.UnitView, beds: list[m.BedView]) -> None:
        self._unit = unit
        self._call.event(m.Change(number=next(self._numbers), unit=unit, beds=beds))

    def send_alarms(self, alarms: m.BedAlarms) -> None:
        self._call.event(m.Change(number=next(self._numbers), unit=self._unit, beds=[], alarms=[alarms]))


class Broadcast:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._watchers: set[_Watcher] = set()
        core.urgent.add(self._changed)
        core.monitoring.alarmed.add(self._alarmed)

    async def watch(self, _: m.Empty, call: Call) -> NoReturn:
        """Until the caller goes."""
        core, watcher = self._core, _Watcher(self._core, call)
        beds = {bed.name: bed for bed in core.config.beds}
        beats = max(2, math.ceil(len(beds) / BEDS_AT_ONCE))
        turns = itertools.cycle([list(beds)[beat::beats] for beat in range(beats)])
        names: list[str | None] = list(beds)
        heartbeat_at = time.monotonic() + 1 / beats
        self._watchers.add(watcher)
        try:
            while True:
                watcher.send_beds(views.unit_view(core), [views.bed_view(core, beds[n]) for n in names if n])
                while True:
                    await asyncio.sleep(min(LONGEST_PAUSE_S, 0.5 / beats))
                    if time.monotonic() >= heartbeat_at:
                        heartbeat_at = max(heartbeat_at + 1 / beats, time.monotonic())
                        watcher.wanted |= dict.fromkeys([*next(turns), None])
                    if watcher.wanted:
                        break
                names = list(watcher.wanted)[: BEDS_AT_ONCE + 1]
                for name in names:
                    del watcher.wanted[name]
        finally:
            self._watchers.remove(watcher)

    def _changed(self, bed: str | None) -> None:
        for watcher in self._watchers:
            watcher.wanted[bed] = None

    def _alarmed(self, occupant: Occupant, _: AlarmEvent) -> None:
        if self._watchers:
            alarms = views.bed_alarms(occupant)
            for watcher in self._watchers:
                watcher.send_alarms(alarms)
