"""DETER's network: a Transformer over the 144 steps, joined by the window statistics and slow signals."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.features.window import STEPS
from models.runtime.forecast import HORIZONS_H

WIDTH = 32
HEADS = 2
LAYERS = 2
HIDDEN = 96
_RECENT_STEPS = 6
_HORIZONS = [len(horizons) for horizons in HORIZONS_H.values()]


class Block(nn.Module):
    """Self-attention and a feed-forward layer, each normalised first."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        projected = self.project(tokens).reshape(-1, STEPS, 3, HEADS, WIDTH // HEADS)
        attended = functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4).unbind())
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(-1, STEPS, WIDTH))
        return tokens + self.feed(tokens)


class Network(nn.Module):
    """Gives a logit for each name in `RISKS`. Each longer horizon adds something positive to the last."""

    def __init__(self, step_features: int, context_features: int) -> None:
        super().__init__()
        self.embed = nn.Linear(step_features, WIDTH)
        angles = torch.arange(STEPS)[:, None] / (STEPS ** torch.linspace(0, 1, WIDTH // 2))
        self.position = nn.Parameter(0.3 * torch.cat([angles.sin(), angles.cos()], dim=1))
        self.encoder = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.context = nn.Sequential(nn.Dropout(0.15), nn.Linear(context_features, HIDDEN), nn.GELU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * WIDTH + HIDDEN, sum(_HORIZONS)))

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        tokens = self.encoder(self.embed(steps) + self.position)
        summary = [tokens.mean(dim=1), tokens[:, -_RECENT_STEPS:].mean(dim=1), self.context(context)]
        logits = []
        for outcome in self.head(torch.cat(summary, dim=1)).split(_HORIZONS, dim=1):
            increments = functional.softplus(outcome[:, 1:])
            logits.append(torch.cat([outcome[:, :1] - 3, increments], dim=1).cumsum(dim=1))
        return torch.cat(logits, dim=1)


class Calibration(nn.Module):
    """Platt scaling with one slope and offset for each outcome, so its horizons keep their order."""

    def __init__(self) -> None:
        super().__init__()
        self.log_slope = nn.Parameter(torch.zeros(len(_HORIZONS)))
        self.offset = nn.Parameter(torch.zeros(len(_HORIZONS)))
        self.outcome_of = [outcome for outcome, count in enumerate(_HORIZONS) for _ in range(count)]

    def forward(self, logits: Tensor) -> Tensor:
        return logits * self.log_slope.exp()[self.outcome_of] + self.offset[self.outcome_of]


class Forecaster(nn.Module):
    """What is exported: probabilities, with deterioration never under the hypotension or death within it."""

    def __init__(self, network: Network, calibration: Calibration) -> None:
        super().__init__()
        self.network = network
        self.calibration = calibration

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        risks = self.calibration(self.network(steps, context)).sigmoid()
        deterioration, hypotension, escalation, death = risks.split(_HORIZONS, dim=1)
        floor = torch.maximum(hypotension, death)[:, [0, 1, 1, 1]]
        return torch.cat([torch.maximum(deterioration, floor), hypotension, escalation, death], dim=1)
