"""Faults, feeds and workers."""

from appliance.api.messages import FeedView, UnitView
from appliance.console.text import Line, Span, heading, wrap
from appliance.console.views import alarms, values


def system(unit: UnitView, width: int) -> list[Line]:
    lines = [line for fault in unit.faults for line in alarms.in_full(fault, width)]
    lines.append(heading("Feeds", width))
    for feed in unit.feeds:
        link = "connected" if feed.connected else "NOT CONNECTED"
        lines += wrap(f"{feed.name} ({feed.protocol}): {link}", width, _tone(feed.connected))
        lines += [line for fact in _facts(feed) if fact for line in wrap(f"  {fact}", width)]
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


def _facts(feed: FeedView) -> list[str]:
    age, drift = feed.last_good_age_s, feed.clock_drift_s
    times = "no good frame yet" if age is None else f"last good frame {values.duration(age)} ago"
    if drift is not None:
        way = "ahead" if drift > 0 else "behind"
        times += "; its clock " + (f"is {values.duration(abs(drift))} {way}" if abs(drift) >= 1 else "agrees")
    return [
        feed.detail,
        f"{feed.bytes_received:,} bytes, {feed.frames:,} frames, {feed.rejected:,} rejected",
        times,
        feed.last_rejection and f"last rejected: {feed.last_rejection}",
    ]


def _tone(well: bool) -> str:
    return "strong" if well else "warning"
