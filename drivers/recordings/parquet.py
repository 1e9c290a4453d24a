"""Parquet tables."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from drivers.clinical.errors import InputError
from drivers.recordings.columns import Layout, read_layout
from drivers.recordings.sheet import Numbers, Sheet

MAX_CELLS = 100_000_000


def read_parquet(path: Path) -> Sheet:
    try:
        with pq.ParquetFile(path) as file:
            names = file.schema_arrow.names
            layout = read_layout(names, str(path))
            if file.metadata.num_rows * len(layout.used) > MAX_CELLS:
                raise InputError(f"{path}: more than {MAX_CELLS:,} cells; split it by case")
            table = file.read(columns=[names[place] for place in layout.used])
    except (pa.ArrowException, OSError, ValueError):
        raise InputError(f"{path}: the Parquet file is damaged or cut short") from None
    cells = {}
    for place in layout.used:
        try:
            cells[place] = _cells(table[names[place]], place, layout)
        except (pa.ArrowException, KeyError):
            cause = "is there twice, or holds neither numbers, times nor text"
            raise InputError(f"{path}, column {names[place]!r}: {cause}") from None
    return Sheet(path=path, layout=layout, cells=cells)


def _cells(column: pa.ChunkedArray, place: int, layout: Layout) -> list[str] | Numbers:
    kind = column.type
    if pa.types.is_duration(kind):
        return np.asarray(column.to_numpy() / np.timedelta64(1, "s"), dtype=np.float64) / (layout.tick_s or 1)
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp(kind.unit))  # The same instants, in UTC.
    elif pa.types.is_float32(kind):
        column = column.cast(pa.string()).cast(pa.float64())  # 36.6, where widening gives 36.599998.
    is_numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    if any(test(kind) for test in is_numeric):
        numbers = np.asarray(column.cast(pa.float64(), safe=False).to_numpy(), dtype=np.float64)
        # A long case number has more digits than a float.
        if place != layout.case or not np.any(np.abs(numbers) >= 2**53):
            return numbers
    return [(cell or "").strip() for cell in column.cast(pa.string()).to_pylist()]
