"""Readings enter the audit as one digest for each stay and minute."""

import hashlib

from appliance.audit.record import Entry
from appliance.store.state import Batch

KIND = "readings"
CLOSE_AFTER_S = 90


class _Minute:
    def __init__(self, batch: Batch, opened: float) -> None:
        self.minute = batch.at // 60
        self.opened = opened
        self.first = self.last = batch.number
        self.readings = 0
        self.digest = hashlib.sha256()


class MinuteDigests:
    def __init__(self) -> None:
        self._open: dict[str, _Minute] = {}
        self._closed: list[Entry] = []

    def add(self, batch: Batch, content: bytes, now: float) -> None:
        if batch.stay in self._open and self._open[batch.stay].minute != batch.at // 60:
            self._close(batch.stay, now)
        if batch.stay not in self._open:
            self._open[batch.stay] = _Minute(batch, now)
        minute = self._open[batch.stay]
        minute.last = batch.number
        minute.readings += len(batch.readings)
        minute.digest.update(content + b"\n")

    def take(self, now: float, *, everything: bool = False) -> list[Entry]:
        """The records of finished minutes, and of those whose feed has stopped."""
        for stay, minute in list(self._open.items()):
            if everything or abs(now - minute.opened) > CLOSE_AFTER_S:
                self._close(stay, now)
        taken, self._closed = self._closed, []
        return taken

    def _close(self, stay: str, now: float) -> None:
        minute = self._open.pop(stay)
        body = {"readings": minute.readings, "sha256": minute.digest.hexdigest()}
        self._closed.append(Entry(now, KIND, body, stay, ref=f"{minute.first}-{minute.last}"))


def last_number(ref: str | None) -> int:
    """The last message that a digest's `ref` covers."""
    return int(ref.partition("-")[2]) if ref else 0
