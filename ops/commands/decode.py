"""`vigil decode`."""

import time
from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drivers.clinical.errors import InputError
from ops.commands.common import JsonOption, StateOption, emit, note, say

if TYPE_CHECKING:
    from drivers.clinical.site_map import Target

app = typer.Typer()

MAX_BYTES = 128 * 1024 * 1024


class Protocol(StrEnum):
    HL7 = "hl7"
    MQTT = "mqtt"
    GE_S5 = "ge-s5"
    INTELLIVUE = "philips-intellivue"
    MEDIBUS = "draeger-medibus"
    BIS = "bis"
    MASIMO = "masimo"
    NONIN = "nonin"


@app.command()
def decode(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Bytes captured from a monitor or a broker.")],
    protocol: Annotated[Protocol, typer.Option(case_sensitive=False, help="What the capture speaks.")],
    events: Annotated[
        bool, typer.Option("--events", help="With --json, add lines with a `kind`, such as alarm or notice.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Apply the site map of a feed in this configuration.")
    ] = None,
    feed: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which feed, if several speak the protocol.")
    ] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the readings, alarms and hospital notices in a capture, as a feed would read them."""
    from drivers.protocols.captures import DECODERS
    from drivers.protocols.values import Unreadable
    from ops import decoded

    site_map = _site_map(config, feed, protocol)
    good = 0
    rejections: Counter[str] = Counter()
    for outcome in DECODERS[protocol](_read(file), protocol.value, time.time()):
        if isinstance(outcome, Unreadable):
            rejections[str(outcome)] += 1
            continue
        good += 1
        for item in outcome:
            if as_json:
                for fields in decoded.as_fields(item, site_map, events=events):
                    emit(fields)
            else:
                for line in decoded.as_text(item, site_map):
                    say(line)
    if not good:
        cause = rejections.most_common(1)[0][0] if rejections else "the file holds no frames"
        raise InputError(
            f"{file}: nothing decodes as {protocol}, {rejections.total()} frames rejected: {cause}"
        )
    note(f"{good} good frames, {rejections.total()} rejected")
    for reason, count in rejections.most_common():
        note(f"  {count} × {reason}")


def _read(file: Path) -> bytes:
    with file.open("rb") as capture:
        data = capture.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{file}: a capture may be {MAX_BYTES >> 20} MiB at most")
    return data


def _site_map(config: Path | None, name: str | None, protocol: Protocol) -> Mapping[str, "Target"]:
    if config is None:
        if name is not None:
            raise InputError("--feed needs --config")
        return {}
    from appliance.config.load import load_config

    feeds = [each for each in load_config(config).feeds if each.protocol == protocol]
    chosen = [each for each in feeds if name is None or each.label.casefold() == name.casefold()]
    if not feeds:
        raise InputError(f"{config}: no feed speaks {protocol}")
    if len(chosen) != 1:
        names = ", ".join(each.label for each in feeds)
        raise InputError(f"{config}: choose one {protocol} feed with --feed; it has {names}")
    return chosen[0].map
