"""DETER's five members, each a Transformer and boosted trees, and how their answers become one."""

from collections.abc import Sequence

import numpy as np

from models.features.tensors import Floats, Stack, encode, stack
from models.features.window import Window
from models.runtime.deter_weights import FOLDS
from models.runtime.forecast import HORIZONS_H, RISKS
from models.runtime.provider import open_fastest
from models.runtime.session import open_session

EVERY_MEMBER = range(FOLDS)
_BATCH = 64
_SPREADS = 2

# Each risk with those it may never be under: its shorter horizons and, for deterioration, its parts.
_FLOORS = [
    [
        RISKS.index(f"{part}_{shorter}")
        for part in ((outcome, "hypotension", "death") if outcome == "deterioration" else (outcome,))
        for shorter, length in HORIZONS_H[part].items()
        if length <= hours
    ]
    for outcome, horizons in HORIZONS_H.items()
    for hours in horizons.values()
]


class Ensemble:
    """The trees always run on the CPU, since ONNX Runtime has them nowhere else."""

    def __init__(self, networks: Sequence[bytes], trees: Sequence[bytes]) -> None:
        blank = stack([Window(steps={})])
        self._networks = open_fastest(networks, encode(blank)._asdict())
        self._trees = [open_session(model) for model in trees]
        self.provider: str = self._networks[0].get_providers()[0]
        self.parts(blank)

    def parts(self, stacked: Stack, members: Sequence[int] = EVERY_MEMBER) -> Floats:
        """Uncalibrated log-odds as [network or trees, member, window, risk]."""
        logits = np.empty((2, len(members), len(stacked.vitals), len(RISKS)), np.float32)
        for start in range(0, len(stacked.vitals), _BATCH):
            rows = slice(start, start + _BATCH)
            inputs = encode(stacked.take(rows))
            for place, member in enumerate(members):
                logits[0, place, rows] = self._networks[member].run(None, inputs._asdict())[0]
                logits[1, place, rows] = self._trees[member].run(None, {"context": inputs.context})[0]
        return logits


def calibrated(logits: Floats, calibration: Floats) -> Floats:
    """Log-odds [..., risk] through slopes and offsets [..., 2, risk], then raised to be consistent."""
    scaled = logits * calibration[..., 0, :] + calibration[..., 1, :]
    return _consistent(scaled)


def interval(members: Floats) -> tuple[Floats, Floats]:
    """The members' mean log-odds, less and plus twice their standard deviation."""
    mean, spread = members.mean(axis=0), _SPREADS * members.std(axis=0, ddof=1)
    return _consistent(mean - spread), _consistent(mean + spread)


def probability(logits: Floats) -> Floats:
    """NaN where the log-odds are not finite, so that no fault passes for a risk of 0 or 1."""
    risks: Floats = np.where(np.isfinite(logits), (1 + np.tanh(logits / 2)) / 2, np.nan)
    return risks


def _consistent(logits: Floats) -> Floats:
    return np.stack([logits[..., floors].max(axis=-1) for floors in _FLOORS], axis=-1)
