"""The examination as a whole. Each kind of thing examined is a section: a list of checks under a name."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from appliance.api import methods
from appliance.api.messages import Empty, FeedView
from appliance.config.load import load_config
from appliance.config.model import Config
from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError, Refused
from ops.commands.connect import NotRunning, daemon
from ops.maintenance.capture import record_from_daemon, recording
from ops.maintenance.checks import Check, Problem
from ops.maintenance.feeds import check_feed
from ops.maintenance.probe import probe

Sections = dict[str, list[Check]]


@dataclass(frozen=True, kw_only=True)
class Options:
    state: StateDir
    config: Path | None
    feed: str | None
    seconds: float
    capture: Path | None


async def examine(options: Options, progress: Callable[[str], None]) -> Sections:
    config = load_config(options.config) if options.config else None
    running = await _running_feeds(options.state)
    sections: Sections = {}
    if config is not None:
        sections["configuration"] = [_check_configuration(str(options.config), config, running)]
    if running is not None:
        return sections | await _ask_daemon(options, config, running, progress)
    if config is None:
        raise Refused(f"no daemon is running on {options.state.root}; give --config FILE to try its feeds")
    return sections | await _try_feeds(options, config, progress)


async def _running_feeds(state: StateDir) -> dict[str, FeedView] | None:
    try:
        async with daemon(state) as client:
            return {feed.name: feed for feed in (await client.call(methods.STATUS, Empty())).feeds}
    except NotRunning:
        return None


def _check_configuration(name: str, config: Config, running: Mapping[str, FeedView] | None) -> Check:
    problems = []
    if not config.feeds:
        problems.append(Problem("no_feeds", "It has no feeds.", ["Add a [[feeds]] table."], serious=False))
    if running is not None and set(running) != {feed.label for feed in config.feeds}:
        advice = ["Restart the daemon with this file, or stop it so that these feeds can be tried."]
        problems.append(Problem("not_running", "The running daemon has other feeds.", advice, serious=False))
    counts = {"beds": len(config.beds), "feeds": len(config.feeds)}
    return Check(name, [f"Valid. Beds: {counts['beds']}, feeds: {counts['feeds']}"], problems, counts)


def _chosen(options: Options, names: list[str]) -> list[str]:
    chosen = [name for name in names if options.feed in (None, name)]
    listed = f"the feeds are: {', '.join(map(repr, names)) or 'none'}"
    if options.feed is not None and not chosen:
        raise InputError(f"--feed: there is no feed {options.feed!r}; {listed}")
    if options.capture and len(chosen) != 1:
        raise InputError(f"--capture takes one feed, named by --feed; {listed}")
    return chosen


async def _ask_daemon(
    options: Options, config: Config | None, running: dict[str, FeedView], progress: Callable[[str], None]
) -> Sections:
    names, captures = _chosen(options, list(running)), {}
    if options.capture:
        with recording(options.capture) as taken:
            progress(f"Capturing from the running daemon for {options.seconds:g} s")
            await record_from_daemon(options.state, names[0], options.seconds, taken)
        captures["capture"] = [taken.check(running[names[0]].protocol)]
        running |= await _running_feeds(options.state) or {}
    settings = {feed.label: feed for feed in config.feeds} if config else {}
    return {"feeds": [check_feed(running[name], settings.get(name)) for name in names]} | captures


async def _try_feeds(options: Options, config: Config, progress: Callable[[str], None]) -> Sections:
    names = _chosen(options, [feed.label for feed in config.feeds])
    feeds = [feed for feed in config.feeds if feed.label in names]
    with recording(options.capture) if options.capture else nullcontext() as taken:
        if feeds:
            progress(f"No daemon is running. Listening for {options.seconds:g} s; nothing is monitored.")
        tap = taken.add if taken else None
        results = await asyncio.gather(*(probe(feed, config, options.seconds, tap) for feed in feeds))
    checks = [check_feed(view, feed, heard) for feed, (view, heard) in zip(feeds, results, strict=True)]
    return {"feeds": checks} | ({"capture": [taken.check(feeds[0].protocol)]} if taken else {})
