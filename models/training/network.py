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
PATCH = 4  # Steps in a token. Attention over 144 tokens is too slow to explain ten beds at once.
_TOKENS = STEPS // PATCH
_RECENT_TOKENS = 2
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
        projected = self.project(tokens).reshape(-1, _TOKENS, 3, HEADS, WIDTH // HEADS)
        attended = functional.scaled_dot_product_attention(*projected.permute(2, 0, 3, 1, 4).unbind())
        tokens = tokens + self.merge(attended.transpose(1, 2).reshape(-1, _TOKENS, WIDTH))
        return tokens + self.feed(tokens)


class Network(nn.Module):
    """Gives a logit for each name in `RISKS`. Each longer horizon adds something positive to the last."""

    def __init__(self, step_features: int, context_features: int) -> None:
        super().__init__()
        self.embed = nn.Linear(PATCH * step_features, WIDTH)
        angles = torch.arange(_TOKENS)[:, None] / (_TOKENS ** torch.linspace(0, 1, WIDTH // 2))
        self.position = nn.Parameter(0.3 * torch.cat([angles.sin(), angles.cos()], dim=1))
        self.encoder = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
        self.context = nn.Sequential(nn.Dropout(0.15), nn.Linear(context_features, HIDDEN), nn.GELU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(2 * WIDTH + HIDDEN, sum(_HORIZONS)))

    def forward(self, steps: Tensor, context: Tensor) -> Tensor:
        patches = steps.reshape(-1, _TOKENS, self.embed.in_features)
        tokens = self.encoder(self.embed(patches) + self.position)
        summary = [tokens.mean(dim=1), tokens[:, -_RECENT_TOKENS:].mean(dim=1), self.context(context)]
        logits = []
        for outcome in self.head(torch.cat(summary, dim=1)).split(_HORIZONS, dim=1):
            increments = functional.softplus(outcome[:, 1:])
            logits.append(torch.cat([outcome[:, :1] - 3, increments], dim=1).cumsum(dim=1))
        return torch.cat(logits, dim=1)
