"""What an open data set says of each case, beyond its readings."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drivers.clinical.errors import InputError


def read_traits(path: Path, key: str, columns: tuple[str, ...]) -> dict[str, tuple[Any, ...]]:
    """Each case's `columns`, by its name. One that the table lacks is None."""
    try:
        present = [name for name in columns if name in pq.read_schema(path).names]
        rows = pq.read_table(path, columns=[key, *present]).to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: not a readable table of cases: {str(error).splitlines()[0]}") from error
    return {str(row[key]): tuple(map(row.get, columns)) for row in rows}
