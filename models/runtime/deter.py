"""DETER's forecasts: calibrated risks with intervals and drivers, or the reason why there are none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from models.features.tensors import Floats, Stack, stack
from models.features.window import Window
from models.runtime.abstention import reasons_to_abstain
from models.runtime.deter_weights import fold_of, read_weights
from models.runtime.ensemble import EVERY_MEMBER, Ensemble, calibrated, interval, probability
from models.runtime.findings import Finding, findings
from models.runtime.forecast import RISKS, Forecast
from models.runtime.locate import SHIPPED
from models.runtime.session import NOT_FINITE, refusing_misfits

MOST_DRIVERS = 3
LEAST_EFFECT = 0.05  # In log-odds: about a twentieth of a small risk.
_BATCH = 256


class Deter:
    """`weights` is a folder that `vigil model train` wrote."""

    def __init__(self, weights: Path = SHIPPED) -> None:
        loaded = read_weights(weights)
        with refusing_misfits(weights, "DETER"):
            self._ensemble = Ensemble(loaded.networks, loaded.trees)
        self._calibration = loaded.calibration
        self.version: str = loaded.version
        self.provider: str = self._ensemble.provider

    def predict(self, windows: Sequence[Window], explain: bool = True) -> list[Forecast]:
        """One forecast for each window, in order. Without `explain` it has no drivers, and is far quicker."""
        return list(self._forecasts(windows, EVERY_MEMBER, explain))

    def predict_held_out(self, windows: Sequence[Window], person: str) -> list[Forecast]:
        """Risks alone, from the one member that never trained on this eICU `uniquepid` or site's case."""
        return list(self._forecasts(windows, [fold_of(person)], explain=False))

    def _forecasts(
        self, windows: Sequence[Window], members: Sequence[int], explain: bool
    ) -> Iterator[Forecast]:
        for start in range(0, len(windows), _BATCH):
            stacked = stack(windows[start : start + _BATCH])
            reasons = reasons_to_abstain(stacked)
            usable = stacked.take(np.array([reason is None for reason in reasons]))
            answers = self._answers(usable, members, explain)
            for reason in reasons:
                yield next(answers) if reason is None else Forecast(abstained=reason)

    def _answers(self, stacked: Stack, members: Sequence[int], explain: bool) -> Iterator[Forecast]:
        logits = self._logits(stacked, members)
        mean = logits.mean(axis=0)
        bounds = interval(logits) if len(members) > 1 else ()
        table = probability(np.stack([mean, *bounds], axis=1)).astype(float).round(4)
        for row, values in enumerate(table):
            if not np.isfinite(values).all():
                yield Forecast(abstained=NOT_FINITE)
                continue
            risks, *limits = values.tolist()
            yield Forecast(
                risks=dict(zip(RISKS, risks, strict=True)),
                intervals=dict(zip(RISKS, zip(*limits, strict=True), strict=True)) if limits else {},
                drivers=self._drivers(stacked.vitals[row], stacked.slow[row], mean[row]) if explain else {},
            )

    def _logits(self, stacked: Stack, members: Sequence[int]) -> Floats:
        """Calibrated log-odds as [member, window, risk]."""
        parts = self._ensemble.parts(stacked, members)
        return calibrated(parts.mean(axis=0), self._calibration[list(members), None])

    def _drivers(self, vitals: Floats, slow: Floats, logits: Floats) -> dict[str, list[str]]:
        """Score the window again without each finding, and name those whose absence matters most."""
        found = findings(vitals, slow)
        without = Stack(np.stack([each.vitals for each in found]), np.stack([each.slow for each in found]))
        effects = logits - self._logits(without, EVERY_MEMBER).mean(axis=0)
        return {name: _strongest(found, effects[:, column]) for column, name in enumerate(RISKS)}


def _strongest(found: list[Finding], effects: Floats) -> list[str]:
    """What raises the risk or, if nothing does, what lowers it."""
    order = np.argsort(-np.abs(effects), kind="stable")
    raising = [found[i].if_raising for i in order if effects[i] >= LEAST_EFFECT]
    lowering = [f"{found[i].if_lowering} (lowers risk)" for i in order if effects[i] <= -LEAST_EFFECT]
    return (raising or lowering)[:MOST_DRIVERS]
