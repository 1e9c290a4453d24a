"""`vigil serve`."""

import asyncio
import logging
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from ops.commands.common import JsonOption, StateOption, log_to_stderr

app = typer.Typer()


@app.command()
def serve(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The site's TOML configuration.")],
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Monitor the configured beds until SIGTERM."""
    from appliance.config.load import load_config
    from appliance.daemon.serve import serve as run

    log_to_stderr(logging.INFO)
    asyncio.run(run(load_config(config), StateDir.locate(state)))
