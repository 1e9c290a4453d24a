"""`vigil predict`."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.config.paths import StateDir
from ops.commands.common import JsonOption, StateOption, emit, note, say

if TYPE_CHECKING:
    from drivers.recordings.case import Recording
    from ops.predict import Kind, Model, W

PROGRESS_EVERY = 10_000

File = Annotated[Path, typer.Argument(help="A recording: CSV, TSV, Parquet, .vital, or the eICU folder.")]
Every = Annotated[
    int, typer.Option(min=1, max=10**9, metavar="SECONDS", help="A row at each multiple of this.")
]
Out = Annotated[Path, typer.Option(metavar="FILE", help="The table to write: .csv, .tsv or .parquet.")]
OnlyCase = Annotated[str | None, typer.Option(help="Only this case of the file.")]

app = typer.Typer(name="predict", help="Write a table of forecasts for a recording.")


@app.command()
def deter(
    file: File,
    every: Every,
    out: Out,
    case: OnlyCase = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast deterioration in intensive care, as the daemon would have."""
    from models.runtime.deter import Deter
    from models.runtime.locate import weights_for
    from ops.predict import DETER

    model = Deter(weights_for("deter", StateDir.locate(state).models))
    _write(DETER, model, file, case, every, out, as_json)


@app.command()
def theatre(
    file: File,
    every: Every,
    out: Out,
    case: OnlyCase = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Forecast hypotension in theatre, as the daemon would have. Trained on non-cardiac surgery."""
    from models.runtime.locate import weights_for
    from models.runtime.theatre import Theatre
    from ops.predict import THEATRE

    model = Theatre(weights_for("theatre", StateDir.locate(state).models))
    _write(THEATRE, model, file, case, every, out, as_json)
    note("vigil: this forecast learnt from non-cardiac surgery; read it beside the pressure itself")


def _write(
    kind: "Kind[W]", model: "Model[W]", file: Path, case: str | None, every: int, out: Path, as_json: bool
) -> None:
    from appliance.config.load import build_config
    from ops.predict import predict
    from ops.predict_table import Row, check_destination, write_table

    check_destination(out, file)
    cases = open_and_describe(file, case).cases
    reasons: Counter[str | None] = Counter()

    def counted() -> Iterator[Row]:
        for number, row in enumerate(predict(cases, kind, model, every, build_config({})), 1):
            reasons[row.forecast.abstained] += 1
            if number % PROGRESS_EVERY == 0:
                note(f"{out.name}: {number:,} rows")
            yield row

    write_table(out, kind.risks, counted())
    rows, scored = reasons.total(), reasons.pop(None, 0)
    if as_json:
        emit({"out": str(out), "model": model.version, "rows": rows, "scored": scored, "abstained": reasons})
        return
    say(f"{out}: {rows:,} rows, {scored:,} with a forecast from {model.version}")
    for reason, times in reasons.most_common():
        say(f"  {times:,} without: {reason}")


def open_and_describe(file: Path, case: str | None = None) -> "Recording":
    """A recording, with a note of the columns that play no part."""
    from drivers.recordings.open import open_recording

    recording = open_recording(file, case)
    if recording.unknown_columns:
        note(f"vigil: {file}: columns not used: {', '.join(recording.unknown_columns)}")
    if recording.spare_columns:
        note(f"vigil: {file}: columns with a better source: {', '.join(recording.spare_columns)}")
    return recording
