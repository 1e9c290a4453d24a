"""HL7 from a capture or a file, framed or not."""

import re
from collections.abc import Iterator

from drivers.protocols.hl7 import message, mllp
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.values import Outcome, Unreadable, chunks

_BEFORE_MSH = re.compile(rb"(?:(?<=[\r\n])|\xef\xbb\xbf)(?=MSH[^\w\s])")


def decode(data: bytes, source: str, now: float) -> Iterator[Outcome]:
    decoder = Decoder(source)
    for item in _hl7_messages(data):
        if isinstance(item, mllp.Damage):
            yield Unreadable(item.reason)
            continue
        try:
            yield decoder.read(message.parse(item), now)
        except Unreadable as error:
            yield error


def _hl7_messages(data: bytes) -> Iterator[bytes | mllp.Damage]:
    if mllp.START not in data:
        data = b"".join(mllp.frame(piece) for piece in _BEFORE_MSH.split(data) if piece.strip())
    framer = mllp.Framer()
    for chunk in chunks(data):
        yield from framer.feed(chunk)
    yield from framer.finish()
