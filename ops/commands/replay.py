"""`vigil replay`."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from drivers.clinical.phase import Setting
from ops.commands.common import JsonOption, StateOption, emit, log_to_stderr, note, say

if TYPE_CHECKING:
    from appliance.config.model import LanguageConfig

app = typer.Typer()


@app.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A recording: CSV, TSV, Parquet, or the eICU folder.")],
    setting: Annotated[Setting, typer.Option(case_sensitive=False, help="Where the case took place.")],
    rules_only: Annotated[bool, typer.Option("--rules-only", help="No forecasts and no agents.")] = False,
    case: Annotated[str | None, typer.Option(help="Only this case of the file.")] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this site's rules and model.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="The language model's name or file.")] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Play a recording through the rules, forecasts and agents, as fast as they go. JSON Lines with --json.

    It runs on a throwaway state, and reads only models from --state.
    """
    from appliance.config.load import build_config, load_config
    from appliance.config.model import Bed
    from drivers.recordings.open import open_recording
    from ops.replay import replay as run

    log_to_stderr(logging.WARNING)
    site = load_config(config) if config else build_config({})
    recording = open_recording(file, case)
    if recording.unknown_columns:
        note(f"vigil: {file}: columns not used: {', '.join(recording.unknown_columns)}")
    if recording.spare_columns:
        note(f"vigil: {file}: columns with a better source: {', '.join(recording.spare_columns)}")
    own = {"beds": [Bed(name="replay", setting=setting)], "feeds": [], "simulated": False}
    if not rules_only:
        own["language_model"] = _language(site.language_model, model, StateDir.locate(state))
    if setting is Setting.THEATRE and not rules_only:
        note("vigil: the minutes-ahead forecast learnt from non-cardiac surgery, and DETER from ICU patients")
    show = emit if as_json else _show
    asyncio.run(
        run(
            recording.cases,
            site.model_copy(update=own),
            StateDir.locate(state).models,
            show,
            rules_only=rules_only,
        )
    )


def _language(configured: "LanguageConfig", named: str | None, state: StateDir) -> "LanguageConfig":
    from models.language.catalogue import find_model

    if named is None and not configured.enabled:
        return configured
    try:
        path = find_model(named or configured.model, state.models)
    except Refused as error:
        if named:
            raise
        note(f"vigil: proposals are the rule agent's alone: {error}")
        return configured.model_copy(update={"enabled": False})
    return configured.model_copy(update={"enabled": True, "model": str(path)})


def _show(event: dict[str, Any]) -> None:
    if event["kind"] == "forecast":
        name = "deterioration_6h" if event["model"] == "deter" else "hypotension_5min"
        drivers = "; ".join(event["drivers"].get(name, ()))
        detail = event["abstained"] or f"{name} {event[name]:.2f}  {drivers}".rstrip()
    elif event["kind"] == "proposal":
        detail = f"{event['what']} ({event['why']})"
    else:
        detail = f"{event['rule']} {event['state']}" + (
            f": {event['text']}" if event["state"] == "raised" else ""
        )
    case = "" if event["case"] is None else f"{event['case']}  "
    say(f"{case}{event['t_s']:>8} s  {event['kind']:<9} {detail}")
