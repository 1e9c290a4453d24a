"""Acting on the hospital's notices. Nothing is kept about a patient who has no stay here."""

from datetime import UTC, date, datetime
from itertools import permutations

from appliance.clock import Clock
from appliance.config.model import Config
from appliance.daemon.census import Census, is_attached
from appliance.daemon.monitoring import Monitoring
from appliance.daemon.occupant import Occupant
from appliance.store.journal import Journal
from appliance.twin.identity import HOSPITAL
from drivers.clinical.reading import Reading, make_reading
from drivers.clinical.record import Notice, Result
from drivers.clinical.signals import SIGNALS, Kind

DAYS_A_YEAR = 365.2425


class Hospital:
    def __init__(
        self, config: Config, census: Census, monitoring: Monitoring, journal: Journal, clock: Clock
    ) -> None:
        self._config = config
        self._census = census
        self._monitoring = monitoring
        self._journal = journal
        self._clock = clock

    def take(self, notice: Notice) -> list[Occupant]:
        """Returns the stays whose chart took it."""
        record = notice.record
        ids = (record.patient, *record.other_ids)
        if not record.patient:
            return []
        if notice.kind in ("admit", "transfer"):
            self._place(notice, self._census.stays_of(*ids))
        elif notice.kind == "swap":
            self._swap(notice, self._census.stays_of(*ids))
        elif notice.kind == "merge":
            self._merge(notice)
        stays = self._census.stays_of(*ids)
        for occupant in stays:
            self._file(occupant, notice)
            if notice.kind == "discharge":
                self._monitoring.close(occupant, "discharged", notice.source)
        return stays

    def _place(self, notice: Notice, stays: list[Occupant]) -> None:
        bed = self._config.bed_named(*notice.beds)
        if bed is None:
            # An admission with no bed of ours may be an outpatient visit, or a clerk catching up.
            for occupant in stays if notice.beds and notice.kind == "transfer" else ():
                self._monitoring.close(occupant, "transferred to a bed that is not ours", notice.source)
            return
        if stays:
            # If the new bed's monitor spoke first, the older stay is the one with the history.
            self._census.move({min(stays, key=lambda occupant: occupant.stay.opened_utc): bed}, notice.source)
        elif (there := self._monitoring.occupants.get(bed.name)) and there.stay.identity.patient is not None:
            # If that patient's monitor goes on talking, the console asks which of the two is there.
            self._monitoring.close(there, "the hospital has put another patient in its bed", notice.source)
        patient = (stays[0].stay.identity.patient if stays else None) or notice.record.patient
        occupant, _ = self._census.claim(bed, patient, HOSPITAL, self._clock.now())
        self._monitoring.note(occupant, "stay.placed", {"patient": patient, "bed": bed.name}, notice.source)

    def _swap(self, notice: Notice, first: list[Occupant]) -> None:
        """`beds` is where the first patient is now, so a swap that is sent twice is not undone."""
        second = self._census.stays_of(notice.other_patient or "")
        stated = self._config.bed_named(*notice.beds)
        if first and stated is not None and first[0].stay.bed == stated.name:
            return
        if first and second:
            beds = [self._config.bed_named(occupant.stay.bed) for occupant in (second[0], first[0])]
            moves = zip((first[0], second[0]), beds, strict=True)
            self._census.move({occupant: bed for occupant, bed in moves if bed}, notice.source)
        else:
            self._place(notice.model_copy(update={"kind": "transfer"}), first)

    def _merge(self, notice: Notice) -> None:
        """If both ids have a stay, each gets the whole chart, and one with no monitor gives way."""
        patient = notice.record.patient
        for occupant in self._census.stays_of(notice.other_patient or ""):
            occupant.stay.identity.merge(patient)
        stays = sorted(self._census.stays_of(patient), key=lambda o: (not is_attached(o), o.stay.opened_utc))
        records = {occupant: occupant.chart.as_record(patient) for occupant in stays}
        for occupant, other in permutations(stays, 2):
            self._file(occupant, notice.model_copy(update={"record": records[other]}))
        for occupant in stays[1:]:
            if not is_attached(occupant):
                stays[0].stay.identity.merged += occupant.stay.identity.merged
                self._monitoring.close(occupant, "merged into another stay", notice.source)

    def _file(self, occupant: Occupant, notice: Notice) -> None:
        self._monitoring.catch_up(occupant)
        stay, record = occupant.stay, notice.record
        sent = self._clock.utc() if notice.sent is None else notice.sent
        replaced = occupant.chart.take(record, sent, stay.now)
        occupant.record_view = None
        for at, result in replaced:
            signal = result.reading.signal
            stay.history.retract(signal, at)
            track = stay.vitals.tracks.get(signal)
            if track is not None and (track.reading.source, track.measured) == (result.reading.source, at):
                del stay.vitals.tracks[signal]
        for signal in {result.reading.signal for result in (*record.results, *(old for _, old in replaced))}:
            if latest := occupant.chart.latest(signal):
                self._enter(occupant, _reading(latest[1]), latest[0])
        if record.birth_date is not None:
            self._enter(occupant, self._age(record.birth_date, notice.source), stay.now)
        self._journal.save(occupant.chart_document())
        self._monitoring.note(
            occupant, f"hospital.{notice.kind}", notice.model_dump(mode="json"), notice.source
        )

    def _enter(self, occupant: Occupant, reading: Reading, at: float) -> None:
        """Vital signs in a record are history. What is live comes from a monitor."""
        stay, known = occupant.stay, SIGNALS.get(reading.signal)
        track, freshness = stay.vitals.tracks.get(reading.signal), self._config.freshness[stay.setting]
        if known is not None and known.kind in (Kind.CONTINUOUS, Kind.CUFF):
            return
        if (track is not None and track.measured > at) or (
            known is None and stay.now - at > freshness.laboratory
        ):
            return
        stay.vitals.enter(reading, at, stay.now, freshness)
        if reading.value is not None:
            stay.history.add(reading.signal, reading.value, at)

    def _age(self, born: date, source: str) -> Reading:
        now = self._clock.utc()
        years = round((datetime.fromtimestamp(now, UTC).date() - born).days / DAYS_A_YEAR, 2)
        return make_reading("age", years, source=source, device_time=None, arrival_time=now)


def _reading(result: Result) -> Reading:
    """A result beyond the analyser's range stands at that bound, so that ">10" can still alarm."""
    reading = result.reading
    if result.bound is None:
        return reading
    sign, bound = result.bound
    return make_reading(
        reading.signal,
        bound,
        reading.unit,
        source=reading.source,
        device_time=reading.device_time,
        arrival_time=reading.arrival_time,
        code=sign + reading.code,
    )
