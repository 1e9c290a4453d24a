"""How good a set of forecasts is, with intervals from resampling patients."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.features.tensors import Floats
from models.runtime.forecast import RISKS
from models.training.examples import Examples

_RESAMPLES = 200
_BINS = 10


class Figures(NamedTuple):
    points: int
    events: int
    auroc: float
    auroc_95: tuple[float, float]
    auprc: float
    auprc_95: tuple[float, float]
    calibration_error: float


def areas(
    risk: Floats, event: NDArray[np.bool_], weights: Iterable[NDArray[np.int64]]
) -> NDArray[np.float64]:
    """AUROC and average precision for each row of `weights`, which says how often each point counts."""
    _, level = np.unique(-risk, return_inverse=True)
    found = []
    for weight in weights:
        hits, misses = np.bincount(level, weight * event), np.bincount(level, weight * ~event)
        if hits.any() and misses.any():
            above = hits.cumsum()
            auroc = (misses * (above - hits / 2)).sum() / (hits.sum() * misses.sum())
            precision = above / np.maximum(above + misses.cumsum(), 1)
            found.append((auroc, (hits * precision).sum() / hits.sum()))
    return np.array(found)


def resample(
    patients: NDArray[np.int64 | np.str_], random: np.random.Generator, times: int
) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
    """How often each patient is drawn, a row for each resample, and the column of each point's patient."""
    people, person = np.unique(patients, return_inverse=True)
    return random.multinomial(len(people), np.full(len(people), 1 / len(people)), times), person


def calibration_error(risk: Floats, event: NDArray[np.bool_]) -> float:
    """The mean gap between forecast and observed rates, over ten bins of equal width."""
    bins = np.minimum((risk * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, risk - event)).sum() / len(risk))


def measure(risks: Floats, examples: Examples, seed: int, names: Sequence[str] = RISKS) -> dict[str, Figures]:
    """Figures at the scored points, for each risk that has both events and non-events there."""
    random = np.random.default_rng(seed)
    figures = {}
    for name in names:
        column = RISKS.index(name)
        scored = examples.scored[:, column]
        risk, event = risks[scored, column], examples.event[scored, column]
        if event.all() or not event.any():
            continue
        draws, person = resample(examples.person[scored], random, _RESAMPLES)
        auroc, auprc = areas(risk, event, np.ones((1, len(risk)), np.int64))[0].round(3).tolist()
        low, high = (
            np.quantile(areas(risk, event, (draw[person] for draw in draws)), (0.025, 0.975), axis=0)
            .round(3)
            .tolist()
        )
        error = round(calibration_error(risk, event), 3)
        figures[name] = Figures(
            len(risk), int(event.sum()), auroc, (low[0], high[0]), auprc, (low[1], high[1]), error
        )
    return figures
