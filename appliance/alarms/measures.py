"""The numbers that rules look at, worked out from a stay."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from appliance.alarms.policy import DRAIN, NEWS2, URINE, AlarmPolicy, MeasureSpec
from appliance.twin.outputs import hourly_rate
from appliance.twin.stay import Stay
from drivers.clinical.signals import SIGNALS, Kind
from kb.calculators.news2 import News2, news2

STREAMED_S = 90
AIR_PERCENT = 23  # An analyser reads room air as up to about this.
_ALERT = {"a": 1.0, "alert": 1.0} | dict.fromkeys(
    ("c", "v", "p", "u", "confused", "confusion", "new confusion", "voice", "pain", "unresponsive"), 0.0
)

# Each signal that is an artefact just now, and since when.
Suspects = Mapping[str, float]


class Measure(NamedTuple):
    """`value` can raise an alarm. Recovery needs `doubt` to be in range as well.

    `doubt` is what the value would be by evidence that has been lost and not yet superseded.
    `discredited` is what an artefact reads. It raises nothing, but a delay runs on in case it proves true.
    `as_of` is when a stream last reported. Recovery is not taken on trust beyond then.
    """

    value: float | None = None
    doubt: float | None = None
    unit: str = ""
    signal: str = ""
    discredited: float | None = None
    as_of: float | None = None

    @property
    def shown(self) -> str:
        digits = 0 if abs(self.value or 0) >= 20 else 2
        return f"{round(self.value or 0, digits) + 0:g} {self.unit}".strip()


UNKNOWN = Measure()


def measure(name: str, stay: Stay, policy: AlarmPolicy, suspects: Suspects, forecasts: int = 1) -> Measure:
    if name in policy.specs:
        return follow(policy.specs[name], stay, suspects)
    if name == NEWS2:
        return _news2_measure(stay, policy, suspects)
    if name in (DRAIN, URINE):
        return _output(name, stay, policy)
    run = stay.risks(name)[-forecasts:]
    return Measure(min(run), max(run)) if len(run) == forecasts else UNKNOWN


def follow(spec: MeasureSpec, stay: Stay, suspects: Suspects) -> Measure:
    """The first signal with a value to believe. A cuff from before the line was lost proves no recovery."""
    vitals, discredited = stay.vitals, None
    lost: tuple[float, float | str] | None = None
    for signal in spec.signals:
        track = vitals.tracks.get(signal)
        if track is None:
            continue
        value = vitals.number(signal, stay.now)
        if value is None:
            lost = lost or track.last_valid
        elif signal in suspects:
            lost, discredited = (suspects[signal], value), value
        else:
            doubt = float(lost[1]) if lost and lost[0] > track.measured else value
            known = SIGNALS[signal]
            unit = known.unit if signal == spec.signals[0] else f"{known.unit} ({known.label})"
            streamed = known.kind is Kind.CONTINUOUS and (track.cadence.usual or 0) <= STREAMED_S
            return Measure(value, doubt, unit, signal, discredited, track.cadence.last if streamed else None)
    for top, bottom in spec.estimates:
        systolic, diastolic = vitals.number(top, stay.now), vitals.number(bottom, stay.now)
        if systolic is not None and diastolic is not None and top not in suspects:
            value = round((systolic + 2 * diastolic) / 3, 1)
            doubt = float(lost[1]) if lost and lost[0] > vitals.tracks[top].measured else value
            return Measure(value, doubt, "mmHg (estimated)", top, discredited)
    return UNKNOWN if discredited is None else Measure(discredited=discredited)


def is_child(stay: Stay, policy: AlarmPolicy) -> bool:
    age, weight = stay.vitals.number("age", stay.now), stay.vitals.number("weight", stay.now)
    if age is not None:
        return age < policy.patterns.adult_age
    return weight is not None and weight < policy.patterns.child_weight


def score_news2(stay: Stay, policy: AlarmPolicy, suspects: Suspects) -> News2:
    """A streamed value enters as its five-minute median, and only while it is current."""

    def read(signal: str) -> float | str | None:
        value = None if signal in suspects else stay.vitals.value(signal, stay.now)
        typical = None if value is None else stay.vitals.tracks[signal].typical
        return value if typical is None else typical

    return _score(read, policy)


def _news2_measure(stay: Stay, policy: AlarmPolicy, suspects: Suspects) -> Measure:
    def last_known(signal: str) -> float | str | None:
        track = stay.vitals.tracks.get(signal)
        return track.last_valid[1] if track and track.last_valid else None

    score = score_news2(stay, policy, suspects)
    if not score.points:
        return UNKNOWN
    before = _score(last_known, policy).points if score.missing else {}
    doubt = score.low + sum(before.get(name, 0) for name in score.missing)
    return Measure(score.low, doubt, "or more" if score.missing else "")


def _score(read: Callable[[str], float | str | None], policy: AlarmPolicy) -> News2:
    def first(*signals: str) -> float | None:
        for signal in signals:
            value = read(signal)
            if value is not None and not isinstance(value, str):
                return value
        return None

    on_oxygen, fio2, gcs = first("on_oxygen"), first("fio2"), first("gcs")
    if fio2 is not None and not on_oxygen:
        on_oxygen = float(fio2 > AIR_PERCENT)
    alert = _ALERT.get(str(read("acvpu")).strip().lower())
    if alert is None and gcs is not None:
        alert = float(gcs == 15)
    return news2(
        {
            "rr": first("rr"),
            "spo2": first(*policy.measures["spo2"].signals),
            "on_oxygen": on_oxygen,
            "systolic": first(*policy.measures["systolic"].signals),
            "pulse": first(*policy.measures["hr"].signals),
            "alert": alert,
            "temp": first("temp"),
        }
    )


def _output(name: str, stay: Stay, policy: AlarmPolicy) -> Measure:
    signal = "drain_output" if name == DRAIN else "urine_output"
    entries = stay.vitals.outputs.get(signal)
    if not entries or stay.vitals.value(signal, stay.now) is None:
        return UNKNOWN
    if name == DRAIN:
        rate = round(hourly_rate(entries, 3600)[0], 1)
        return Measure(rate, rate, "mL/h")
    rate, covered = hourly_rate(entries, policy.patterns.urine_over_s)
    weight, assumed = stay.vitals.number("weight", stay.now), policy.patterns.assumed_weight
    rate = round(rate / (weight or assumed), 3)
    return Measure(rate, rate, "mL/kg/h" if weight else f"mL/kg/h if {assumed:g} kg") if covered else UNKNOWN
