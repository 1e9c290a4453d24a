"""The alarm path: from a report to the twin to the rules. Nothing here waits for anything."""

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
from appliance.twin.identity import Identity, Verdict
from appliance.twin.stay import Scored, Stay
from appliance.twin.timeline import Timeline
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.phase import FIRST_PHASE, Phase
from drivers.clinical.reading import Report

log = logging.getLogger(__name__)

SNAPSHOT_EVERY_S = 30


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
        self._beds = {bed.name.casefold(): bed for bed in config.beds}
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
            bed = self._beds.get(occupant.stay.bed.casefold())
            if bed is None:
                self._close(occupant, "its bed is no longer configured")
                continue
            if bed.name in self.occupants:
                self._close(self.occupants[bed.name], "a later stay has its bed")
            occupant.stay.bed, occupant.stay.setting = bed.name, bed.setting
            self.occupants[bed.name] = occupant

    def take(self, report: Report) -> None:
        bed = self._beds.get((report.bed or "").strip().casefold())
        if bed is None:
            named = f"no bed {report.bed[:64]!r} is configured" if report.bed else "the message names no bed"
            raise Refused(named)
        if not report.readings and report.patient is None:
            return
        arrived = self._clock.now()
        occupant = self._occupant_for(bed, report, arrived)
        stay, watch = occupant.stay, occupant.watch
        now = occupant.timeline.on_message(report.source, report.device_time, arrived)
        self._publish(occupant, watch.advance(stay, self._config, now))
        if report.simulated and not stay.simulated:
            stay.simulated = True
            self._note(occupant, "stay.simulated", {"source": report.source})
        freshness = self._config.freshness[stay.setting]
        stay.observe(report.readings, report.device_time, freshness, self._config.silence_s)
        self._publish(occupant, watch.look(stay, self._config))
        self.readings += len(report.readings)
        self._journal.store(Batch(stay.id, stay.messages, stay.now, report.device_time, report.readings))
        self._save_at.setdefault(occupant, self._clock.now() + SNAPSHOT_EVERY_S)
        self.advanced(occupant)

    def tick(self) -> None:
        for occupant in list(self.occupants.values()):
            self._catch_up(occupant)
            self.advanced(occupant)

    def save(self, *, everything: bool = False) -> None:
        """Snapshots are made here, away from the alarm path."""
        for occupant, due in list(self._save_at.items()):
            if everything or self._clock.now() >= due:
                self._save(occupant)

    def find(self, stay_id: str) -> Occupant:
        for occupant in self.occupants.values():
            if occupant.stay.id == stay_id:
                return occupant
        raise Refused("that stay has ended")

    def add_forecast(self, occupant: Occupant, scored: Scored) -> None:
        occupant.stay.add_forecast(scored)
        self._publish(occupant, occupant.watch.look(occupant.stay, self._config))
        self._save_at.setdefault(occupant, self._clock.now() + 1)
        self.changed(occupant)

    def acknowledge(self, stay_id: str, alarms: list[str], actor: str) -> None:
        occupant = self.find(stay_id)
        self._publish(occupant, occupant.watch.alarms.acknowledge(alarms, occupant.stay.now), actor)
        self._save(occupant)

    def set_phase(self, stay_id: str, phase: str, actor: str) -> None:
        occupant = self.find(stay_id)
        if phase not in list(Phase):
            raise InputError(f"phase: {phase[:50]!r} is not one of {', '.join(Phase)}")
        body = {"from": occupant.stay.phase, "to": phase}
        occupant.stay.phase = Phase(phase)
        self._note(occupant, "stay.phase", body, actor)

    def identify(self, stay_id: str, patient: str, actor: str) -> None:
        """A person says who is in the bed. If that is someone else, nothing of this stay is theirs."""
        occupant, patient = self.find(stay_id), patient.strip()
        if not patient:
            raise InputError("patient: give the hospital's id")
        stay = occupant.stay
        known = stay.identity.patient
        identity = Identity(known, claims=dict(stay.identity.claims))
        identity.decide(patient, stay.now)
        if known not in (None, patient):
            self._close(occupant, "a person identified another patient", actor)
            identity.claims = dict.fromkeys(identity.claims, (patient, 0.0))
            bed = self._beds[stay.bed.casefold()]
            occupant = self._open(bed, identity, self._clock.now(), simulated=stay.simulated)
        occupant.stay.identity = identity
        self._note(occupant, "stay.identified", {"patient": patient}, actor)

    def discharge(self, stay_id: str, actor: str) -> None:
        self._close(self.find(stay_id), "discharged", actor)

    def _occupant_for(self, bed: Bed, report: Report, arrived: float) -> Occupant:
        sender, previous = f"{report.source} {report.device}", None
        if occupant := self.occupants.get(bed.name):
            stay, now = occupant.stay, occupant.timeline.at(arrived)
            verdict = stay.identity.hear(report.patient, sender, now, now - stay.last_message)
            if verdict is Verdict.IDENTIFIED:
                self._note(occupant, "stay.identified", {"patient": report.patient, "source": report.source})
            if verdict is not Verdict.ANOTHER_PATIENT:
                return occupant
            previous = stay.identity.patient
            self._close(occupant, "the feed names another patient")
        claims = {sender: (report.patient, 0.0)} if report.patient else {}
        return self._open(
            bed, Identity(report.patient, previous, claims), arrived, simulated=report.simulated
        )

    def _open(self, bed: Bed, identity: Identity, at: float, *, simulated: bool) -> Occupant:
        phase, simulated = FIRST_PHASE[bed.setting], simulated or self._simulated
        stay = Stay(uuid.uuid4().hex, bed.name, bed.setting, phase, identity, self._clock.utc(), simulated)
        timeline = Timeline(at, follows_feed=self._config.simulated)
        occupant = self.occupants[bed.name] = Occupant(stay, Watch(), timeline)
        self._note(occupant, "stay.opened", occupant.subject.model_dump() | {"phase": phase})
        return occupant

    def _close(self, occupant: Occupant, reason: str, actor: str = "core") -> None:
        stay = occupant.stay
        if self.occupants.get(stay.bed) is occupant:
            del self.occupants[stay.bed]
        occupant.closed = True
        body = {"reason": reason, "alarms": [alarm.id for alarm in occupant.watch.alarms.shown.values()]}
        self._journal.record("stay.closed", body, stay.id, actor)
        self._journal.save(Document(OPEN, stay.id, stay.id, None))
        self._save(occupant)
        self.changed(occupant)

    def _catch_up(self, occupant: Occupant) -> None:
        now = occupant.timeline.at(self._clock.now())
        self._publish(occupant, occupant.watch.advance(occupant.stay, self._config, now))

    def _note(self, occupant: Occupant, kind: str, body: Mapping[str, object], actor: str = "core") -> None:
        """Something other than a reading has changed the stay."""
        self._journal.record(kind, body, occupant.stay.id, actor)
        self._publish(occupant, occupant.watch.look(occupant.stay, self._config))
        self._save(occupant)
        self.changed(occupant)

    def _publish(self, occupant: Occupant, events: list[AlarmEvent], actor: str = "core") -> None:
        for event in events:
            self.alarmed(occupant, event)
            body = {"id": event.id, "t_s": event.at, **event.cause._asdict()}
            self._journal.record(f"alarm.{event.state}", body, occupant.stay.id, actor)
        if events:
            self._save_at[occupant] = self._clock.now()

    def _save(self, occupant: Occupant) -> None:
        self._save_at.pop(occupant, None)
        self._journal.save(occupant.snapshot(self._clock))
