"""`vigil bench`."""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from ops.commands.common import JsonOption, StateOption, emit, note, say

SAMPLES_FOR_A_P99 = 100

app = typer.Typer(name="bench", help="Measure the appliance on this machine.")


@app.command()
def alarms(
    beds: Annotated[
        int, typer.Option(min=1, max=250, help="How many beds, each on its own connection.")
    ] = 10,
    seconds: Annotated[int, typer.Option(min=2, max=3600, help="How long to measure.")] = 120,
    no_model: Annotated[bool, typer.Option("--no-model", help="Leave the language worker out.")] = False,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time alarms from monitor to console, on a throwaway daemon with its language model kept busy."""
    from ops.bench.alarms import bench_alarms

    model = None if no_model else _model(StateDir.locate(state))
    result = asyncio.run(bench_alarms(beds, seconds, model, note))
    if as_json:
        emit(asdict(result))
    else:
        say(f"Alarms: p50 {result.p50_ms} ms, p99 {result.p99_ms} ms, max {result.max_ms} ms")
        say(f"Samples: {result.samples:,}, and {result.alarms_missed:,} missed")
        say(f"Readings: {result.readings_sent:,} sent, {result.readings_stored:,} stored")
        say(f"Core: {result.core_rss_mb} MB at its peak, {result.core_cpu_share:.0%} of one CPU core")
        say(f"Language model: {result.language_model or 'none'}, {result.language_busy_share:.0%} busy")
    if not result.language_saturated:
        note("The language worker was not saturated, so these times are not the worst case.")
    if result.samples < SAMPLES_FOR_A_P99:
        note(f"With under {SAMPLES_FOR_A_P99} samples, p99 is only the maximum. Give more --seconds.")
    if result.readings_stored != result.readings_sent:
        raise Refused(f"{result.readings_sent:,} readings were sent, but {result.readings_stored:,} stored")


@app.command()
def forecasts(
    windows: Annotated[
        int, typer.Option(min=10, max=200_000, help="How many hourly windows `vigil predict` is given.")
    ] = 20_000,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time DETER for ten beds with intervals and drivers, and `vigil predict` on invented patients."""
    from ops.bench.forecasts import bench_forecasts

    result = bench_forecasts(windows, StateDir.locate(state), note)
    if as_json:
        emit(asdict(result))
        return
    say(f"Model: {result.model} on {result.provider}")
    say(f"{result.beds} beds, explained: p50 {result.beds_p50_ms} ms, max {result.beds_max_ms} ms")
    say(f"Predict: {result.windows:,} hourly windows in {result.predict_s} s, {result.predict_rss_mb} MB")


def _model(state: StateDir) -> Path | None:
    from models.language.catalogue import DEMO, find_model
    from models.language.fetch import fetch

    with suppress(Refused):
        return find_model(DEMO, state.models)
    try:
        return fetch(DEMO, note)
    except Refused as error:
        note(f"vigil: measuring without a language model: {error}")
        return None
