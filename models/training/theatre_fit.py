"""Fits the theatre ensemble, all members at once, and exports it. Needs PyTorch and onnx."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import onnx
import torch
from numpy.typing import NDArray

from models.features.theatre_tensors import Floats
from models.training.theatre_examples import AHEAD_S, Points
from models.training.theatre_outcomes import HORIZONS_S

Layers = list[tuple[torch.Tensor, torch.Tensor]]
"""Each layer's weights as [member, input, output] and biases as [member, 1, output]."""

WIDTHS = (96, 48)
BATCH = 256
RATE = 4e-3
DECAY = 0.3
AHEAD_WEIGHT = 1.0

# The first outputs are the log-odds that an episode starts in each span of `AHEAD_S`, given none before it.
# Risk is then one less a product of survivals, which cannot fall as the horizon grows.
_GRAPH = """
<ir_version: 8, opset_import: ["": 18]>
theatre (float[windows, {features}] features) => (float[members, windows, horizons] risks) {{
    product0 = MatMul(features, weight0)  sum0 = Add(product0, bias0)  hidden0 = Relu(sum0)
    product1 = MatMul(hidden0, weight1)  sum1 = Add(product1, bias1)  hidden1 = Relu(sum1)
    product2 = MatMul(hidden1, weight2)  log_odds = Add(product2, bias2)
    hazards = Softplus(log_odds)  log_survival = MatMul(hazards, spans)  survival = Exp(log_survival)
    risks = Sub(one, survival)
}}
"""


def fit(
    points: Points, rows: Sequence[NDArray[np.intp]], seed: int, updates: int, say: Callable[[str], None]
) -> Layers:
    """One member for each entry of `rows`, which are the only points that it sees.

    Each also learns where the pressure goes next, which every point teaches, not only those near an episode.
    """
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    layers = [
        (torch.randn(len(rows), inputs, outputs) / inputs**0.5 / 2, torch.zeros(len(rows), 1, outputs))
        for inputs, outputs in pairwise((points.features.shape[1], *WIDTHS, 2 * len(AHEAD_S)))
    ]
    layers[-1][1][..., : len(AHEAD_S)] = -3
    weights, biases = ([part.requires_grad_() for part in parts] for parts in zip(*layers, strict=True))
    optimiser = torch.optim.AdamW(
        [{"params": weights, "weight_decay": DECAY}, {"params": biases, "weight_decay": 0}], fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=updates, pct_start=0.15)
    features, (targets, counted) = torch.from_numpy(points.features), map(torch.from_numpy, _targets(points))
    spans = len(AHEAD_S)
    for update in range(1, updates + 1):
        batch = torch.from_numpy(np.stack([random.choice(own, BATCH) for own in rows]))
        output, target = _forward(layers, features[batch]), targets[batch]
        onset = torch.nn.functional.binary_cross_entropy_with_logits(
            output[..., :spans], target[..., :spans], reduction="none"
        )
        ahead = torch.nn.functional.smooth_l1_loss(
            output[..., spans:], target[..., spans:], reduction="none", beta=0.3
        )
        loss = (torch.cat([onset, AHEAD_WEIGHT * ahead], -1) * counted[batch]).sum(-1).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if update % 500 == 0 or update == updates:
            say(f"update {update} of {updates}: loss {loss.item():.3f}")
    return layers


def export(layers: Layers) -> bytes:
    """As ONNX, giving every member's risks for any number of windows."""
    tensors = {
        "spans": -np.less_equal.outer(AHEAD_S, list(HORIZONS_S.values())).astype(np.float32),
        "one": np.ones(1, np.float32),
    }
    for depth, (weight, bias) in enumerate(layers):
        kept = slice(len(AHEAD_S) if depth == len(WIDTHS) else None)
        tensors[f"weight{depth}"] = weight.detach().numpy()[..., kept]
        tensors[f"bias{depth}"] = bias.detach().numpy()[..., kept]
    model = onnx.parser.parse_model(_GRAPH.format(features=tensors["weight0"].shape[1]))
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in tensors.items()
    )
    return bytes(model.SerializeToString())


def _forward(layers: Layers, values: torch.Tensor) -> torch.Tensor:
    for weight, bias in layers[:-1]:
        values = torch.baddbmm(bias, values, weight).relu()
    return torch.baddbmm(layers[-1][1], values, layers[-1][0])


def _targets(points: Points) -> tuple[Floats, Floats]:
    """What each output should be, and whether it counts, as [point, output]."""
    started = points.wait_s[:, None] <= np.array(AHEAD_S)
    at_risk = np.concatenate([np.ones((len(started), 1), bool), ~started[:, :-1]], axis=1)
    change = 6 * np.log(points.ahead / points.pressure[:, None])
    return (
        np.concatenate([started, np.nan_to_num(change)], axis=1, dtype=np.float32),
        np.concatenate([at_risk, ~np.isnan(change)], axis=1, dtype=np.float32),
    )
