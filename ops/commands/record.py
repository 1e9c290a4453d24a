"""`vigil record`."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from appliance.api.records import FILE_RECORD
from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.record import Allergy, Item, Medication, Notice, PatientRecord, Result
from drivers.protocols.fhir.files import open_records
from drivers.protocols.fhir.items import SOURCE
from drivers.protocols.fhir.records import FIELDS, pieces
from ops.commands.common import JsonOption, StateOption, emit, note, say
from ops.commands.connect import daemon

app = typer.Typer()
record = typer.Typer(help="Read a patient's record from FHIR R4 files.")
app.add_typer(record, name="record")

PIECE_BYTES = 48 * 1024  # The daemon takes requests of up to 64 KiB.

_PATIENTS_NAMED = 5
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

PathArgument = Annotated[
    Path, typer.Argument(metavar="PATH", help="A bundle or NDJSON file, gzipped or not, or a folder of them.")
]
PatientOption = Annotated[str | None, typer.Option(metavar="ID", help="Only this patient of the source.")]


@record.command()
def show(
    path: PathArgument, patient: PatientOption = None, state: StateOption = None, as_json: JsonOption = False
) -> None:
    """Print what an import would file. It needs no daemon and writes nothing."""
    everyone, unused = open_records(path, time.time())
    records = _choose(path, everyone, patient)
    if as_json:
        emit({"patients": [_as_json(each) for each in records], "unused": unused})
        return
    for line in (line for each in records for line in _lines(each)):
        say(line)
    _note_unused(unused)


@record.command("import")
def file_record(
    path: PathArgument, patient: PatientOption = None, state: StateOption = None, as_json: JsonOption = False
) -> None:
    """Add a patient's record to their stay in the running daemon."""
    everyone, unused = open_records(path, time.time())
    chosen, *others = records = _choose(path, everyone, patient)
    if others and patient is None:
        raise InputError(f"{path}: choose one patient with --patient; {_describe(records)}")
    if others:
        raise InputError(f"{path}: {len(records)} different patients have the id {patient!r}")
    bed = asyncio.run(_send(StateDir.locate(state), chosen))
    counts = {field: len(getattr(chosen, field)) for field in FIELDS}
    if as_json:
        emit({"patient": chosen.patient, "bed": bed, **counts, "unused": unused})
    else:
        filed = ", ".join(f"{field} {count}" for field, count in counts.items() if count)
        say(f"Filed for {chosen.patient} in {bed}: {filed or 'personal details only'}.")
        _note_unused(unused)


def _note_unused(unused: Counter[str]) -> None:
    if unused:
        note(f"Not used: {', '.join(f'{count} {kind}' for kind, count in unused.most_common())}")


def _choose(path: Path, records: list[PatientRecord], patient: str | None) -> list[PatientRecord]:
    if patient is None:
        return records
    chosen = [each for each in records if each.patient == patient]
    chosen = chosen or [each for each in records if patient in each.other_ids]
    if not chosen:
        raise InputError(f"{path}: no patient has the id {patient!r}; {_describe(records)}")
    return chosen


def _describe(records: list[PatientRecord]) -> str:
    more = f" and {len(records) - _PATIENTS_NAMED} more" if len(records) > _PATIENTS_NAMED else ""
    return f"it has {', '.join(each.patient for each in records[:_PATIENTS_NAMED])}{more}"


async def _send(state: StateDir, whole: PatientRecord) -> str | None:
    bed = None
    for piece in pieces(whole, PIECE_BYTES):
        # A connection has one deadline, which a long record could outlast.
        async with daemon(state) as client:
            notice = Notice(kind="update", source=SOURCE, record=piece, sent=time.time())
            bed = (await client.call(FILE_RECORD, notice)).bed
        if bed is None:
            raise Refused(f"patient {whole.patient} has no stay here")
    return bed


def _as_json(patient: PatientRecord) -> dict[str, object]:
    results = [
        {
            **result.model_dump(mode="json", exclude={"reading"}),
            **{name: getattr(result.reading, name) for name in ("signal", "value", "unit", "code")},
            "time": result.reading.device_time,
        }
        for result in patient.results
    ]
    return patient.model_dump(mode="json") | {"results": results}


def _lines(patient: PatientRecord) -> Iterator[str]:
    about = (patient.name, patient.sex, f"born {patient.birth_date}" if patient.birth_date else "")
    yield ", ".join((f"Patient {patient.patient}", *filter(None, about)))
    for field in FIELDS:
        held = getattr(patient, field)
        yield f"  {field.capitalize()}: {len(held) or 'none in this source'}"
        for item in held:
            time, what = _result(item) if isinstance(item, Result) else _item(item)
            when = "no date" if time is None else f"{_EPOCH + timedelta(seconds=time):%Y-%m-%d %H:%MZ}"
            yield f"    {when:<17}  {item.status:<11} {what}"


def _item(item: Item) -> tuple[float | None, str]:
    details: tuple[str, ...] = ()
    if isinstance(item, Allergy):
        details = (item.reaction, item.severity)
    elif isinstance(item, Medication):
        details = ("" if item.dose is None else f"{_number(item.dose)} {item.unit}".rstrip(), item.route)
    return item.time, ", ".join(filter(None, (item.text, *details)))


def _result(result: Result) -> tuple[float | None, str]:
    reading = result.reading
    value = _number(reading.value) if isinstance(reading.value, float) else reading.value
    if result.bound is not None:
        value = result.bound[0] + _number(result.bound[1])
    shown = "no value" if value is None else f"{value} {reading.unit}".rstrip()
    return reading.device_time, f"{reading.signal}: {shown}"


def _number(value: float) -> str:
    return f"{value:,.4f}".rstrip("0").removesuffix(".")
