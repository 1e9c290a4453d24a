"""The cells of a table's useful columns, whatever kind of file held them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from drivers.clinical.errors import InputError
from drivers.recordings.columns import Layout

Numbers = NDArray[np.float64]
"""NaN is an empty cell."""

_QUOTED = 40
_EMPTY = frozenset(
    {"", "-", "--", "---", "–", "—", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Sheet:
    """`cells` holds each column by its place. `lines` gives each row's line, in a file that has lines."""

    path: Path
    layout: Layout
    cells: dict[int, list[str] | Numbers]
    lines: Sequence[int] | None = None
    delimiter: str = ""

    def fault(self, place: int, row: int, cause: str) -> InputError:
        """An error that names the cell. `cause` follows the cell's content: "is not a number"."""
        at = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        cell = str(self.cells[place][row])
        content = "an empty cell" if cell in ("", "nan") else repr(cell[:_QUOTED])
        return InputError(f"{self.path}, {at}, column {self.layout.headers[place]!r}: {content} {cause}")


def is_empty(cell: str) -> bool:
    """Whether a cell is one of the ways in which people and programs write "no value"."""
    return cell.lower() in _EMPTY
