"""Forecasts as a CSV, TSV or Parquet table, written a block at a time and whole or not at all."""

import csv
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from drivers.clinical.errors import InputError
from models.runtime.forecast import Forecast

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_PARQUET = (".parquet", ".pq")
_BLOCK_ROWS = 8192
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Cells = list[str | int | float | None]


class Row(NamedTuple):
    case: str | None
    t_s: int
    forecast: Forecast


def check_destination(out: Path, source: Path | None) -> None:
    """Find what would stop `out` being written, before the work is done."""
    if out.is_dir():
        raise InputError(f"{out}: --out names a folder, not a file")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"{out.parent}: this folder cannot be written to")
    if out.exists() and not out.is_file():
        raise InputError(f"{out}: --out must name an ordinary file")
    if source is not None and out.exists() and source.exists() and out.samefile(source):
        raise InputError(f"{out}: --out would overwrite the recording")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A private file to fill, which takes the place of `path` unless something goes wrong."""
    descriptor, name = tempfile.mkstemp(prefix=".vigil-", suffix=".partial", dir=path.parent)
    partial = Path(name)
    try:
        yield partial
        os.fsync(descriptor)
        partial.replace(path)
    finally:
        os.close(descriptor)
        partial.unlink(missing_ok=True)


def write_table(path: Path, risks: Sequence[str], rows: Iterable[Row]) -> None:
    """The suffix of `path` chooses the format."""
    suffix = path.suffix.lower()
    if suffix not in _DELIMITERS and suffix not in _PARQUET:
        raise InputError(f"{path}: --out must end in .csv, .tsv or .parquet")
    numbers = [*risks, *(f"{name}_{end}" for name in risks for end in ("low", "high"))]
    schema = pa.schema(
        [
            ("case", pa.string()),
            ("t_s", pa.int64()),
            *((name, pa.float64()) for name in numbers),
            ("abstained", pa.string()),
        ]
    )
    cells = (_cells(row, risks) for row in rows)
    with replacing(path) as partial:
        if suffix in _PARQUET:
            _write_parquet(partial, schema, cells)
        else:
            _write_text(partial, _DELIMITERS[suffix], schema.names, cells)


def _cells(row: Row, risks: Sequence[str]) -> Cells:
    forecast = row.forecast
    ends = (end for name in risks for end in forecast.intervals.get(name, (None, None)))
    return [row.case, row.t_s, *map(forecast.risks.get, risks), *ends, forecast.abstained]


def _write_parquet(path: Path, schema: pa.Schema, rows: Iterator[Cells]) -> None:
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while block := list(islice(rows, _BLOCK_ROWS)):
            writer.write_table(pa.table(list(zip(*block, strict=True)), schema=schema))


def _write_text(path: Path, delimiter: str, header: list[str], rows: Iterator[Cells]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(header)
        writer.writerows(
            [_as_text(cell) if isinstance(cell, str) else cell for cell in cells] for cells in rows
        )


def _as_text(cell: str) -> str:
    """A case's name comes from outside, and a spreadsheet must not run it as a formula."""
    negative_number = cell.startswith("-") and cell[1:].isdecimal()
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) and not negative_number else cell
