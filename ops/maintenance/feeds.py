"""From what a feed has done to what is wrong with it."""

import re
from collections.abc import Iterator
from dataclasses import asdict

from appliance.api.messages import FeedView
from drivers.transports.settings import PROTOCOLS, FeedSettings
from ops.maintenance.advice import problem, symptom_in
from ops.maintenance.checks import Check, Problem
from ops.maintenance.probe import Heard

# Two and a half intervals of a once-a-minute feed.
SILENT_AFTER_S = 150
DRIFT_FROM_S = 60
ZONE_STEP_S, FURTHEST_ZONE_S = 1800, 14 * 3600

_ABOUT_A_BED = re.compile(r"\bno bed\b")


def check_feed(feed: FeedView, settings: FeedSettings | None, heard: Heard | None = None) -> Check:
    """A running daemon tells neither its `settings` nor what was `heard`."""
    lines = [*_health_lines(feed), *(_heard_lines(heard) if heard else ())]
    facts = feed.model_dump() | {"heard": asdict(heard) if heard else None}
    return Check(feed.name, lines, list(_problems(feed, settings, heard)), facts)


def _problems(feed: FeedView, settings: FeedSettings | None, heard: Heard | None) -> Iterator[Problem]:
    traits = _traits(feed.protocol, settings)
    silent_after = feed.silence_s or SILENT_AFTER_S
    flowing = feed.last_good_age_s is not None and feed.last_good_age_s <= silent_after
    stray = bool(heard.unknown_beds if heard else _ABOUT_A_BED.search(feed.last_rejection))
    cause = None if feed.connected else symptom_in(feed.detail)
    if cause == "no_caller" and (flowing or (feed.bytes_received and not feed.frames)):
        cause = None  # Some senders connect afresh for each message.
    elif not feed.connected and feed.frames:
        cause = cause or "silence"

    if cause:
        yield problem(cause, traits)
    elif not flowing and not (stray and not feed.frames):
        yield problem("no_good_frame" if feed.bytes_received and not feed.frames else "silence", traits)
    if stray:
        yield problem("unknown_bed", traits, serious=not (heard.beds if heard else feed.frames))
    if flowing and feed.rejected and not _ABOUT_A_BED.search(feed.last_rejection):
        yield problem("rejections", traits)
    if (drift := abs(feed.clock_drift_s or 0)) > DRIFT_FROM_S:
        zone = round(drift / ZONE_STEP_S) * ZONE_STEP_S
        is_zone = zone <= FURTHEST_ZONE_S and abs(drift - zone) <= DRIFT_FROM_S
        yield problem("time_zone" if is_zone else "drift", traits)


def _traits(protocol: str, settings: FeedSettings | None) -> set[str]:
    """The protocol and the feed's way in or, if that is not known, each way that the protocol has."""
    names = {"port": "serial", "listen": "listener", "connect": "dialler"}
    ways = PROTOCOLS[protocol][0] if protocol in PROTOCOLS else ()
    return {protocol, *(names[way] for way in ways if settings is None or getattr(settings, way))}


def _health_lines(feed: FeedView) -> Iterator[str]:
    link = "connected" if feed.connected else "not connected"
    yield f"{feed.protocol}, {link}" + (f": {feed.detail}" if feed.detail else "")
    last = "" if feed.last_good_age_s is None else f" (the last {_duration(feed.last_good_age_s)} ago)"
    yield f"{feed.bytes_received:,} bytes, {feed.frames:,} good frames{last}, {feed.rejected:,} rejected"
    if feed.last_rejection:
        yield f"Last rejected: {feed.last_rejection}"
    if (drift := feed.clock_drift_s) is not None:
        yield f"Device clock: {_duration(abs(drift))} {'ahead' if drift > 0 else 'behind'}"


def _heard_lines(heard: Heard) -> Iterator[str]:
    for bed, signals in heard.beds.items():
        yield f"Bed {bed}: {', '.join(signals) or 'no valid value of a known signal'}"
    if heard.unknown_beds:
        yield f"Beds that are not configured: {', '.join(heard.unknown_beds)}"
    if heard.unknown_parameters:
        yield "Unknown parameters, which the feed's `map` can name:"
        yield from (f"  {code} ({example})" for code, example in heard.unknown_parameters.items())
    if heard.hospital_messages:
        yield f"Hospital messages, refused so that they are sent again: {heard.hospital_messages:,}"


def _duration(seconds: float) -> str:
    for length, unit in ((365 * 86_400, "years"), (86_400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
