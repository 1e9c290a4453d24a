"""MQTT payloads in a capture: JSON values one after another, with anything else on a line of its own."""

import json
import re
from collections.abc import Iterator

from drivers.protocols.fhir.tree import DECODER
from drivers.protocols.mqtt.payload import read_payload
from drivers.protocols.values import Outcome, Unreadable

_CONTENT = re.compile(r"\S")


def as_line(payload: bytes) -> bytes:
    """A payload as a capture holds it."""
    content = payload.decode(json.detect_encoding(payload), "replace").rstrip("\0")
    return content.replace("\r", " ").replace("\n", " ").encode() + b"\n"


def decode(data: bytes, source: str, now: float) -> Iterator[Outcome]:
    for payload in _payloads(data.decode(json.detect_encoding(data), "replace")):
        try:
            yield read_payload(payload.encode(), source, now)
        except Unreadable as error:
            yield error


def _payloads(content: str) -> Iterator[str]:
    """Values may span lines until the first fault. From there each line is read alone."""
    whole, rest = _leading_values(content)
    yield from whole
    for line in rest.split("\n"):
        values, noise = _leading_values(line)
        yield from [*values, noise] if noise else values


def _leading_values(content: str) -> tuple[list[str], str]:
    values: list[str] = []
    end = 0
    while start := _CONTENT.search(content, end):
        try:
            _, end = DECODER.raw_decode(content, start.start())
        except (ValueError, RecursionError):
            return values, content[start.start() :]
        values.append(content[start.start() : end])
    return values, ""
