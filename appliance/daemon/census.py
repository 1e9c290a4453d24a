"""Who is in which bed: finding the stay that a message belongs to, and moving, naming or ending one."""

from appliance.clock import Clock
from appliance.config.model import Bed, Config
from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.hooks import Hook
from appliance.twin.heard import Heard
from appliance.twin.identity import HOSPITAL, Identity, Verdict
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.reading import Report

ASK_AFTER_SILENCE_S = 600
# For this long after a stay is moved, the old bed's monitor may still be sending its patient's id.
IN_FLIGHT_S = 60
# A monitor that gives one of these has somebody attached to it. Even a zero counts: it may be an arrest.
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
        if report.patient is not None:
            if moved := self._just_left(report.patient, bed, arrived):
                self._monitoring.observe(moved, heard, arrived)
                return
            if not self._follow(report.patient, bed, report):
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
        already_there: dict[Occupant, list[Heard]] = {}
        for occupant, bed in moves.items():
            if (there := self._occupants.get(bed.name)) and there not in moves:
                if there.stay.identity.patient in (None, occupant.stay.identity.patient):
                    already_there[occupant] = there.stay.vitals.live(there.stay.now)
                self._monitoring.close(there, "another stay has moved into its bed", actor)
        left = {occupant: self._occupants.pop(occupant.stay.bed).stay.bed for occupant in moves}
        for occupant, bed in moves.items():
            self._monitoring.catch_up(occupant)
            occupant.stay.move_to(bed.name, bed.setting)
            self._occupants[bed.name] = occupant
        for occupant, bed in moves.items():
            self.vacated(left[occupant])
            body = {"from": left[occupant], "to": bed.name, "phase": occupant.stay.phase}
            self._monitoring.note(occupant, "stay.moved", body, actor)
            for heard in already_there.get(occupant, ()):
                self._monitoring.observe(occupant, heard, self._clock.now())

    def _bed(self, name: str) -> Bed:
        bed = self._config.bed_named(name)
        if bed is None:
            raise InputError(f"bed: there is no bed {name[:64]!r}")
        return bed

    def _just_left(self, patient: str, bed: Bed, arrived: float) -> Occupant | None:
        """The stay that was moved out of this bed a moment ago, if no other monitor has it yet."""
        if (here := self._occupants.get(bed.name)) and here.stay.identity.is_(patient):
            return None
        for occupant in self.stays_of(patient):
            stay = occupant.stay
            if stay.left is not None and stay.left[0] == bed.name:
                taken_up = any(sender != HOSPITAL for sender in stay.identity.claims)
                return (
                    None
                    if taken_up or occupant.timeline.at(arrived) > stay.left[1] + IN_FLIGHT_S
                    else occupant
                )
        return None

    def _follow(self, patient: str, bed: Bed, report: Report) -> bool:
        """Bring the patient's stay here if they have come. False if this is a monitor they have left."""
        here = self._occupants.get(bed.name)
        theirs = here is not None and here.stay.identity.is_(patient)
        if here is not None and theirs and here.stay.identity.also_in is None:
            return True
        elsewhere = next((occupant for occupant in self.stays_of(patient) if occupant is not here), None)
        if elsewhere is None:
            return True
        signs = (*_SIGNS_OF_A_PATIENT, "nibp_sys")
        if not any(reading.value is not None and reading.signal in signs for reading in report.readings):
            return here is not None and here.stay.identity.patient is not None
        self._monitoring.catch_up(elsewhere)
        if here is None or here.stay.identity.patient is None:
            may_come = True
        else:  # A monitor's word never ends another patient's stay here, nor the older of two.
            may_come = theirs and elsewhere.stay.opened_utc < here.stay.opened_utc
        if may_come and not is_attached(elsewhere):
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


def is_attached(occupant: Occupant) -> bool:
    stay = occupant.stay
    return any(stay.vitals.number(signal, stay.now) is not None for signal in _SIGNS_OF_A_PATIENT)
