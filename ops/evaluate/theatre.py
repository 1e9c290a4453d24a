"""The theatre forecast and pressure alone, on the VitalDB cases or a site's own recordings."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from appliance.alarms.policy import AlarmPolicy
from drivers.recordings.case import Case
from models.features.theatre import TheatreWindow
from models.runtime.forecast import THEATRE_RISKS, Forecast
from models.runtime.theatre import Theatre
from models.training.theatre_outcomes import TheatreCourse
from ops.evaluate.points import Collected, Point, Task, age_band
from ops.evaluate.traits import read_traits
from ops.predict import THEATRE, answers, questions
from ops.predict_playback import Playback

TASK = Task(
    title="the theatre forecast",
    risks=THEATRE_RISKS,
    plotted=THEATRE_RISKS,
    horizon="5 minutes",
    baseline="pressure alone",
    baseline_levels={f"Pressure {mmhg} mmHg or less": -mmhg for mmhg in (75, 70, 67)},
    same_alert_s=300,
    most_alerts_per_bed_day=48,
)

_SEXES = {"F": "Female", "M": "Male"}
_OUT_OF_FOLD = (
    "Scores are out of fold: no case is scored by a model that was trained on it. These recordings were "
    "cleaned of most artefacts, so a live feed will alert more often."
)
_OWN_RECORDINGS = (
    "Outcomes are derived from the recording, artefacts included, and each case is taken for one patient. "
    "Figures are too good if the weights were trained or recalibrated on these cases."
)


def on_vitaldb(
    numerics: Path,
    cases: Iterable[Case],
    every_s: int,
    model: Theatre,
    policy: AlarmPolicy,
    progress: Callable[[int], None],
) -> Collected:
    collected = _collected(numerics.name, model, every_s, _OUT_OF_FOLD)
    traits = read_traits(numerics.with_name("cases.parquet"), "caseid", ("subjectid", "age", "sex"))
    for number, case in enumerate(cases, 1):
        name = str(case.name)
        held_out = partial(model.predict_held_out, case=name)
        points = list(_points(Playback(case, THEATRE.setting, policy), case, every_s, held_out))
        subject, age, sex = traits.get(name, (None, None, None))
        person = name if subject is None else f"subject {subject}"
        collected.add(person, {"age": age_band(age), "sex": _SEXES.get(sex or "")}, points)
        progress(number)
    return collected


def on_recordings(
    name: str,
    cases: Iterable[Case],
    every_s: int,
    model: Theatre,
    policy: AlarmPolicy,
    progress: Callable[[int], None],
) -> Collected:
    collected = _collected(name, model, every_s, _OWN_RECORDINGS)
    for number, case in enumerate(cases, 1):
        playback = Playback(case, THEATRE.setting, policy)
        points = list(_points(playback, case, every_s, partial(model.predict, explain=False)))
        collected.add(str(number), {"age": age_band(playback.age), **case.traits}, points)
        progress(number)
    return collected


def _collected(name: str, model: Theatre, every_s: int, provenance: str) -> Collected:
    notes = [
        provenance,
        f"A point is every {every_s} s that has a mean arterial pressure. It is scored if that is 65 "
        "mmHg or more, and positive if a full minute under 65 starts within the horizon.",
        "The shipped model was trained on non-cardiac surgery.",
    ]
    return Collected(TASK, f"{name}, {model.version}", every_s, notes)


def _points(
    playback: Playback, case: Case, every_s: int, model: Callable[[list[TheatreWindow]], list[Forecast]]
) -> Iterator[Point]:
    course = TheatreCourse.of(case)
    asked = (
        ((t_s, pressure), question)
        for t_s, question in questions(playback, THEATRE, playback.first, every_s)
        if (pressure := course.pressure(t_s)) is not None
    )
    for (t_s, pressure), forecast in answers(asked, model):
        labels = course.labels(t_s)
        event, scored, _ = zip(*(labels[name] for name in THEATRE_RISKS), strict=True)
        yield Point(t_s, forecast, -pressure, event, scored, course.onset(t_s))
