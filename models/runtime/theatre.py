"""Runs the theatre forecast, and declines to without a believable arterial pressure."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.features.theatre import PRESSURE_SLOTS, TheatreWindow
from models.features.theatre_tensors import Floats, Stack, encode, stack
from models.runtime.forecast import THEATRE_RISKS, Forecast
from models.runtime.locate import SHIPPED
from models.runtime.session import NOT_FINITE, open_session, read_checked, refusing_misfits
from models.runtime.theatre_drivers import findings

FILE = "theatre.onnx"
TITLE = "the theatre forecast"

MOST_DRIVERS = 3
# A finding is a driver if the risk without it is lower by this share, and by this much.
DRIVER_SHARE = 0.1
DRIVER_RISK = 0.01

_BATCH = 256
_SUREST = 1e-4


class Theatre:
    """`weights` is a folder with the ONNX file and `theatre.json`, which holds its SHA-256 and its folds."""

    def __init__(self, weights: Path = SHIPPED) -> None:
        model, record = read_checked(weights / FILE, TITLE)
        with refusing_misfits(weights / FILE, TITLE):
            self._session = open_session(model)
            self._fold_of_member = np.array(record["fold_of_member"])
            self._fold_of_case = {
                case: fold for fold, cases in enumerate(record["held_out_cases"]) for case in cases.split()
            }
            self.predict([TheatreWindow(mean=[70] * PRESSURE_SLOTS)])
        self.version: str = f"theatre-{record['sha256'][:8]}"
        self.provider: str = self._session.get_providers()[0]

    def predict(self, windows: Sequence[TheatreWindow], explain: bool = True) -> list[Forecast]:
        """One forecast for each window, in order."""
        return self._predict(windows, None, explain)

    def predict_held_out(self, windows: Sequence[TheatreWindow], case: str) -> list[Forecast]:
        """Without drivers, from only the members that never trained on this VitalDB case's patient."""
        return self._predict(windows, case, explain=False)

    def score(self, features: Floats, case: str | None = None) -> Floats:
        """Unchecked risks as [member, window, risk], from the members that never trained on `case`."""
        members: NDArray[np.bool_] = np.ones(len(self._fold_of_member), bool)
        if case in self._fold_of_case:
            members = self._fold_of_member == self._fold_of_case[case]
        risks = np.empty((members.sum(), len(features), len(THEATRE_RISKS)), np.float32)
        for start in range(0, len(features), _BATCH):
            rows = slice(start, start + _BATCH)
            risks[:, rows] = self._session.run(None, {"features": features[rows]})[0][members]
        return risks

    def _predict(self, windows: Sequence[TheatreWindow], case: str | None, explain: bool) -> list[Forecast]:
        forecasts = []
        for start in range(0, len(windows), _BATCH):
            stacked, reasons = stack(windows[start : start + _BATCH])
            answers = iter(self._answers(stacked, case, explain))
            forecasts += [next(answers) if why is None else Forecast(abstained=why) for why in reasons]
        return forecasts

    def _answers(self, stacked: Stack, case: str | None, explain: bool) -> list[Forecast]:
        by_member = self.score(encode(stacked), case)
        finite = np.isfinite(by_member.sum((0, 2)))
        answers = []
        for row, (risks, lows, highs) in enumerate(_pooled(by_member).round(4).tolist()):
            if not finite[row]:
                answers.append(Forecast(abstained=NOT_FINITE))
                continue
            answers.append(
                Forecast(
                    risks=dict(zip(THEATRE_RISKS, risks, strict=True)),
                    intervals=dict(zip(THEATRE_RISKS, zip(lows, highs, strict=True), strict=True)),
                    drivers=self._drivers(Stack(*(part[[row]] for part in stacked))) if explain else {},
                )
            )
        return answers

    def _drivers(self, one: Stack) -> dict[str, list[str]]:
        found = findings(one)
        together = Stack(*map(np.concatenate, zip(one, *(finding.without for finding in found), strict=True)))
        risks = self.score(encode(together)).mean(0)
        drivers = {}
        for name, risk, drops in zip(THEATRE_RISKS, risks[0], (risks[0] - risks[1:]).T, strict=True):
            least = max(DRIVER_SHARE * risk, DRIVER_RISK)
            drivers[name] = [found[i].words for i in np.argsort(-drops)[:MOST_DRIVERS] if drops[i] >= least]
        return drivers


def _pooled(by_member: Floats) -> NDArray[np.float64]:
    """[window, mean / low / high, risk]. The bounds are two deviations of the members' log-odds away."""
    risks = np.clip(by_member.astype(np.float64), _SUREST, 1 - _SUREST)
    mean, factor = risks.mean(0), np.exp(2 * np.log(risks / (1 - risks)).std(0, ddof=1))
    return np.stack([mean, mean / (mean + (1 - mean) * factor), mean / (mean + (1 - mean) / factor)], axis=1)
