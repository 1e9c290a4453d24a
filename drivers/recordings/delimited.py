"""CSV and TSV as editors and spreadsheets save them."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from drivers.clinical.errors import InputError
from drivers.recordings.columns import Layout, header_likeness, read_layout
from drivers.recordings.sheet import Sheet

MAX_BYTES = 64 * 1024 * 1024

_DELIMITERS = ",;\t|"
_DIGIT = re.compile(r"[0-9]")
_TITLE_LINES = 50
_TITLE_CHARACTERS = 256 * 1024
# UTF-32 first, since its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_delimited(path: Path, data: bytes) -> Sheet:
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: a text table may be {MAX_BYTES >> 20} MiB at most; save it as Parquet")
    text = _decode(path, data)
    delimiter, titles = _find_header(path, text)
    rows = _rows(path, text, delimiter, titles)
    line, header = next(rows)
    layout = read_layout(header, f"{path}, line {line}")
    cells: dict[int, list[str]] = {place: [] for place in layout.used}
    lines = []
    for line, row in ((line, row) for line, joined in rows for row in _run_together(joined, header, layout)):
        if row == header or _is_remark(row, layout):
            continue
        if row[layout.time : layout.time + 1] == [header[layout.time]]:
            raise InputError(f"{path}, line {line}: the columns change here; split the file at this line")
        if any(row[len(header) :]):
            raise InputError(f"{path}, line {line}: {len(row)} cells under a header of {len(header)}")
        row += [""] * (len(header) - len(row))
        lines.append(line)
        for place, column in cells.items():
            column.append(row[place])
    return Sheet(path=path, layout=layout, cells=dict(cells), lines=lines, delimiter=delimiter)


def _run_together(row: list[str], header: list[str], layout: Layout) -> list[list[str]]:
    """The rows of a line. VSCapture leaves out line ends, so a row's last cell runs into the next's time."""
    step = len(header) - 1  # At least 1: a header names a time and a signal.
    if len(row) <= len(header) or (len(row) - 1) % step or layout.time != 0 or layout.tick_s is not None:
        return [row]
    rows, first, shape = [], row[0], ""
    for end in range(step, len(row) - 1, step):
        rows.append([first, *row[end - step + 1 : end]])
        shape = shape if first == header[0] else _shape(first)
        joint = row[end]
        first = header[0] if joint.endswith(header[0]) else joint[-len(shape) :]
        if first != header[0] and not (":" in shape and _shape(first) == shape):
            return [row]
        rows[-1].append(joint.removesuffix(first))
    return [*rows, [first, *row[-step:]]]


def _shape(stamp: str) -> str:
    return _DIGIT.sub("0", stamp)


def _is_remark(row: list[str], layout: Layout) -> bool:
    """An empty row, a comment, or a footer: a row with words in its first cell and nothing else."""
    if any(row[1:]):
        return row[0].startswith("# ") and layout.case != 0
    return not row or not row[0].lstrip("+-.,")[:1].isdigit() or layout.case == 0


def _decode(path: Path, data: bytes) -> str:
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding is None and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        text = data.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError:
        if encoding is not None:
            raise InputError(
                f"{path}: begins as {encoding.upper()} text, but is damaged or cut short"
            ) from None
        text = data.decode("cp1252", "replace")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL character; this is not a CSV, TSV or Parquet table")
    return text.removesuffix("\x1a").replace("\ufeff", "")  # Joined files keep each one's mark.


def _find_header(path: Path, text: str) -> tuple[str, int]:
    """The delimiter, and how many lines come before the first that looks most like a header."""
    lines = islice(io.StringIO(text[:_TITLE_CHARACTERS], newline=None), _TITLE_LINES)
    best, found = (0, 0), None
    for number, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            try:
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                continue
            if (likeness := header_likeness(cells)) and (likeness, len(cells)) > best:
                best, found = (likeness, len(cells)), (delimiter, number)
        if best[0] == 2:
            break
    if found is None:
        cause = f"no column is called t_s or time in the first {_TITLE_LINES} lines"
        raise InputError(f"{path}: {cause if text.strip() else 'the file is empty'}")
    return found


def _rows(path: Path, text: str, delimiter: str, titles: int) -> Iterator[tuple[int, list[str]]]:
    """Each row from the header on, with the line on which it begins."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from islice(io.StringIO(text, newline=None), titles, None)
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    line = titles + 1
    try:
        for row in reader:
            if ended:
                raise InputError(f"{path}, line {line}: a quotation mark is never closed")
            yield line, [cell.strip() for cell in row]
            line = titles + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a cell is too long; is a quotation mark never closed?"
        ) from None
