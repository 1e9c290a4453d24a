"""The alarm path: from a message to the twin to the rules. Nothing here waits for anything."""

import logging
import uuid
from collections.abc import Mapping

from appliance.alarms.lifecycle import AlarmEvent
from appliance.alarms.watch import Watch
from appliance.clock import Clock
from appliance.config.model import Bed, Config
from appliance.daemon.occupant import OPEN, Occupant
from appliance.hooks import Hook
from appliance.store.journal import Journal
from appliance.store.keys import Unreadable
from appliance.store.state import Batch, Document
from appliance.store.storage import Storage
from appliance.twin.heard import Heard
from appliance.twin.identity import Identity
from appliance.twin.stay import Scored, Stay
from appliance.twin.timeline import Timeline
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.phase import FIRST_PHASE, Phase

log = logging.getLogger(__name__)

SNAPSHOT_EVERY_S = 30
SNAPSHOT_AFTER_ALARM_S = 0.3
SNAPSHOTS_AT_ONCE = 1


class Monitoring:
    """`changed` hears of anything that bears on advice; `advanced`, of a stay's time moving on."""

    def __init__(self, config: Config, journal: Journal, clock: Clock, *, simulated: bool) -> None:
        self.occupants: dict[str, Occupant] = {}
        self.alarmed: Hook[[Occupant, AlarmEvent]] = Hook()
        self.changed: Hook[[Occupant]] = Hook()
        self.advanced: Hook[[Occupant]] = Hook()
        self.readings = 0
        self._config = config
        self._journal = journal
        self._clock = clock
        self._simulated = simulated
        self._save_at: dict[Occupant, float] = {}

    def resume(self, storage: Storage) -> None:
        for stay_id in storage.state.ids(OPEN):
            try:
                occupant = Occupant.restore(storage.state, stay_id, self._config, self._clock)
                storage.resume_digests(stay_id, self._clock.utc())
            except Unreadable as error:
                log.warning("a stay could not be restored: %s", error)
                self._journal.record("stay.unreadable", {}, ref=stay_id)
                continue
            bed = self._config.bed_named(occupant.stay.bed)
            if bed is None:
                self.close(occupant, "its bed is no longer configured")
                continue
            if bed.name in self.occupants:
                self.close(self.occupants[bed.name], "a later stay has its bed")
            occupant.stay.bed, occupant.stay.setting = bed.name, bed.setting
            self.occupants[bed.name] = occupant
            self._look(occupant)

    def observe(self, occupant: Occupant, heard: Heard, arrived: float) -> None:
        stay = occupant.stay
        now = occupant.timeline.on_message(heard.source, heard.sent, arrived)
        self._publish(occupant, occupant.watch.advance(stay, self._config, now))
        stay.observe(heard, self._config.freshness[stay.setting], self._config.silence_s)
        self._look(occupant)
        self.readings += len(heard.readings)
        self._journal.store(Batch(stay.id, stay.messages, stay.now, heard))
        self._save_within(occupant, SNAPSHOT_EVERY_S)
        self.advanced(occupant)

    def tick(self) -> None:
        for occupant in list(self.occupants.values()):
            self.catch_up(occupant)
            self.advanced(occupant)

    def catch_up(self, occupant: Occupant) -> None:
        now = occupant.timeline.at(self._clock.now())
        self._publish(occupant, occupant.watch.advance(occupant.stay, self._config, now))

    def save(self, *, everything: bool = False) -> None:
        """Snapshots are made here, a few at a time, so that no alarm waits behind a run of them."""
        due = sorted(self._save_at.items(), key=lambda item: item[1])
        for occupant, at in due if everything else due[:SNAPSHOTS_AT_ONCE]:
            if everything or self._clock.now() >= at:
                self._save(occupant)

    def find(self, stay_id: str) -> Occupant:
        for occupant in self.occupants.values():
            if occupant.stay.id == stay_id:
                return occupant
        raise Refused("that stay has ended")

    def add_forecast(self, occupant: Occupant, scored: Scored) -> None:
        occupant.stay.add_forecast(scored)
        self._look(occupant)
        self._save_within(occupant, 1)
        self.changed(occupant)

    def acknowledge(self, stay_id: str, alarms: list[str], actor: str) -> None:
        """A silent feed is given up once that is acknowledged, provided that another is talking."""
        occupant = self.find(stay_id)
        stay, shown = occupant.stay, occupant.watch.alarms.shown
        self._publish(occupant, occupant.watch.alarms.acknowledge(alarms, stay.now), actor)
        silent = stay.vitals.silent_sources(stay.now)
        if len(silent) < len(stay.vitals.sources):
            for source in silent:
                if (alarm := shown.get(f"feed_silent:{source}")) and alarm.id in alarms:
                    stay.vitals.retire(source)
        self._look(occupant)
        self._save(occupant)

    def set_phase(self, stay_id: str, phase: str, actor: str) -> None:
        occupant = self.find(stay_id)
        if phase not in list(Phase):
            raise InputError(f"phase: {phase[:50]!r} is not one of {', '.join(Phase)}")
        self.catch_up(occupant)
        body = {"from": occupant.stay.phase, "to": phase}
        occupant.stay.phase = Phase(phase)
        self.note(occupant, "stay.phase", body, actor, latch=False)

    def open(self, bed: Bed, identity: Identity, at: float, *, simulated: bool) -> Occupant:
        phase, simulated = FIRST_PHASE[bed.setting], simulated or self._simulated
        stay = Stay(uuid.uuid4().hex, bed.name, bed.setting, phase, identity, self._clock.utc(), simulated)
        timeline = Timeline(at, follows_feed=self._config.simulated)
        occupant = self.occupants[bed.name] = Occupant(stay, Watch(), timeline)
        self.note(occupant, "stay.opened", occupant.subject.model_dump() | {"phase": phase})
        return occupant

    def close(self, occupant: Occupant, reason: str, actor: str = "core") -> None:
        stay = occupant.stay
        if self.occupants.get(stay.bed) is occupant:
            del self.occupants[stay.bed]
        occupant.closed = True
        body = {"reason": reason, "alarms": [alarm.id for alarm in occupant.watch.alarms.shown.values()]}
        self._journal.record("stay.closed", body, stay.id, actor)
        self._journal.save(Document(OPEN, stay.id, stay.id, None))
        self._save(occupant)
        self.changed(occupant)

    def note(
        self,
        occupant: Occupant,
        kind: str,
        body: Mapping[str, object],
        actor: str = "core",
        *,
        latch: bool = True,
    ) -> None:
        """Something other than a reading has changed the stay."""
        self._journal.record(kind, body, occupant.stay.id, actor)
        self._publish(occupant, occupant.watch.look(occupant.stay, self._config, latch=latch))
        self._save(occupant)
        self.changed(occupant)

    def _look(self, occupant: Occupant) -> None:
        self._publish(occupant, occupant.watch.look(occupant.stay, self._config))

    def _publish(self, occupant: Occupant, events: list[AlarmEvent], actor: str = "core") -> None:
        for event in events:
            self.alarmed(occupant, event)
            body = {"id": event.id, "t_s": event.at, **event.cause._asdict()}
            self._journal.record(f"alarm.{event.state}", body, occupant.stay.id, actor)
        if events:
            self._save_within(occupant, SNAPSHOT_AFTER_ALARM_S)
        if occupant.watch.rearmed is not None:
            (left, at), occupant.watch.rearmed = occupant.watch.rearmed, None
            self.note(occupant, "stay.rearmed", {"from": left, "to": Phase.SEPARATION, "t_s": at})

    def _save_within(self, occupant: Occupant, seconds: float) -> None:
        due = self._clock.now() + seconds
        self._save_at[occupant] = min(due, self._save_at.get(occupant, due))

    def _save(self, occupant: Occupant) -> None:
        self._save_at.pop(occupant, None)
        self._journal.save(occupant.snapshot(self._clock))
