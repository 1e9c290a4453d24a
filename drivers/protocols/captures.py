"""Decoding a capture: the bytes that a feed would have received, all at once."""

from collections.abc import Callable, Iterator

from drivers.protocols.ge_s5 import frames, numerics
from drivers.protocols.hl7 import capture as hl7
from drivers.protocols.mqtt import capture as mqtt
from drivers.protocols.values import Outcome, Unreadable, chunks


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
    for chunk in chunks(data):
        yield from framer.feed(chunk)
    yield from framer.finish()


DECODERS: dict[str, Callable[[bytes, str, float], Iterator[Outcome]]] = {
    "hl7": hl7.decode,
    "mqtt": mqtt.decode,
    "ge-s5": _ge_s5,
}
"""By protocol. Each takes the capture, the source's name and the arrival time."""
