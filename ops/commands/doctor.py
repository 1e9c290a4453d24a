"""`vigil doctor`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError
from ops.commands.common import JsonOption, StateOption, emit, note, say

LONGEST_S = 3600

app = typer.Typer()


@app.command()
def doctor(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Check this file and, with no daemon, try its feeds.")
    ] = None,
    feed: Annotated[str | None, typer.Option(metavar="NAME", help="Only this feed.")] = None,
    seconds: Annotated[float, typer.Option(metavar="N", help="How long to try feeds or to capture.")] = 15,
    capture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save one feed's raw bytes, which hold patient data.")
    ] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how each feed is doing, and what to try next."""
    from ops.maintenance.doctor import Options, examine

    if not 0 < seconds <= LONGEST_S:
        raise InputError(f"--seconds: give more than 0 and at most {LONGEST_S}")
    if capture:
        note(f"Warning: {capture} will hold patient data, unencrypted.")
    options = Options(
        state=StateDir.locate(state), config=config, feed=feed, seconds=seconds, capture=capture
    )
    sections = asyncio.run(examine(options, note))
    healthy = all(check.healthy for checks in sections.values() for check in checks)
    if as_json:
        emit(
            {"ok": healthy}
            | {name: [check.as_json() for check in checks] for name, checks in sections.items()}
        )
    else:
        for name, checks in sections.items():
            say(f"{name.capitalize()}:{'' if checks else ' none'}")
            for line in (line for check in checks for line in check.as_text()):
                say(f"  {line}")
    if not healthy:
        raise typer.Exit(1)
