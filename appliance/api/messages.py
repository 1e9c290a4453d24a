"""What the console and the commands exchange with the core. Any text here may come from outside."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Priority = Literal["high", "medium", "low"]
Decision = Literal["approve", "modify", "reject"]


class Message(BaseModel):
    """Unknown fields are ignored, so an older client can talk to a newer core."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Empty(Message):
    pass


class SignalView(Message):
    """`value` is null unless `validity` is "valid"."""

    value: float | str | None
    unit: str
    age_s: float
    validity: str
    source: str
    label: str


class AlarmView(Message):
    """A latched alarm's cause has passed; it stays until someone acknowledges it.

    `sounds` is true while it asks for attention. A monitor's own alarm, of kind "monitor", never does.
    """

    id: str
    rule: str
    kind: Literal["alarm", "technical", "monitor"]
    priority: Priority
    text: str
    state: Literal["active", "acknowledged", "latched"]
    age_s: float
    sounds: bool = False


class LimitView(Message):
    """A limit that a patient may have their own value for. `limit` is null while the rule is off."""

    rule: str
    text: str
    comparison: str
    limit: float | None
    unit: str
    origin: Literal["standard", "phase", "patient"]


class RecordView(Message):
    """From the hospital's systems, as lines of text. An empty list means that nothing was sent."""

    name: str = ""
    allergies: list[str] = []
    conditions: list[str] = []
    orders: list[str] = []
    prescriptions: list[str] = []
    administrations: list[str] = []


class News2View(Message):
    """With inputs missing, the score lies somewhere from `low` to `high`."""

    low: int
    high: int
    missing: list[str]


class RiskView(Message):
    """`risks` maps names like "deterioration_6h" to probabilities; when it is empty, `reason` says why."""

    risks: dict[str, float]
    reason: str | None
    age_s: float | None
    recent_6h: list[float] = []
    intervals: dict[str, tuple[float, float]] = {}
    drivers: dict[str, list[str]] = {}
    possible_artefact: bool = False


class TheatreRiskView(RiskView):
    """Hypotension minutes ahead, learnt from non-cardiac surgery. Show it only beside the pressure."""

    pressure_by_minute: list[float | None]


class ProposalView(Message):
    """`text` is what a signature covers: show all of it, and send back its SHA-256.

    `editable` maps each field that "modify" may change to its present value. A `quiet` proposal
    comes from an unqualified model alone: it waits on the patient's page and asks for nobody.
    """

    id: str
    revision: int
    bed: str | None
    patient: str | None
    what: str
    why: str
    text: str
    editable: dict[str, str]
    roles: list[str]
    expires_in_s: float
    quiet: bool
    has_model_view: bool


class BedView(Message):
    """`stay` is null for an empty bed. `rival_patients` holds other ids claimed for it, if any.

    `ask_same_patient` is set when a feed with no patient id resumes after a long silence.
    `suspended_s` is how much longer the patient's alarms are suspended.
    """

    bed: str
    setting: str
    stay: str | None = None
    patient: str | None = None
    phase: str | None = None
    simulated: bool = False
    rival_patients: list[str] = []
    ask_same_patient: bool = False
    suggested_phase: str | None = None
    limits: list[LimitView] = []
    suspended_s: float | None = None
    comfort_care: bool = False
    record: RecordView = RecordView()
    signals: dict[str, SignalView] = {}
    news2: News2View | None = None
    risk: RiskView | None = None
    theatre_risk: TheatreRiskView | None = None
    alarms: list[AlarmView] = []
    proposals: list[ProposalView] = []


class FeedView(Message):
    name: str
    protocol: str
    connected: bool
    detail: str
    frames: int
    rejected: int
    last_rejection: str
    silence_s: float | None = None
    bytes_received: int = 0
    last_good_age_s: float | None = None
    clock_drift_s: float | None = None


class WorkerView(Message):
    name: str
    pid: int | None
    state: Literal["starting", "ready", "down", "unavailable", "disabled"]
    model: str
    detail: str


class Counts(Message):
    """Since the daemon started, except `audit_records`, which is the audit's length."""

    readings: int
    alarms: int
    forecasts: int
    agent_cycles: int
    model_tokens: int
    proposals: int
    audit_records: int


class UnitView(Message):
    """`faults` are the appliance's own technical alarms. `proposals` are those about no patient."""

    simulated: bool
    feeds: list[FeedView]
    workers: list[WorkerView]
    faults: list[AlarmView]
    proposals: list[ProposalView]
    phases: list[str]
    counts: Counts


class Status(UnitView):
    beds: list[BedView]


class BedAlarms(Message):
    """All of a stay's alarms, sent ahead of the rest of its bed."""

    bed: str
    stay: str
    alarms: list[AlarmView]


class Change(Message):
    """An event of `watch`. Number 0 has every bed, later ones at least the beds that changed.

    One comes at least every second, as a heartbeat.
    """

    number: int
    unit: UnitView
    beds: list[BedView]
    alarms: list[BedAlarms] = []


class StayRequest(Message):
    """Acts name the stay, so one meant for a patient who has left cannot reach the next."""

    stay: str


class Acknowledge(StayRequest):
    """The ids of the alarms that the person saw."""

    alarms: list[str] = Field(max_length=100)


class SetPhase(StayRequest):
    phase: str


class Identify(StayRequest):
    patient: str = Field(min_length=1, max_length=200)


class SamePatient(StayRequest):
    same: bool


class Move(StayRequest):
    bed: str = Field(max_length=200)


class ProposeLimit(StayRequest):
    """A null `limit` returns to the standard one."""

    rule: str = Field(max_length=200)
    limit: float | None


class ProposeSuspension(StayRequest):
    minutes: int


class Capture(Message):
    feed: str = Field(max_length=200)
    seconds: float = Field(gt=0, le=3600)


class Captured(Message):
    """Each event, and the result, holds the next of the feed's raw bytes."""

    base64: str


class SignIn(Message):
    user: str = Field(max_length=200)
    password: str = Field(max_length=1000, repr=False)


class UserView(Message):
    user: str
    name: str
    role: str
    key_id: str


class Users(Message):
    users: list[UserView]


class AddUser(SignIn):
    name: str = Field(max_length=200)
    role: str
    pin: str = Field(max_length=100, repr=False)


class Sign(Message):
    """`changes` goes with "modify" and `reason` with "reject"."""

    proposal: str
    revision: int
    text_sha256: str
    decision: Decision
    pin: str = Field(max_length=100, repr=False)
    changes: dict[str, JsonValue] = {}
    reason: str = Field(default="", max_length=1000)


class Signed(Message):
    """`outcome` is a sentence for the signer."""

    audit_seq: int
    outcome: str


class CheckpointText(Message):
    text: str
    records: int
