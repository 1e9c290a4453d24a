"""Fits DETER's network, stops it early and calibrates it, and exports the result."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.features.tensors import Inputs, Stack, encode
from models.runtime.forecast import HORIZONS_H
from models.training.examples import Examples, thinned
from models.training.network import Calibration, Forecaster, Network

BATCH = 128
CHECK_EVERY = 200
PATIENCE = 3

# Labels at long horizons barely change within a stay, so they teach the network to recognise patients.
_RISK_WEIGHTS = torch.tensor([(6 / hours) ** 0.5 for each in HORIZONS_H.values() for hours in each.values()])


def fit(
    train: Examples, validation: Examples, seed: int, updates: int, say: Callable[[str], None]
) -> Forecaster:
    """Keep the running average of the weights that has the lowest loss on the validation patients."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    network = Network(*(tensor.shape[-1] for tensor in _tensors(train.stacked, slice(1))))
    average = torch.optim.swa_utils.AveragedModel(network, avg_fn=_running_average).eval()
    optimiser = torch.optim.AdamW(network.parameters(), lr=2e-3, weight_decay=0.1)

    best, best_loss, best_update = network, float("inf"), 0
    for update, rows in enumerate(_batches(train, updates, random), start=1):
        inputs = encode(thinned(Stack(train.vitals[rows], train.slow[rows]), random))
        loss = _loss(network(*map(torch.from_numpy, inputs)), train.event[rows], train.known[rows])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        average.update_parameters(network)
        if update % CHECK_EVERY == 0 or update == updates:
            checked = float(_loss(_logits(average.module, validation), validation.event, validation.known))
            say(f"update {update} of at most {updates}: validation loss {checked:.4f}")
            if checked < best_loss:
                best, best_loss, best_update = copy.deepcopy(average.module), checked, update
            elif update - best_update >= PATIENCE * CHECK_EVERY:
                break
    say(f"keeping update {best_update}")
    forecaster = Forecaster(best, _calibrate(_logits(best, validation), validation))
    forecaster.eval()
    return forecaster


def export(forecaster: Forecaster, examples: Examples) -> bytes:
    """As ONNX for any number of windows, without the exporter's notes, which hold this machine's paths."""
    rows = {0: torch.export.Dim("windows")}
    program = torch.onnx.export(
        forecaster,
        _tensors(examples.stacked, slice(4)),
        input_names=list(Inputs._fields),
        output_names=["risks"],
        dynamic_shapes=(rows, rows),
        opset_version=18,
        verbose=False,
    )
    model = program.model_proto
    graph = model.graph
    for part in (
        model,
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def _batches(train: Examples, updates: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Draw a person's windows less often once they have over three days of them, or a few stays dominate."""
    _, person, windows = np.unique(train.person, return_inverse=True, return_counts=True)
    weight = np.minimum(1, 72 / windows[person]) ** 0.7
    return random.choice(len(weight), (updates, BATCH), p=weight / weight.sum())


def _running_average(averaged: Tensor, current: Tensor, count: Tensor) -> Tensor:
    return averaged.lerp(current, max(0.005, 4 / (float(count) + 4)))


def _tensors(stacked: Stack, rows: slice) -> tuple[Tensor, ...]:
    return tuple(map(torch.from_numpy, encode(Stack(stacked.vitals[rows], stacked.slow[rows]))))


def _logits(network: Network, examples: Examples) -> Tensor:
    starts = range(0, len(examples.vitals), BATCH)
    with torch.no_grad():
        return torch.cat([network(*_tensors(examples.stacked, slice(at, at + BATCH))) for at in starts])


def _loss(logits: Tensor, event: NDArray[np.bool_], counted: NDArray[np.bool_]) -> Tensor:
    weight = torch.from_numpy(counted) * _RISK_WEIGHTS
    target = torch.from_numpy(event).float()
    total = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    return total / weight.sum().clamp(min=1)


def _calibrate(logits: Tensor, validation: Examples) -> Calibration:
    """A small penalty holds an outcome with few events near no correction."""
    calibration = Calibration()
    optimiser = torch.optim.Adam(calibration.parameters(), lr=0.02)
    for _ in range(300):
        penalty = sum(parameter.square().sum() for parameter in calibration.parameters())
        optimiser.zero_grad()
        (_loss(calibration(logits), validation.event, validation.scored) + 0.005 * penalty).backward()
        optimiser.step()
    return calibration
