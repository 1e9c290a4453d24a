"""DETER and NEWS2 once an hour, on eICU stays or a site's own recordings."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import inf
from pathlib import Path

from appliance.alarms.measures import score_news2
from appliance.alarms.policy import AlarmPolicy
from drivers.recordings.case import Case
from drivers.recordings.eicu import read_people, read_stays
from models.features.window import Window
from models.runtime.deter import Deter
from models.runtime.forecast import RISKS, Forecast
from models.training.outcomes import Course, Label
from ops.evaluate.points import Collected, Point, Task, age_band
from ops.evaluate.traits import read_traits
from ops.predict import DETER, answers, questions
from ops.predict_playback import Playback

EVERY_S = 3600
FIRST_HOUR = 4
HEART_RATE_WITHIN_S = 1800

TASK = Task(
    title="DETER",
    risks=RISKS,
    plotted=("deterioration_6h", "deterioration_24h"),
    horizon="6 hours",
    baseline="NEWS2",
    baseline_levels={"NEWS2 5 or more": 5, "NEWS2 7 or more": 7},
    same_alert_s=EVERY_S,
    most_alerts_per_bed_day=1,
)

_NOTES = (
    f"A point is each hour from hour {FIRST_HOUR} with a heart rate in the last 30 minutes. Hypotension and "
    "deterioration are not scored while the pressure is low or absent, nor for an hour after an episode. "
    "Escalation is not scored within 12 hours of recorded support.",
    "Deterioration is usually hypotension, seldom escalation or death, so each part is shown too.",
    "NEWS2 counts only the inputs that are current, and is judged in ventilated and sedated patients too.",
    "Both are read hourly here. The daemon looks more often, and may raise more alerts and earlier ones.",
)
_OUT_OF_FOLD = "Scores are out of fold: no patient is scored by a model that was trained on them."
_OWN_RECORDINGS = (
    "Outcomes are derived from the recording, each case is taken for one patient, and its end counts as no "
    "event. Figures are too good if the weights were trained or recalibrated on these cases."
)
_NO_DEATHS = "A recording does not show death, so deterioration and escalation leave it out."


def on_eicu(
    folder: Path, most: int | None, model: Deter, policy: AlarmPolicy, progress: Callable[[int], None]
) -> Collected:
    collected = Collected(TASK, f"{folder.name}, {model.version}", EVERY_S, [_OUT_OF_FOLD, *_NOTES])
    traits = read_traits(folder / "patient.parquet", "patientunitstayid", ("gender", "unittype"))
    chosen = None if most is None else list(read_people(folder))[:most]
    for number, stay in enumerate(read_stays(folder, chosen), 1):
        playback = Playback(stay.case, DETER.setting, policy)
        held_out = partial(model.predict_held_out, person=stay.person)
        points = list(_points(playback, Course.of(stay.case, stay), held_out))
        sex, unit = traits.get(str(stay.stay_id), (None, None))
        collected.add(stay.person, {"age": age_band(playback.age), "sex": sex, "unit type": unit}, points)
        progress(number)
    return collected


def on_recordings(
    name: str, cases: Iterable[Case], model: Deter, policy: AlarmPolicy, progress: Callable[[int], None]
) -> Collected:
    collected = Collected(TASK, f"{name}, {model.version}", EVERY_S, [_OWN_RECORDINGS, _NO_DEATHS, *_NOTES])
    unknown = {"death": "a recording does not show death", "escalation": "no support was recorded"}
    for number, case in enumerate(cases, 1):
        playback, course = Playback(case, DETER.setting, policy), Course.of(case)
        points = list(_points(playback, course, partial(model.predict, explain=False)))
        collected.add(str(number), {"age": age_band(playback.age), **case.traits}, points)
        if course.knows_escalation:
            unknown.pop("escalation", None)
        progress(number)
    for outcome, why in unknown.items():
        collected.unknown |= {risk: f"unknown: {why}" for risk in RISKS if risk.startswith(outcome)}
    return collected


def _points(
    playback: Playback, course: Course, model: Callable[[list[Window]], list[Forecast]]
) -> Iterator[Point]:
    stay = playback.stay
    asked = (
        ((t_s, score_news2(stay, playback.policy, {}).low), question)
        for t_s, question in questions(playback, DETER, playback.first + FIRST_HOUR * EVERY_S, EVERY_S)
        if any(stay.history.series("hr", stay.now, HEART_RATE_WITHIN_S // DETER.step_s))
    )
    for (t_s, news2), forecast in answers(asked, model):
        labels = course.labels(t_s)
        event, scored, _ = zip(*(labels[name] for name in RISKS), strict=True)
        yield Point(t_s, forecast, news2, event, scored, _next_onset(course, t_s, labels["escalation_6h"]))


def _next_onset(course: Course, now: float, escalation: Label) -> float:
    onsets = [episode.start for episode in course.episodes]
    onsets += course.escalations if escalation.scored else []
    onsets += [] if course.death is None else [course.death]
    later = [onset for onset in onsets if onset >= now]
    return min(later, default=inf)
