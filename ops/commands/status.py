"""`vigil status`."""

import asyncio
from collections.abc import Iterator

import typer

from appliance.api import methods
from appliance.api.messages import AlarmView, BedView, Empty, Status
from appliance.config.paths import StateDir
from ops.commands.common import JsonOption, StateOption, emit, say
from ops.commands.connect import daemon

app = typer.Typer()


@app.command()
def status(state: StateOption = None, as_json: JsonOption = False) -> None:
    """Show the running daemon's beds, alarms, feeds and workers."""

    async def ask() -> Status:
        async with daemon(StateDir.locate(state)) as client:
            return await client.call(methods.STATUS, Empty())

    answer = asyncio.run(ask())
    if as_json:
        emit(answer.model_dump(mode="json"))
    else:
        for line in _lines(answer):
            say(line)


def _lines(answer: Status) -> Iterator[str]:
    if answer.simulated:
        yield "SIMULATED"
    yield from map(_alarm, answer.faults)
    for bed in answer.beds:
        yield from _bed(bed)
    for feed in answer.feeds:
        link = "connected" if feed.connected else f"not connected ({feed.detail})"
        yield f"Feed {feed.name}: {link}, {feed.frames} frames, {feed.rejected} rejected"
        if feed.last_rejection:
            yield f"  last rejected: {feed.last_rejection}"
    for worker in answer.workers:
        parts = (worker.state, worker.model, worker.detail)
        yield f"Worker {worker.name}: {', '.join(filter(None, parts))}"


def _bed(bed: BedView) -> Iterator[str]:
    if bed.stay is None:
        yield f"{bed.bed}: empty"
        return
    yield f"{bed.bed}: {bed.patient or 'unidentified'}, {bed.phase}{', SIMULATED' if bed.simulated else ''}"
    for alarm in bed.alarms:
        yield f"  {_alarm(alarm)}"
    for name, signal in bed.signals.items():
        value = f"{signal.value:g}" if isinstance(signal.value, float) else signal.value
        shown = f"-- ({signal.validity})" if value is None else f"{value} {signal.unit}"
        yield f"  {name:<16} {shown:<16} {signal.age_s:.0f} s old"
    if bed.risk is not None:
        risk = bed.risk.risks.get("deterioration_6h")
        yield f"  6 h risk: {bed.risk.reason if risk is None else f'{risk:.2f}'}"
    for proposal in bed.proposals:
        yield f"  Proposal: {proposal.what}"


def _alarm(alarm: AlarmView) -> str:
    return f"{alarm.priority.upper()} {alarm.text} ({alarm.state})"
