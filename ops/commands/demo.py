"""`vigil demo`."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from models.language.catalogue import DEMO, SOURCES, find_model
from ops.commands.common import JsonOption, emit, note, say

WITHOUT_A_TERMINAL_S = 60

app = typer.Typer()


@app.command()
def demo(
    beds: Annotated[int, typer.Option(min=1, max=50, help="How many simulated beds.")] = 4,
    scenario: Annotated[
        int,
        typer.Option(
            min=1,
            max=5,
            help="The first bed: 1 routine, 2 bleeding, 3 collapse in theatre, 4 low output, 5 fast AF.",
        ),
    ] = 2,
    headless: Annotated[
        bool, typer.Option("--headless", help="No console; print counts at the end.")
    ] = False,
    seconds: Annotated[
        float | None, typer.Option(min=0, help="Stop after this long. Without a console, 60.")
    ] = None,
    model: Annotated[str, typer.Option(help="The language model's name or file.")] = DEMO,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the state here, marked SIMULATED. Default: throw it away."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole appliance on simulated patients, with the console."""
    from ops.demo.run import Options
    from ops.demo.run import demo as run

    if not headless and (as_json or not (sys.stdin.isatty() and sys.stdout.isatty())):
        note("Running without the console, which needs the terminal to itself")
        headless = True
    if headless and seconds is None:
        seconds = WITHOUT_A_TERMINAL_S
    path = _model(model, StateDir.locate(state))
    options = Options(
        beds=beds, scenario=scenario, headless=headless, seconds=seconds, state=state, model=path
    )
    counts = asyncio.run(run(options, note)).model_dump()
    if as_json:
        emit(counts | {"simulated": True})
    else:
        say("SIMULATED: " + ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items()))


def _model(name: str, state: StateDir) -> str | None:
    """Its path, fetched if need be. With no network the demo still runs, on the rule agent alone."""
    try:
        return str(find_model(name, state.models))
    except Refused:
        if name not in SOURCES:
            raise
    from models.language.fetch import fetch

    try:
        return str(fetch(name, note))
    except Refused as error:
        note(f"vigil: running without a language model: {error}")
        return None
