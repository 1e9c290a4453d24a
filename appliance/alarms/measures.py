"""The numbers that rules look at, worked out from a stay."""

from collections.abc import Callable
from typing import NamedTuple

from appliance.alarms.policy import NEWS2, AlarmPolicy, MeasureSpec
from appliance.twin.stay import Stay
from drivers.clinical.signals import SIGNALS
from kb.calculators.news2 import News2, news2

NEWS2_SIGNALS = ("rr", "temp", "on_oxygen", "fio2", "acvpu", "gcs")
AIR_PERCENT = 23  # An analyser reads room air as up to about this.
_ALERT = {"a": 1.0, "alert": 1.0} | dict.fromkeys(
    ("c", "v", "p", "u", "confused", "confusion", "new confusion", "voice", "pain", "unresponsive"), 0.0
)


class Measure(NamedTuple):
    """`value` can raise an alarm. Recovery needs `doubt` to be in range as well.

    `doubt` is what the value would be by evidence that has been lost and not yet superseded.
    """

    value: float
    doubt: float
    shown: str
    signal: str = ""


def measure(name: str, stay: Stay, policy: AlarmPolicy, forecasts: int = 1) -> Measure | None:
    if name in policy.measures:
        return follow(policy.measures[name], stay)
    if name == NEWS2:
        return _news2_measure(stay, policy)
    run = stay.risks(name)[-forecasts:]
    return Measure(min(run), max(run), f"{run[-1]:.2f}") if len(run) == forecasts else None


def follow(spec: MeasureSpec, stay: Stay) -> Measure | None:
    """The first signal with a current value. A cuff from before the line was lost proves no recovery."""
    lost: tuple[float, float | str] | None = None
    for signal in spec.signals:
        track = stay.vitals.tracks.get(signal)
        if track is None:
            continue
        value = stay.vitals.number(signal, stay.now)
        if value is not None:
            doubt = float(lost[1]) if lost and lost[0] > track.measured else value
            known = SIGNALS[signal]
            shown = f"{value:.{0 if known.high > 50 else 1}f} {known.unit}".strip()
            return Measure(
                value, doubt, shown if signal == spec.signals[0] else f"{shown} ({known.label})", signal
            )
        lost = lost or track.last_valid
    return None


def score_news2(stay: Stay, policy: AlarmPolicy) -> News2:
    return _score(lambda signal: stay.vitals.value(signal, stay.now), policy)


def _news2_measure(stay: Stay, policy: AlarmPolicy) -> Measure | None:
    def last_known(signal: str) -> float | str | None:
        track = stay.vitals.tracks.get(signal)
        return track.last_valid[1] if track and track.last_valid else None

    score = score_news2(stay, policy)
    if not score.points:
        return None
    before = _score(last_known, policy).points if score.missing else {}
    doubt = score.low + sum(before.get(name, 0) for name in score.missing)
    return Measure(score.low, doubt, f"{score.low} or more" if score.missing else str(score.low))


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
