"""How good the theatre forecast is on unseen patients, beside pressure alone on the same points."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.features.theatre import LOW_MMHG, SLOT_S
from models.features.theatre_tensors import Floats
from models.runtime.theatre import Theatre
from models.training.figures import areas, calibration_error, resample
from models.training.theatre_examples import Feed, course_of, once_a_minute, points_of
from models.training.theatre_outcomes import HORIZONS_S

DEVELOPMENT_FOLD = 0  # The method was chosen by its figures here, so the other folds are also given alone.
_NEAR_MMHG = 75
_RESAMPLES = 200
_RESAMPLES_AT_ONCE = 20


class Scored(NamedTuple):
    """A row for each point at 65 mmHg or more that got a forecast."""

    risks: Floats
    pressure: Floats
    wait_s: Floats


def measure(
    theatre: Theatre, cases: Iterable[tuple[str, int, int, Feed]], seed: int, say: Callable[[str], None]
) -> dict[str, Any]:
    """Figures by condition and risk. Each case comes with its patient and its fold."""
    parts, people, folds, due = defaultdict(list), [], [], 0
    for case, person, fold, feed in cases:
        scored, asked = _conditions(theatre, case, feed)
        for condition, part in scored.items():
            parts[condition].append(part)
        people.append(person)
        folds.append(fold)
        due += asked
    sizes = [len(part.pressure) for part in parts["every point"]]
    joined = {name: Scored(*map(np.concatenate, zip(*got, strict=True))) for name, got in parts.items()}
    every = joined["every point"]
    for name, kept in {
        "every point outside the development fold": np.repeat(folds, sizes) != DEVELOPMENT_FOLD,
        f"every point from {LOW_MMHG} to {_NEAR_MMHG} mmHg": every.pressure <= _NEAR_MMHG,
    }.items():
        joined[name] = Scored(*(column[kept] for column in every))
    figures = {condition: _figures(scored) for condition, scored in joined.items()}
    for condition, by_risk in figures.items():
        for name, row in by_risk.items():
            say(f"{condition}: {name}: AUROC {row['auroc']}, pressure alone {row['pressure_auroc']}")
    intervals = _intervals(every, np.repeat(people, sizes), np.random.default_rng(seed))
    return {"abstained": due - sum(sizes), "conditions": figures, "intervals_95": intervals}


def measure_raw(theatre: Theatre, case: str, feed: Feed) -> dict[str, Any]:
    """The same for one uncleaned case, which is too few patients for intervals."""
    scored, due = _conditions(theatre, case, feed)
    figures = {condition: _figures(part) for condition, part in scored.items()}
    return {"abstained": due - len(scored["every point"].pressure), "conditions": figures}


def _conditions(theatre: Theatre, case: str, feed: Feed) -> tuple[dict[str, Scored], int]:
    """The case as recorded and as poorer feeds would give it, and how many points were due a forecast.

    Labels always come from the full recording.
    """
    course = course_of(feed)
    times = np.arange(0, feed[-1][2] + 1, SLOT_S, dtype=float).tolist()
    times = [now for now in times if (course.pressure(now) or 0) >= LOW_MMHG]
    minutes = [now for now in times if now % 60 == 0]
    mean_alone = [reading for reading in feed if reading[0] == "art_mean"]
    scored = {}
    for condition, (copy, asked) in {
        "every point": (feed, times),
        "each minute, full feed": (feed, minutes),
        "each minute, mean pressure alone": (mean_alone, minutes),
        "each minute, once-a-minute feed": (once_a_minute(feed), minutes),
        "each minute, mean pressure alone once a minute": (once_a_minute(mean_alone), minutes),
    }.items():
        points = points_of(copy, course, asked)
        scored[condition] = Scored(
            theatre.score(points.features, case).mean(0), points.pressure, points.wait_s
        )
    return scored, len(times)


def _figures(scored: Scored) -> dict[str, dict[str, float]]:
    """For each risk that has both events and non-events."""
    figures = {}
    once = np.ones((1, len(scored.pressure)), np.int64)
    for risk, (name, horizon_s) in zip(scored.risks.T, HORIZONS_S.items(), strict=True):
        event = scored.wait_s <= horizon_s
        if event.any() and not event.all():
            found = np.concatenate([areas(score, event, once)[0] for score in (risk, -scored.pressure)])
            names = ("auroc", "auprc", "pressure_auroc", "pressure_auprc")
            figures[name] = {
                "points": len(event),
                "events": int(event.sum()),
                **dict(zip(names, found.round(3).tolist(), strict=True)),
                "calibration_error": round(calibration_error(risk, event), 3),
            }
    return figures


def _intervals(scored: Scored, people: NDArray[np.int64], random: np.random.Generator) -> dict[str, Any]:
    """From resampling patients. `auroc_gain` is over pressure alone in the same resample."""
    draws, person = resample(people, random, _RESAMPLES)
    blocks = np.split(draws, _RESAMPLES // _RESAMPLES_AT_ONCE)
    intervals = {}
    for risk, (name, horizon_s) in zip(scored.risks.round(4).T, HORIZONS_S.items(), strict=True):
        event = scored.wait_s <= horizon_s
        ours, plain = (
            np.concatenate([areas(score, event, block[:, person]) for block in blocks])
            for score in (risk, -scored.pressure)
        )
        found = {"auroc": ours[:, 0], "auprc": ours[:, 1], "auroc_gain": ours[:, 0] - plain[:, 0]}
        intervals[name] = {
            key: np.quantile(got, (0.025, 0.975)).round(3).tolist() for key, got in found.items()
        }
    return intervals
