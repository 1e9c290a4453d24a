"""MQTT payloads from a capture."""

import codecs
import json
from collections.abc import Iterator

from drivers.protocols.mqtt import flat_json
from drivers.protocols.values import Outcome, Unreadable


def decode(data: bytes, source: str, now: float) -> Iterator[Outcome]:
    data = data.removeprefix(codecs.BOM_UTF8)
    for payload in [data] if _is_one_document(data) else filter(bytes.strip, data.splitlines()):
        try:
            yield [flat_json.read_report(payload, source, now)]
        except Unreadable as error:
            yield error


def _is_one_document(data: bytes) -> bool:
    try:
        json.loads(data)
    except (ValueError, RecursionError):
        return False
    return True
