"""Decoding a capture: the bytes that a feed would have received, all at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.protocols.devices import DEVICES
from drivers.protocols.dialogue import Dialogue, Remark
from drivers.protocols.hl7 import capture as hl7
from drivers.protocols.intellivue.frames import frame
from drivers.protocols.intellivue.messages import is_bare
from drivers.protocols.mqtt import capture as mqtt
from drivers.protocols.values import Unreadable, chunks

Decoded = Sequence[Report | Notice | Remark] | Unreadable
"""What one frame gave."""


def overhear(dialogue: Dialogue[Any], reads: Iterable[bytes], now: float) -> Iterator[Decoded]:
    """What a device's side of a conversation holds, frame by frame."""
    for each in _frames(dialogue, reads):
        try:
            yield each if isinstance(each, Unreadable) else dialogue.read(each, now)
        except Unreadable as error:
            yield error


def _frames(dialogue: Dialogue[Any], reads: Iterable[bytes]) -> Iterator[Any]:
    for data in reads:
        yield from dialogue.frames(data)
    yield from dialogue.finish()


def _device(protocol: str, data: bytes, source: str, now: float) -> Iterator[Decoded]:
    if protocol == "philips-intellivue" and is_bare(data):
        data = frame(data)
    return overhear(DEVICES[protocol].dialogue(source), chunks(data), now)


DECODERS: dict[str, Callable[[bytes, str, float], Iterator[Decoded]]] = {
    "hl7": hl7.decode,
    "mqtt": mqtt.decode,
    **{protocol: partial(_device, protocol) for protocol in DEVICES},
}
"""By protocol. Each takes the capture, the source's name and the arrival time."""
