"""Associating with a monitor, and keeping its numerics, alarms and clock coming."""

import math
from collections import deque
from enum import Enum, auto

from drivers.protocols.dialogue import Dialogue, Every, Remark, Said
from drivers.protocols.intellivue import codes, messages, requests
from drivers.protocols.intellivue.frames import Framer, frame
from drivers.protocols.intellivue.messages import Cursor, Envelope
from drivers.protocols.intellivue.results import Decoder
from drivers.protocols.values import Unreadable

_ASSOCIATE_EVERY_S = 3
_BURST, _BURST_S = 4, 0.128
# Class, attribute group, seconds between requests, and how long one request lasts.
# The alarm poll is also the keep-alive, and the numerics outlast two lost renewals.
_POLLS = (
    (codes.NUMERICS, 0, 10, 35),
    (codes.ALARMS, codes.ALARM_GROUP, 1, 0),
    (codes.SYSTEM, 0, 60, 0),
)
_ENDINGS = {
    codes.REFUSE: "the monitor refused the association; an earlier client may still hold it",
    codes.ABORT: "the monitor aborted the association",
    codes.RELEASE: "the monitor released the association",
}


class _Stage(Enum):
    APART = auto()
    ACCEPTED = auto()
    POLLING = auto()


class IntelliVueDialogue(Dialogue[bytes]):
    def __init__(self, source: str) -> None:
        super().__init__(source)
        self._framer = Framer()
        self._decoder = Decoder(source)
        self._stage = _Stage.APART
        self._associate = Every(_ASSOCIATE_EVERY_S)
        self._polls = [(Every(every_s), kind, group, for_s) for kind, group, every_s, for_s in _POLLS]
        self._waiting: deque[bytes] = deque(maxlen=8)
        self._sent_at = deque([-math.inf] * _BURST, maxlen=_BURST)
        self._number = 0

    def frames(self, data: bytes) -> list[bytes | Unreadable]:
        return self._framer.feed(data)

    def finish(self) -> list[bytes | Unreadable]:
        return self._framer.finish()

    def read(self, frame: bytes, arrival_time: float) -> Said:
        kind = frame[0]
        if kind == codes.ACCEPT:
            self._stage, self.trouble = _Stage.ACCEPTED, ""
            return _grant(frame)
        if kind in _ENDINGS:
            # A refusal may answer a second request that crossed with the acceptance of the first.
            if kind != codes.REFUSE or self._stage is _Stage.APART:
                self._stage, self.trouble = _Stage.APART, _ENDINGS[kind]
                self._waiting.clear()
            return []
        if kind in (codes.ASSOCIATE, codes.RELEASED):
            return []
        message = messages.envelope(frame)
        if frame.startswith(messages.ANNOUNCEMENT_HEADER):
            return [Remark("announcement", {"event_type": f"{messages.event(message.body).kind:04X}"})]
        if (message.operation, message.command) == (codes.INVOKE, codes.EVENT):
            return self._event(message)
        if message.operation == codes.ERROR:
            self.trouble = "the monitor answered a request with an error"
        is_result = (
            message.operation in (codes.RESULT, codes.LINKED_RESULT) and message.command == codes.ACTION
        )
        if is_result and (part := messages.poll_result(message)):
            self.trouble = ""
            return self._decoder.take(part, arrival_time, is_last=message.operation == codes.RESULT)
        return []

    def restart(self) -> None:
        self._waiting.clear()
        if self._stage is not _Stage.APART:
            self._waiting.append(requests.release())
        self._stage, self.trouble = _Stage.APART, ""
        self._associate.reset()

    def speak(self, now: float) -> bytes:
        if self._stage is _Stage.APART and self._associate.due(now):
            self._waiting.append(requests.associate())
        for every, kind, group, for_s in self._polls:
            if self._stage is _Stage.POLLING and every.due(now):
                self._number = self._number % 0xFFFF + 1
                self._waiting.append(requests.poll(self._number, self._number, kind, group, for_s=for_s))
        spoken = b""
        while self._waiting and now - self._sent_at[0] > _BURST_S:
            self._sent_at.append(now)
            spoken += frame(self._waiting.popleft())
        return spoken

    def farewell(self) -> bytes:
        return b"" if self._stage is _Stage.APART else frame(requests.release())

    def _event(self, message: Envelope) -> Said:
        event = messages.event(message.body)
        if event.kind != codes.CREATED:
            return []
        # A repeat means that our answer was lost, and with it the polls that followed.
        self._waiting.append(requests.confirm_created(message.invoke_id, event.ticks))
        self._stage, self.trouble = _Stage.POLLING, ""
        for every, *_ in self._polls:
            every.reset()
        body = Cursor(event.body)
        body.take(len(requests.SYSTEM_OBJECT))
        return [self._decoder.describe(body.attributes(), event.ticks)]


def _grant(accept: bytes) -> Said:
    """The terms that the monitor granted. They are only shown, so an unfamiliar layout is no fault."""
    try:
        terms = Cursor(accept.partition(requests.BEFORE_GRANT)[2][1:])
        terms.take(20)
        terms.attributes()
        profile = Cursor(terms.attributes().get(requests.POLL_PROFILE, b""))
        period, receives, sends = profile.numbers("4x3I8x")
        options = profile.attributes().get(requests.POLL_EXTENSION, b"")[:4].hex().upper()
    except Unreadable:
        return []
    facts = {"min_poll_period_ticks": period, "mtu_rx": receives, "mtu_tx": sends, "poll_options": options}
    return [Remark("association", facts)]
