"""Lines of styled text, measured in terminal cells. Nothing reaches the screen except as a `Span`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size


def clean(text: str) -> str:
    """The one sanitiser. Escape codes, bidi controls and the like become a visible mark."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


@dataclass(frozen=True, slots=True)
class Span:
    """Plain text, never markup. `tone` names a style in the stylesheet."""

    text: str
    tone: str = "plain"

    def __post_init__(self) -> None:
        object.__setattr__(self, "text", clean(self.text))


Line = list[Span]


def width_of(line: Line) -> int:
    return sum(cell_len(span.text) for span in line)


def fit(text: str, width: int) -> str:
    """Exactly `width` cells; an ellipsis marks a cut."""
    text = clean(text)
    if cell_len(text) > width > 0:
        return set_cell_size(text, width - 1) + "…"
    return set_cell_size(text, max(width, 0))


def fit_ends(text: str, width: int) -> str:
    """As `fit`, but cut in the middle, since the names of beds and patients differ at their ends."""
    text = clean(text)
    if cell_len(text) <= width:
        return fit(text, width)
    tail = text[-(width // 2) :]
    while cell_len(tail) > width // 2:
        tail = tail[1:]
    return fit(text, width - cell_len(tail)) + tail


def fit_line(line: Line, width: int) -> Line:
    """Exactly `width` cells."""
    spare = width - width_of(line)
    if spare >= 0:
        return [*line, Span(" " * spare)]
    kept = []
    for span in line:
        if cell_len(span.text) >= width:
            kept.append(Span(fit(span.text + " ", width), span.tone))
            break
        kept.append(span)
        width -= cell_len(span.text)
    return kept


def wrap(text: str, width: int, tone: str = "plain") -> list[Line]:
    """All of `text`, broken between words where possible. Continued lines keep their indent."""
    text, width = clean(text), max(width, 4)
    if cell_len(text) <= width:
        return [[Span(text, tone)]]
    indent = " " * min(len(text) - len(text.lstrip()), width // 2)
    rows = [""]
    for word in re.findall(r" *[^ ]+", text):
        if cell_len(rows[-1] + word) <= width:
            rows[-1] += word
        else:
            rows += [indent + piece for piece in chop_cells(word.lstrip(), width - len(indent))]
    return [[Span(row, tone)] for row in rows if row]


def flow(items: Iterable[Line], width: int) -> list[Line]:
    """As many whole items to a line as fit."""
    lines: list[Line] = []
    for item in items:
        if lines and width_of(lines[-1]) + 2 + width_of(item) <= width:
            lines[-1] += [Span("  "), *item]
        else:
            lines.append(list(item))
    return lines


def beside(columns: Sequence[Sequence[Line]], width: int) -> list[Line]:
    """Columns of `width` cells each, two cells apart."""
    return [
        [span for cell in row for span in (Span("  "), *fit_line(cell or [], width))][1:]
        for row in zip_longest(*columns)
    ]


def heading(title: str, width: int, aside: str = "") -> Line:
    """A rule across the page, with a title at its left and, where there is room, a remark at its right."""
    left = [Span("─ ", "dim"), Span(f"{title} ", "strong")]
    right = [Span(f" {aside} ─", "dim")] if aside else []
    if width_of(left + right) > width:
        right = []
    return [*left, Span("─" * (width - width_of(left + right)), "dim"), *right]


def padded(lines: list[Line], height: int) -> list[Line]:
    """Exactly `height` lines."""
    return lines[: max(height, 0)] + [[] for _ in range(height - len(lines))]
