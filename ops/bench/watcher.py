"""A console's end of `watch`, which notes when bytes arrive and reads them only later."""

import asyncio
import time
from collections import defaultdict
from pathlib import Path

from appliance.api import methods
from appliance.api.frames import Frame, encode, short_address
from appliance.api.messages import Change, Empty

_LENGTH_BYTES = 4


class Watcher(asyncio.Protocol):
    """`arrivals` has, for each bed and each alarm of one rule, when the frame that first held it ended."""

    def __init__(self, rule: str) -> None:
        self.arrivals: defaultdict[str, dict[str, float]] = defaultdict(dict)
        self._rule = rule
        self._chunks: list[tuple[float, bytes]] = []
        self._unread = bytearray()

    async def watch(self, socket: Path) -> asyncio.Transport:
        with short_address(socket) as address:
            transport, _ = await asyncio.get_running_loop().create_unix_connection(lambda: self, address)
        transport.write(encode(1, "request", Empty(), methods.WATCH.name))
        return transport

    def data_received(self, data: bytes) -> None:
        self._chunks.append((time.monotonic(), data))

    def catch_up(self) -> None:
        """Parse what has arrived. Call it while no alarm is on its way."""
        for arrived, data in self._chunks:
            self._unread += data
            while (end := _LENGTH_BYTES + int.from_bytes(self._unread[:_LENGTH_BYTES])) <= len(self._unread):
                frame = Frame.model_validate_json(self._unread[_LENGTH_BYTES:end])
                del self._unread[:end]
                if frame.type == "event":
                    self._note(Change.model_validate(frame.body), arrived)
        self._chunks.clear()

    def _note(self, change: Change, arrived: float) -> None:
        for bed, alarms in [(b.bed, b.alarms) for b in change.beds] + [
            (a.bed, a.alarms) for a in change.alarms
        ]:
            for alarm in alarms:
                if alarm.rule == self._rule:
                    self.arrivals[bed].setdefault(alarm.id, arrived)
