"""Faults, feeds and workers."""

from appliance.api.messages import UnitView
from appliance.console.text import Line, Span, heading, wrap
from appliance.console.views import alarms


def system(unit: UnitView, width: int) -> list[Line]:
    lines = [line for fault in unit.faults for line in alarms.in_full(fault, width)]
    lines.append(heading("Feeds", width))
    for feed in unit.feeds:
        link = "connected" if feed.connected else "NOT CONNECTED"
        lines += wrap(f"{feed.name} ({feed.protocol}): {link}", width, _tone(feed.connected))
        facts = (f"{feed.frames:,} frames, {feed.rejected:,} rejected", feed.detail)
        lines += wrap(f"  {'; '.join(filter(None, facts))}", width)
        if feed.last_rejection:
            lines += wrap(f"  last rejected: {feed.last_rejection}", width)
    if not unit.feeds:
        lines.append([Span("None is configured.", "dim")])
    lines.append(heading("Workers", width))
    for worker in unit.workers:
        lines += wrap(f"{worker.name}: {worker.state}", width, _tone(worker.state in ("ready", "disabled")))
        about = (worker.model, f"process {worker.pid}" if worker.pid else "", worker.detail)
        if any(about):
            lines += wrap(f"  {'; '.join(filter(None, about))}", width)
    counts = unit.counts
    lines.append(heading("Totals", width))
    lines += wrap(
        f"Since the daemon started: {counts.readings:,} readings, {counts.alarms:,} alarms, "
        f"{counts.forecasts:,} forecasts, {counts.agent_cycles:,} agent cycles, "
        f"{counts.proposals:,} proposals. The audit holds {counts.audit_records:,} records.",
        width,
    )
    return lines


def _tone(well: bool) -> str:
    return "strong" if well else "warning"
