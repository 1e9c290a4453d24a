"""Platt scaling for each member and risk, fitted without the member's own held-out people."""

import numpy as np
from numpy.typing import NDArray

from models.features.tensors import Floats
from models.runtime.deter_weights import FOLDS, fold_of
from models.runtime.ensemble import Ensemble, calibrated, probability
from models.runtime.forecast import RISKS
from models.training.examples import Examples

UNCHANGED: Floats = np.tile(np.array([[1], [0]], np.float32), (FOLDS, 1, len(RISKS)))
FEWEST_PEOPLE = 5
_PULL = 20.0  # Towards the earlier slope and offset. It matters only where events are few.
_LEAST_SLOPE = 0.2


def folds_of(person: NDArray[np.str_]) -> NDArray[np.intp]:
    people, index = np.unique(person, return_inverse=True)
    return np.array([fold_of(each) for each in people], np.intp)[index]


def held_out_parts(ensemble: Ensemble, examples: Examples) -> Floats:
    """Log-odds as [network or trees, window, risk], each from the member that never saw that person."""
    logits = np.empty((2, *examples.event.shape), np.float32)
    folds = folds_of(examples.person)
    for fold in range(FOLDS):
        logits[:, folds == fold] = ensemble.parts(examples.stacked.take(folds == fold), [fold])[:, 0]
    return logits


def held_out_risks(logits: Floats, examples: Examples, calibration: Floats) -> Floats:
    return probability(calibrated(logits, calibration[folds_of(examples.person)]))


def calibratable(examples: Examples) -> list[str]:
    """The risks for which enough people have scored hours with an event, and enough without."""
    return [
        name
        for name, scored, event in zip(RISKS, examples.scored.T, examples.event.T, strict=True)
        if min(len(set(examples.person[scored & side])) for side in (event, ~event)) >= FEWEST_PEOPLE
    ]


def calibrate(logits: Floats, examples: Examples, earlier: Floats = UNCHANGED) -> Floats:
    """From held-out log-odds. A risk that is not `calibratable` keeps its `earlier` calibration."""
    calibration, folds = earlier.copy(), folds_of(examples.person)
    for column in map(RISKS.index, calibratable(examples)):
        for fold in range(FOLDS):
            rows = examples.scored[:, column] & (folds != fold)
            start = earlier[fold, :, column]
            calibration[fold, :, column] = _platt(logits[rows, column], examples.event[rows, column], start)
    return calibration.round(5)


def _platt(logits: Floats, event: NDArray[np.bool_], start: Floats) -> NDArray[np.float64]:
    """Newton's method with bounded steps. The slope stays positive, so no site's data reverses the model."""
    design = np.stack([logits, np.ones(len(logits))], axis=1)
    fitted = start.astype(np.float64)
    for _ in range(40):
        risk = probability(design @ fitted)
        gradient = design.T @ (risk - event) + _PULL * (fitted - start)
        curvature = (design.T * (risk * (1 - risk))) @ design + _PULL * np.eye(2)
        step = np.linalg.solve(curvature, gradient)
        if fitted[0] - step[0] < _LEAST_SLOPE:
            step[0] = fitted[0] - _LEAST_SLOPE
            step[1] = (gradient[1] - curvature[1, 0] * step[0]) / curvature[1, 1]
        fitted -= step / max(1, 2 * np.abs(step).max())
    return fitted
