"""Examples encoded once, as recorded and as a poorer feed would give them, for every fold to learn from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.features.tensors import Floats, encode
from models.runtime.abstention import answered
from models.training.examples import Examples
from models.training.feeds import thinned

_BATCH = 256
_LONG_STAY_WINDOWS = 72


class Pool(NamedTuple):
    """`steps` is at half precision, to save memory. `weight` is how much a row counts."""

    steps: NDArray[np.float16]
    context: Floats
    event: NDArray[np.bool_]
    known: NDArray[np.bool_]
    weight: NDArray[np.float64]
    person: NDArray[np.str_]


def pool_of(examples: Examples, seed: int) -> Pool:
    random = np.random.default_rng(seed)
    steps, context, source = [], [], []
    for start in range(0, len(examples.person), _BATCH):
        recorded = examples.stacked.take(slice(start, start + _BATCH))
        for stacked in (recorded, thinned(recorded, random)):
            rows = np.flatnonzero(answered(stacked))
            inputs = encode(stacked.take(rows))
            steps.append(inputs.steps.astype(np.float16))
            context.append(inputs.context)
            source.append(start + rows)
    rows = np.concatenate(source)
    # A person's windows count for less once they have over three days of them, or a few stays dominate.
    _, person, windows = np.unique(examples.person, return_inverse=True, return_counts=True)
    weight = np.minimum(1, _LONG_STAY_WINDOWS / windows[person]) ** 0.7
    labels = (examples.event[rows], examples.known[rows], weight[rows], examples.person[rows])
    return Pool(np.concatenate(steps), np.concatenate(context), *labels)
