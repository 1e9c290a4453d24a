"""Who is in which bed: finding the stay that a message belongs to, and moving, naming or ending one."""

from appliance.clock import Clock
from appliance.config.model import Bed, Config
from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.hooks import Hook
from appliance.twin.device_alarms import DeviceAlarms
from appliance.twin.heard import Heard
from appliance.twin.identity import HOSPITAL, Identity, Verdict
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.phase import FIRST_PHASE
from drivers.clinical.reading import Report

ASK_AFTER_SILENCE_S = 600
# A monitor with one of these above zero has somebody attached to it.
_SIGNS_OF_A_PATIENT = ("hr", "pulse", "spo2", "art_mean")


class Census:
    def __init__(self, config: Config, monitoring: Monitoring, clock: Clock) -> None:
        self.vacated: Hook[[str]] = Hook()
        self._config = config
        self._monitoring = monitoring
        self._occupants = monitoring.occupants
        self._clock = clock
        monitoring.changed.add(self._mark_twins)

    def take(self, report: Report) -> None:
        bed = self._config.bed_named(*report.bed_names, report.bed or "")
        if bed is None:
            name = next(iter(report.bed_names), report.bed)
            raise Refused(f"no bed {name[:64]!r} is configured" if name else "the message names no bed")
        if not report.readings and report.patient is None and bed.name not in self._occupants:
            return
        arrived = self._clock.now()
        heard = Heard(
            report.source,
            report.device,
            report.device_time,
            report.readings,
            False,
            report.alarms,
            report.all_alarms,
        )
        if report.patient is not None and not self._follow(report.patient, bed, report):
            return
        occupant, verdict = self.claim(bed, report.patient, heard.sender, arrived, simulated=report.simulated)
        stay = occupant.stay
        if report.simulated and not stay.simulated:
            stay.simulated = True
            self._monitoring.note(occupant, "stay.simulated", {"source": report.source})
        if report.patient is None and report.readings:
            self._doubt_after_silence(occupant, heard, arrived)
        self._monitoring.observe(occupant, heard._replace(rival=verdict is Verdict.RIVAL), arrived)

    def claim(
        self, bed: Bed, patient: str | None, sender: str, at: float, *, simulated: bool = False
    ) -> tuple[Occupant, Verdict]:
        """A sender says who is in a bed. Returns the stay there, which may be a new one."""
        previous = None
        if occupant := self._occupants.get(bed.name):
            stay, now = occupant.stay, occupant.timeline.at(at)
            verdict = stay.identity.hear(patient, sender, now, now - stay.last_message)
            if verdict is Verdict.IDENTIFIED:
                self._monitoring.note(occupant, "stay.identified", {"patient": patient, "source": sender})
            if verdict is not Verdict.ANOTHER_PATIENT:
                return occupant, verdict
            previous = stay.identity.patient
            self._monitoring.close(occupant, f"{sender.strip()} names another patient")
        identity = Identity(patient, previous, {sender: (patient, 0.0)} if patient else {})
        return self._monitoring.open(bed, identity, at, simulated=simulated), Verdict.SAME

    def stays_of(self, *patients: str) -> list[Occupant]:
        return [o for o in self._occupants.values() if any(map(o.stay.identity.is_, patients))]

    def identify(self, stay_id: str, patient: str, actor: str) -> None:
        """A person says who is in the bed. If that is someone else, nothing of this stay is theirs."""
        occupant, patient = self._monitoring.find(stay_id), patient.strip()
        if not patient:
            raise InputError("patient: give the hospital's id")
        stay, identity = occupant.stay, occupant.stay.identity
        if identity.patient in (None, patient):
            identity.decide(patient, stay.now)
            stay.vitals.drop_rivals()
        else:
            self._monitoring.close(occupant, "a person identified another patient", actor)
            identity = Identity(identity.patient, claims=dict(identity.claims))
            identity.decide(patient, stay.now)
            identity.claims = dict.fromkeys(identity.claims, (patient, 0.0))
            occupant = self._monitoring.open(
                self._bed(stay.bed), identity, self._clock.now(), simulated=stay.simulated
            )
        self._monitoring.note(occupant, "stay.identified", {"patient": patient}, actor)

    def same_patient(self, stay_id: str, actor: str, *, same: bool) -> None:
        occupant = self._monitoring.find(stay_id)
        if not occupant.stay.identity.unsure:
            raise Refused("that question has been answered")
        if same:
            occupant.stay.identity.unsure = False
            self._monitoring.note(occupant, "stay.same_patient", {}, actor)
        else:
            self._monitoring.close(occupant, "a person said that another patient has the bed", actor)

    def discharge(self, stay_id: str, actor: str) -> None:
        self._monitoring.close(self._monitoring.find(stay_id), "discharged", actor)

    def move_by_hand(self, stay_id: str, bed_name: str, actor: str) -> None:
        """A slip of the finger must not end another patient's stay."""
        occupant, bed = self._monitoring.find(stay_id), self._bed(bed_name)
        there = self._occupants.get(bed.name)
        if there is not None and there.stay.identity.patient not in (None, occupant.stay.identity.patient):
            raise Refused(f"{bed.name} has another patient; discharge or move them first")
        self.move({occupant: bed}, actor)

    def move(self, moves: dict[Occupant, Bed], actor: str) -> None:
        """All at once, so that two can swap. A stay keeps its history, and whoever had the bed has left."""
        moves = {occupant: bed for occupant, bed in moves.items() if occupant.stay.bed != bed.name}
        for bed in moves.values():
            if (there := self._occupants.get(bed.name)) and there not in moves:
                self._monitoring.close(there, "another stay has moved into its bed", actor)
        left = {occupant: self._occupants.pop(occupant.stay.bed).stay.bed for occupant in moves}
        for occupant, bed in moves.items():
            stay = occupant.stay
            if bed.setting != stay.setting:
                stay.phase = FIRST_PHASE[bed.setting]
            stay.bed, stay.setting, stay.device_alarms = bed.name, bed.setting, DeviceAlarms()
            stay.vitals.drop_rivals()
            for source in list(stay.vitals.sources):
                stay.vitals.retire(source)
            claims = {sender: claim for sender, claim in stay.identity.claims.items() if sender == HOSPITAL}
            stay.identity = Identity(stay.identity.patient, claims=claims, merged=stay.identity.merged)
            self._occupants[bed.name] = occupant
        for occupant, bed in moves.items():
            self.vacated(left[occupant])
            body = {"from": left[occupant], "to": bed.name, "phase": occupant.stay.phase}
            self._monitoring.note(occupant, "stay.moved", body, actor)

    def _bed(self, name: str) -> Bed:
        bed = self._config.bed_named(name)
        if bed is None:
            raise InputError(f"bed: there is no bed {name[:64]!r}")
        return bed

    def _follow(self, patient: str, bed: Bed, report: Report) -> bool:
        """Bring the patient's stay here if they have come. False if this is a monitor they have left."""
        here = self._occupants.get(bed.name)
        if here is not None and here.stay.identity.is_(patient):
            return True
        elsewhere = next(iter(self.stays_of(patient)), None)
        if elsewhere is None:
            return True
        if not any(
            r.value and (r.signal in _SIGNS_OF_A_PATIENT or r.signal == "nibp_sys") for r in report.readings
        ):
            return here is not None and here.stay.identity.patient is not None
        self._monitoring.catch_up(elsewhere)
        if not _attached(elsewhere) and (
            here is None or here.stay.identity.patient is None or not _attached(here)
        ):
            self.move({elsewhere: bed}, "core")
        return True

    def _doubt_after_silence(self, occupant: Occupant, heard: Heard, arrived: float) -> None:
        stay = occupant.stay
        source, now = (
            stay.vitals.sources.get(heard.source),
            occupant.timeline.peek(heard.source, heard.sent, arrived),
        )
        if source is None or stay.identity.unsure:
            return
        if now >= source.silent_at and now - source.cadence.last >= ASK_AFTER_SILENCE_S:
            stay.identity.unsure = True
            self._monitoring.note(occupant, "stay.unsure", {"source": heard.source})

    def _mark_twins(self, changed: Occupant) -> None:
        """One id in two beds at once is wrong in at least one of them."""
        identity = changed.stay.identity
        for occupant in list(self._occupants.values()):
            own = occupant.stay.identity
            if own.patient is not None and (own.also_in is not None or own.patient == identity.patient):
                other = next((o.stay.bed for o in self.stays_of(own.patient) if o is not occupant), None)
                if other != own.also_in:
                    own.also_in = other
                    self._monitoring.note(occupant, "stay.also_in", {"bed": other})


def _attached(occupant: Occupant) -> bool:
    stay = occupant.stay
    return any(
        stay.vitals.number(signal, stay.now)
        and stay.vitals.tracks[signal].reading.source in stay.vitals.sources
        for signal in _SIGNS_OF_A_PATIENT
    )
