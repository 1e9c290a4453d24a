"""`vigil evaluate`."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drivers.clinical.errors import InputError
from drivers.clinical.phase import Setting
from ops.commands.common import JsonOption, StateOption, emit, note, say

if TYPE_CHECKING:
    from drivers.recordings.case import Case

THEATRE_FILES = ("numerics_10s.parquet", "raw_case_1s.parquet", "hr_raw.parquet")
PROGRESS_EVERY = 100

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


def _open_sets() -> list[tuple[Path, Setting]]:
    data = Path(os.environ.get("VIGIL_DATA", "../shared/data"))
    if not data.is_dir():
        raise InputError(f"{data}: no such folder; name a recording, or set VIGIL_DATA")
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
