"""One patient's time with us, in one bed or several. All that is known of them ends with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from appliance.twin.device_alarms import DeviceAlarms
from appliance.twin.freshness import Freshness
from appliance.twin.heard import Heard
from appliance.twin.identity import HOSPITAL, Identity
from appliance.twin.vitals import Vitals
from drivers.clinical.phase import FIRST_PHASE, Phase, Setting
from models.features.history import STEP_S, History
from models.features.theatre import TheatreHistory

FORECASTS_KEPT = 24
FORECAST_LASTS_S = 3 * STEP_S
THEATRE_STEP_S = 30


@dataclass(frozen=True, slots=True)
class Scored:
    """A forecast for the window that ended at `at`. With no risks, `reason` says why."""

    at: float
    risks: dict[str, float]
    reason: str | None = None
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    drivers: dict[str, list[str]] = field(default_factory=dict)
    possible_artefact: bool = False


@dataclass(slots=True)
class Care:
    """What a clinician has signed for this patient. A suspension holds only in the boot that began it."""

    limits: dict[str, float] = field(default_factory=dict)
    suspended_until: float = 0.0
    suspended_in: str = ""
    comfort: bool = False


@dataclass(slots=True)
class Stay:
    """Times are seconds since `opened_utc`, and `now` is as far as the rules have looked."""

    id: str
    bed: str
    setting: Setting
    phase: Phase
    identity: Identity
    opened_utc: float
    simulated: bool
    left: tuple[str, float] | None = None  # The bed before this one, and when.
    now: float = 0.0
    messages: int = 0
    last_message: float = 0.0
    vitals: Vitals = field(default_factory=Vitals)
    device_alarms: DeviceAlarms = field(default_factory=DeviceAlarms)
    care: Care = field(default_factory=Care)
    history: Annotated[History, PlainValidator(History.load), PlainSerializer(History.dump)] = field(
        default_factory=lambda: History(0.0)
    )
    theatre: Annotated[
        TheatreHistory, PlainValidator(TheatreHistory.load), PlainSerializer(TheatreHistory.dump)
    ] = field(default_factory=lambda: TheatreHistory(0.0))
    steps_asked: dict[str, int] = field(default_factory=dict)  # The last step of each model.
    theatre_forecast: Scored | None = None
    forecasts: list[Scored] = field(default_factory=list)

    @property
    def disputed(self) -> bool:
        identity = self.identity
        return identity.unsure or identity.also_in is not None or bool(identity.rivals(self.now))

    def observe(self, heard: Heard, freshness: Freshness, silence_s: Mapping[str, float]) -> None:
        """While the identity is disputed, readings still alarm but stay out of the history."""
        self.messages += 1
        self.last_message = self.now
        self.device_alarms.observe(heard, self.now)
        news = self.vitals.observe(heard, self.now, freshness, silence_s.get(heard.source))
        if not self.disputed:
            for signal, value, measured in news:
                self.history.add(signal, value, measured)
            for signal, value, measured in news if self.setting is Setting.THEATRE else ():
                self.theatre.add(signal, value, measured)

    def move_to(self, bed: str, setting: Setting) -> None:
        """All that belonged to the old bed's monitors is left behind."""
        if setting != self.setting:
            self.phase = FIRST_PHASE[setting]
        self.left, self.bed, self.setting = (self.bed, self.now), bed, setting
        self.device_alarms = DeviceAlarms()
        self.vitals.leave_monitors(self.now)
        claims = {sender: claim for sender, claim in self.identity.claims.items() if sender == HOSPITAL}
        self.identity = Identity(self.identity.patient, claims=claims, merged=self.identity.merged)

    def add_forecast(self, scored: Scored) -> None:
        """Only the latest keeps its explanation."""
        if self.forecasts:
            self.forecasts[-1] = replace(self.forecasts[-1], intervals={}, drivers={})
        self.forecasts.append(scored)
        del self.forecasts[:-FORECASTS_KEPT]

    def forecast(self) -> Scored | None:
        """The latest, while it is current."""
        if self.forecasts and self.now < self.forecasts[-1].at + FORECAST_LASTS_S:
            return self.forecasts[-1]
        return None

    def risks(self, name: str) -> list[float]:
        """The unbroken run of forecasts that ends with the current one, oldest first."""
        run: list[float] = []
        if latest := self.forecast():
            for scored in reversed(self.forecasts):
                if name not in scored.risks or scored.at != latest.at - STEP_S * len(run):
                    break
                run.append(scored.risks[name])
        return run[::-1]
