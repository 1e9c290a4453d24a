"""Decoding a capture: the bytes that a feed would have received, all at once."""

import codecs
import json
import re
from collections.abc import Callable, Iterator

from drivers.clinical.reading import Report
from drivers.protocols.ge_s5 import frames, numerics
from drivers.protocols.hl7 import ack, message, mllp, vitals
from drivers.protocols.mqtt import flat_json
from drivers.protocols.values import Unreadable

Outcome = list[Report] | Unreadable
"""What one frame gave. A good frame, such as a waveform or an alarm, may give no report."""

_BEFORE_MSH = re.compile(rb"(?:(?<=[\r\n])|\xef\xbb\xbf)(?=MSH[^\w\s])")
_CHUNK = 64 * 1024


def _hl7(data: bytes, source: str, now: float) -> Iterator[Outcome]:
    for item in _hl7_messages(data):
        if isinstance(item, mllp.Damage):
            yield Unreadable(item.reason)
            continue
        try:
            parsed = message.parse(item)
            yield [] if ack.is_acknowledgement(parsed) else vitals.read_reports(parsed, source, now)
        except Unreadable as error:
            yield error


def _hl7_messages(data: bytes) -> Iterator[bytes | mllp.Damage]:
    if mllp.START not in data:
        data = b"".join(mllp.frame(piece) for piece in _BEFORE_MSH.split(data) if piece.strip())
    framer = mllp.Framer()
    for chunk in _chunks(data):
        yield from framer.feed(chunk)
    yield from framer.finish()


def _mqtt(data: bytes, source: str, now: float) -> Iterator[Outcome]:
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


def _ge_s5(data: bytes, source: str, now: float) -> Iterator[Outcome]:
    decoder = numerics.Decoder(source)
    for record in _ge_s5_records(data):
        if isinstance(record, Unreadable):
            yield record
            continue
        try:
            report = decoder.report(record, now)
            yield [report] if report else []
        except Unreadable as error:
            yield error


def _ge_s5_records(data: bytes) -> Iterator[frames.Record | Unreadable]:
    framer = frames.Framer()
    for chunk in _chunks(data):
        yield from framer.feed(chunk)
    yield from framer.finish()


def _chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))


DECODERS: dict[str, Callable[[bytes, str, float], Iterator[Outcome]]] = {
    "hl7": _hl7,
    "mqtt": _mqtt,
    "ge-s5": _ge_s5,
}
"""By protocol. Each takes the capture, the source's name and the arrival time."""
