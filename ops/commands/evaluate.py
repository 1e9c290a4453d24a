"""`vigil evaluate`."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError
from drivers.clinical.phase import Setting
from ops.commands.common import JsonOption, StateOption, emit, note, say
from ops.commands.predict import open_and_describe

if TYPE_CHECKING:
    from drivers.recordings.case import Case
    from ops.evaluate.points import Collected

THEATRE_FILES = ("numerics_10s.parquet", "raw_case_1s.parquet", "hr_raw.parquet")
PROGRESS_EVERY = 100

Report = Annotated[Path, typer.Option(metavar="REPORT.html", help="The report to write.")]
FirstCases = Annotated[
    int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the first N cases.")
]

app = typer.Typer()
evaluate = typer.Typer(help="Measure Vigil on recorded patients.")
app.add_typer(evaluate, name="evaluate")


@evaluate.command()
def alarms(
    file: Annotated[
        Path | None,
        typer.Argument(help="A recording or an eICU folder. Default: the open sets in $VIGIL_DATA."),
    ] = None,
    setting: Annotated[
        Setting, typer.Option(case_sensitive=False, help="Where FILE was recorded.")
    ] = Setting.THEATRE,
    cases: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the first N of each set.")
    ] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Use this site's rules.")] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare our alarms with the plain Table 2 rules, and count alarms per bed-day."""
    from appliance.config.load import build_config, load_config
    from ops.evaluate.alarms import Tally

    policy, results = load_config(config) if config else build_config({}), {}
    for path, where in [(file, Setting.ICU if file.is_dir() else setting)] if file else _open_sets():
        tally = Tally()
        for case in itertools.islice(_cases(path), cases):
            tally.add(case, where, policy)
            if tally.cases % PROGRESS_EVERY == 0:
                note(f"{path.name}: {tally.cases} cases")
        results[path.name] = tally.summary()
        if where is not Setting.THEATRE:  # The plain rules' delays mean nothing on five-minute data.
            results[path.name] |= {"rules": {}, "pressure_normal_in_alarm": None, "slowest_clear_s": None}
        for line in () if as_json else _lines(path.name, results[path.name]):
            say(line)
    if as_json:
        emit(results)


@evaluate.command()
def deter(
    out: Report,
    file: Annotated[
        Path | None,
        typer.Argument(help="A recording or an eICU folder. Default: the eICU demo in $VIGIL_DATA."),
    ] = None,
    cases: FirstCases = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report DETER's accuracy, calibration and alert burden, beside NEWS2."""
    from appliance.config.load import build_config
    from models.runtime.deter import Deter
    from models.runtime.locate import weights_for
    from ops.evaluate.deter import FIRST_HOUR, on_eicu, on_recordings
    from ops.predict_table import check_destination

    file = file or _data() / "icu" / "eicu_demo"
    check_destination(out, file)
    model, policy = Deter(weights_for("deter", StateDir.locate(state).models)), build_config({})
    if file.is_dir():
        collected = on_eicu(file, cases, model, policy, _progress)
    else:
        chosen = itertools.islice(open_and_describe(file).cases, cases)
        collected = on_recordings(file.name, chosen, model, policy, _progress)
    if not collected.parts:
        raise InputError(f"{file}: nothing to evaluate: no case has a heart rate from hour {FIRST_HOUR} on")
    _report(collected, out, as_json)


@evaluate.command()
def theatre(
    out: Report,
    file: Annotated[
        Path | None, typer.Argument(help="A recording. Default: the VitalDB cases in $VIGIL_DATA.")
    ] = None,
    cases: FirstCases = None,
    every: Annotated[
        int, typer.Option(min=10, max=300, metavar="SECONDS", help="How often to score each case.")
    ] = 60,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Report the theatre forecast's accuracy, calibration and alert burden, beside pressure alone."""
    from appliance.config.load import build_config
    from models.runtime.locate import weights_for
    from models.runtime.theatre import Theatre
    from ops.evaluate.theatre import on_recordings, on_vitaldb
    from ops.predict_table import check_destination

    file = file or _data() / "theatre" / THEATRE_FILES[0]
    check_destination(out, file)
    model, policy = Theatre(weights_for("theatre", StateDir.locate(state).models)), build_config({})
    chosen = itertools.islice(open_and_describe(file).cases, cases)
    if file.name == THEATRE_FILES[0] and file.with_name("cases.parquet").is_file():
        collected = on_vitaldb(file, chosen, every, model, policy, _progress)
    else:
        collected = on_recordings(file.name, chosen, every, model, policy, _progress)
    if not collected.parts:
        raise InputError(f"{file}: nothing to evaluate: no case has a mean arterial pressure")
    _report(collected, out, as_json)


def _progress(cases: int) -> None:
    if cases % PROGRESS_EVERY == 0:
        note(f"{cases:,} cases scored")


def _report(collected: "Collected", out: Path, as_json: bool) -> None:
    from ops.evaluate import report, results
    from ops.evaluate.points import Columns
    from ops.predict_table import replacing

    points = Columns.join(collected.parts)
    found = results.judge(collected, points)
    with replacing(out) as partial:
        partial.write_text(report.render(collected, points, found), encoding="utf-8", errors="replace")
    if as_json:
        emit(results.as_json(collected, found) | {"out": str(out)})
        return
    for line in (report.extent(collected, found), collected.notes[0], *report.findings(collected, found)):
        say(line)
    say(f"Report: {out}")


def _data() -> Path:
    data = Path(os.environ.get("VIGIL_DATA", "../shared/data"))
    if not data.is_dir():
        raise InputError(f"{data}: no such folder; name a recording, or set VIGIL_DATA")
    return data


def _open_sets() -> list[tuple[Path, Setting]]:
    data = _data()
    theatre = [(data / "theatre" / name, Setting.THEATRE) for name in THEATRE_FILES]
    return [*theatre, (data / "icu" / "eicu_demo", Setting.ICU)]


def _cases(path: Path) -> Iterable["Case"]:
    from drivers.recordings.eicu import read_stays
    from drivers.recordings.open import open_recording

    return (stay.case for stay in read_stays(path)) if path.is_dir() else open_recording(path).cases


def _lines(name: str, result: dict[str, Any]) -> Iterator[str]:
    yield f"{name}: {result['cases']} cases, {result['hours']} h"
    for rule, found in result["rules"].items():
        if found["plain"] or found["ours"]:
            fewer = "" if found["fewer"] is None else f" ({found['fewer']:.0%} fewer)"
            yield (
                f"  {rule}: plain {found['plain']}, ours {found['ours']}{fewer}; of the plain ones "
                f"{found['covered']} covered, {found['artefact']} artefact, {found['missed']} missed; "
                f"reminders: plain {found['plain_reminders']}, ours {found['our_reminders']}"
            )
    if result["pressure_normal_in_alarm"] is not None:
        yield (
            f"  Pressure was normal for {result['pressure_normal_in_alarm']:.0%} of the time in alarm, "
            f"which ended at most {result['slowest_clear_s']:g} s after it reached 70 mmHg"
        )
    yield (
        f"  Per bed-day: {result['alarms_per_bed_day']} alarms, {result['technical_per_bed_day']} technical, "
        f"{result['reminders_per_bed_day']} reminders"
    )
    yield "    " + ", ".join(f"{rule} {count:g}" for rule, count in result["by_rule_per_bed_day"].items())
