"""`vigil console`."""

import sys

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError
from ops.commands.common import JsonOption, StateOption

app = typer.Typer()


@app.command()
def console(state: StateOption = None, as_json: JsonOption = False) -> None:
    """Watch the beds, acknowledge alarms and sign proposals."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):  # Textual draws on standard error.
        raise InputError("the console needs a terminal; in a script, use `vigil status --json`")
    from appliance.console.app import Console

    screen = Console(StateDir.locate(state).socket)
    screen.run()
    if screen.return_code:
        raise typer.Exit(screen.return_code)
