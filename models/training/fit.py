"""Fits DETER's network, and moves it to and from ONNX."""

import logging
import warnings

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from models.features.tensors import Inputs
from models.runtime.forecast import HORIZONS_H
from models.training.network import Network
from models.training.pool import Pool

BATCH = 128
_RATE = 2e-3
_FINE_TUNING_RATE = 3e-4

# Labels at long horizons barely change within a stay, so they teach the network to recognise patients.
_RISK_WEIGHTS = torch.tensor([(6 / hours) ** 0.5 for each in HORIZONS_H.values() for hours in each.values()])


def fit_network(
    pool: Pool, rows: NDArray[np.intp], seed: int, updates: int, start: bytes | None = None
) -> Network:
    """The running average of the weights, trained on `rows` from nothing or from an exported network."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    network = Network(pool.steps.shape[-1], pool.context.shape[-1])
    if start is not None:
        saved = {
            each.name: onnx.numpy_helper.to_array(each)
            for each in onnx.load_from_string(start).graph.initializer
        }
        network.load_state_dict({name: torch.tensor(saved[name]) for name in network.state_dict()})
    average = torch.optim.swa_utils.AveragedModel(network, avg_fn=_running_average)
    rate = _RATE if start is None else _FINE_TUNING_RATE
    optimiser = torch.optim.AdamW(network.parameters(), lr=rate, weight_decay=0.1)
    share = pool.weight[rows] / pool.weight[rows].sum()
    for batch in np.random.default_rng(seed).choice(rows, (updates, BATCH), p=share):
        loss = _loss(network(*_tensors(pool, batch)), pool.event[batch], pool.known[batch])
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        average.update_parameters(network)
    network.load_state_dict(average.module.state_dict())
    network.eval()
    return network


def export(network: Network, pool: Pool) -> bytes:
    """As ONNX for any number of windows, without the exporter's notes, which hold this machine's paths.

    It is left for the runtime to optimise, so that each weight keeps its name and can be fine-tuned.
    """
    rows = {0: torch.export.Dim("windows")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            _tensors(pool, np.zeros(4, np.intp)),
            input_names=list(Inputs._fields),
            output_names=["logits"],
            dynamic_shapes=(rows, rows),
            opset_version=18,
            optimize=False,
            verbose=False,
        )
    model = program.model_proto
    graph = model.graph
    graph.ClearField("value_info")
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def _running_average(averaged: Tensor, current: Tensor, count: Tensor) -> Tensor:
    return averaged.lerp(current, max(0.005, 4 / (float(count) + 4)))


def _tensors(pool: Pool, rows: NDArray[np.intp]) -> tuple[Tensor, Tensor]:
    return torch.from_numpy(pool.steps[rows]).float(), torch.from_numpy(pool.context[rows])


def _loss(logits: Tensor, event: NDArray[np.bool_], counted: NDArray[np.bool_]) -> Tensor:
    weight = torch.from_numpy(counted) * _RISK_WEIGHTS
    target = torch.from_numpy(event).float()
    total = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")
    return total / weight.sum().clamp(min=1)
