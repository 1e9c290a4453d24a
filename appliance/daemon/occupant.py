"""Who is in a bed, with the state of their alarms, and how that is kept across a restart."""

from dataclasses import dataclass, field
from typing import Self

from pydantic import TypeAdapter

from appliance.alarms.watch import Watch
from appliance.api.messages import RecordView
from appliance.clock import Clock
from appliance.config.model import Config
from appliance.gate.proposal import Subject
from appliance.store.state import Document, StateDb
from appliance.twin.chart import Chart
from appliance.twin.stay import Stay
from appliance.twin.timeline import Timeline

OPEN, CLOSED, CHART = "stay", "closed_stay", "chart"
# If the calendar went backwards while we were down, nobody knows for how long that was.
UNKNOWN_DOWNTIME_S = 86_400


@dataclass(slots=True)
class _Snapshot:
    """The stay's clock read `at` when the calendar read `utc`."""

    stay: Stay
    watch: Watch
    at: float
    utc: float


_SNAPSHOT = TypeAdapter(_Snapshot)
_CHART = TypeAdapter(Chart)


@dataclass(slots=True, eq=False)
class Occupant:
    stay: Stay
    watch: Watch
    timeline: Timeline
    chart: Chart = field(default_factory=Chart)
    record_view: RecordView | None = None  # Of the chart, until that changes.
    closed: bool = False
    review_at: float = 0.0  # When the rule agent should next look, on the stay's clock.

    @property
    def subject(self) -> Subject:
        stay = self.stay
        return Subject(stay=stay.id, bed=stay.bed, patient=stay.identity.patient, simulated=stay.simulated)

    def snapshot(self, clock: Clock) -> Document:
        at = self.timeline.at(clock.now())
        body = _SNAPSHOT.dump_json(_Snapshot(self.stay, self.watch, at, clock.utc())).decode()
        return Document(CLOSED if self.closed else OPEN, self.stay.id, self.stay.id, body)

    def chart_document(self) -> Document:
        """Apart from the snapshot, since it can be large and seldom changes."""
        return Document(CHART, self.stay.id, self.stay.id, _CHART.dump_json(self.chart).decode())

    @classmethod
    def restore(cls, state: StateDb, stay_id: str, config: Config, clock: Clock) -> Self:
        """The last snapshot, then the messages stored after it. Time went on while we were down."""
        saved = _SNAPSHOT.validate_python(state.document(OPEN, stay_id))
        stay, watch = saved.stay, saved.watch
        downtime = clock.utc() - saved.utc
        resumed = saved.at + (max(0.0, downtime) if downtime > -5 else UNKNOWN_DOWNTIME_S)
        for batch in state.batches(stay_id, after=stay.messages):
            watch.advance(stay, config, batch.at)
            stay.observe(batch.heard, config.freshness[stay.setting], config.silence_s)
            stay.messages = batch.number
            watch.look(stay, config)
        if stay.care.suspended_in != clock.boot:
            stay.care.suspended_until = 0.0
        timeline = Timeline(clock.now(), config.simulated, base=max(resumed, stay.now))
        return cls(stay, watch, timeline, _CHART.validate_python(state.document(CHART, stay_id) or {}))
