"""`vigil decode`."""

import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drivers.clinical.errors import InputError
from drivers.clinical.reading import Reading, Report
from ops.commands.common import JsonOption, StateOption, emit, note, say

app = typer.Typer()

MAX_BYTES = 128 * 1024 * 1024

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Protocol(StrEnum):
    HL7 = "hl7"
    MQTT = "mqtt"
    GE_S5 = "ge-s5"


@app.command()
def decode(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Bytes captured from a monitor or a broker.")],
    protocol: Annotated[Protocol, typer.Option(case_sensitive=False, help="What the capture speaks.")],
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the readings in a capture, as a feed would read them."""
    from drivers.protocols.captures import DECODERS
    from drivers.protocols.values import Unreadable

    good = 0
    rejections: Counter[str] = Counter()
    for outcome in DECODERS[protocol](_read(file), protocol.value, time.time()):
        if isinstance(outcome, Unreadable):
            rejections[str(outcome)] += 1
            continue
        good += 1
        for report in outcome:
            if isinstance(report, Report):
                _print(report, as_json=as_json)
    if not good:
        cause = rejections.most_common(1)[0][0] if rejections else "the file holds no frames"
        raise InputError(
            f"{file}: nothing decodes as {protocol}, {rejections.total()} frames rejected: {cause}"
        )
    note(f"{good} good frames, {rejections.total()} rejected")
    for reason, count in rejections.most_common():
        note(f"  {count} × {reason}")


def _read(file: Path) -> bytes:
    with file.open("rb") as capture:
        data = capture.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{file}: a capture may be {MAX_BYTES >> 20} MiB at most")
    return data


def _print(report: Report, *, as_json: bool) -> None:
    if as_json:
        for reading in report.readings:
            emit(_fields(reading, report))
        return
    about = (
        _iso(report.device_time) or "no time",
        report.bed and f"bed {report.bed}",
        report.patient and f"patient {report.patient}",
        "SIMULATED" if report.simulated else None,
    )
    say(", ".join(filter(None, about)))
    for reading in report.readings:
        value = f"{reading.value:g}" if isinstance(reading.value, float) else reading.value
        shown = f"-- ({reading.validity})" if value is None else f"{value} {reading.unit}"
        code = "" if reading.code == reading.signal else f"[{reading.code}]"
        earlier = reading.device_time not in (None, report.device_time)
        measured = f"measured {_iso(reading.device_time)}" if earlier else ""
        say(f"  {reading.signal:<18} {shown:<18} {code} {measured}".rstrip())


def _fields(reading: Reading, report: Report) -> dict[str, object]:
    return {
        "signal": reading.signal,
        "value": reading.value,
        "unit": reading.unit,
        "time": _iso(reading.device_time),
        "bed": report.bed,
        "patient": report.patient,
        "code": reading.code,
        "validity": reading.validity,
        "simulated": report.simulated,
    }


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat()
