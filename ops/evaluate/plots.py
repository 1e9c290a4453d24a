"""ROC, precision-recall and calibration plots, as inline SVG."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ops.evaluate.markup import tag
from ops.evaluate.points import Flags

Line = list[tuple[float, float]]

_SIDE, _LEFT, _TOP, _RIGHT, _BOTTOM = 240, 48, 10, 14, 42
_TICKS = (0, 0.2, 0.4, 0.6, 0.8, 1)
_MOST_POINTS = 200
_BINS = 10
LEAST_IN_A_BIN = 20


class Series(NamedTuple):
    """`style` is a class in the report's style sheet."""

    label: str
    style: str
    line: Line
    dots: bool = False


def curves(score: NDArray[np.float32], event: Flags) -> tuple[Line, Line]:
    """The ROC and precision-recall curves, thinned evenly along their length. Ties move together."""
    _, level = np.unique(-score, return_inverse=True)
    hits, alerts = np.bincount(level, event).cumsum(), np.bincount(level).cumsum()
    recall, false_rate = hits / hits[-1], (alerts - hits) / (alerts[-1] - hits[-1])
    kept = np.unique(np.searchsorted(recall + false_rate, np.linspace(0, 2, _MOST_POINTS)))
    roc = list(zip(false_rate[kept].tolist(), recall[kept].tolist(), strict=True))
    return [(0, 0), *roc], list(zip(recall[kept].tolist(), (hits / alerts)[kept].tolist(), strict=True))


def reliability(risk: NDArray[np.float32], event: Flags) -> Line:
    """The mean forecast and the observed rate in each tenth of risk that has enough points."""
    bins = np.minimum((risk * _BINS).astype(int), _BINS - 1)
    members = (bins == number for number in range(_BINS))
    return [(float(risk[m].mean()), float(event[m].mean())) for m in members if m.sum() >= LEAST_IN_A_BIN]


def plot(title: str, across: str, up: str, series: Sequence[Series]) -> Element:
    """Both axes run from 0 to 1."""
    size = f"0 0 {_LEFT + _SIDE + _RIGHT} {_TOP + _SIDE + _BOTTOM}"
    svg = tag("svg", tag("title", title), *_axes(across, up), viewBox=size, role="img")
    for each in reversed(series):
        places = [_place(x, y) for x, y in each.line]
        svg.append(tag("polyline", points=" ".join(f"{x},{y}" for x, y in places), class_=each.style))
        if each.dots:
            svg.extend(tag("circle", cx=x, cy=y, r=3, class_=each.style) for x, y in places)
    keys = (tag("li", tag("span", class_=f"key {each.style}"), each.label) for each in series)
    return tag("figure", tag("figcaption", title), svg, tag("ul", *keys))


def _axes(across: str, up: str) -> list[Element]:
    (left, bottom), (right, top) = _place(0, 0), _place(1, 1)
    middle_x, middle_y = _place(0.5, 0.5)
    parts = [
        tag("text", across, x=middle_x, y=bottom + 34, text_anchor="middle"),
        tag("text", up, transform=f"translate(13 {middle_y}) rotate(-90)", text_anchor="middle"),
    ]
    for tick in _TICKS:
        x, y = _place(tick, tick)
        parts += [
            tag("path", d=f"M{x} {top}V{bottom}M{left} {y}H{right}", class_="grid"),
            tag("text", f"{tick:g}", x=x, y=bottom + 16, text_anchor="middle"),
            tag("text", f"{tick:g}", x=left - 6, y=y + 4, text_anchor="end"),
        ]
    return parts


def _place(x: float, y: float) -> tuple[float, float]:
    return round(_LEFT + x * _SIDE, 1), round(_TOP + (1 - y) * _SIDE, 1)
