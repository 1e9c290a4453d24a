"""Both databases, as the writer thread uses them."""

import sqlite3
from dataclasses import dataclass, field

from appliance.audit.checkpoint import Checkpoint
from appliance.audit.log import AuditLog
from appliance.audit.record import Entry
from appliance.config.paths import StateDir
from appliance.store import digests
from appliance.store.keys import StayKeys
from appliance.store.state import Batch, Document, StateDb
from drivers.clinical.errors import Refused

SIMULATED = "state.simulated"
CHECKPOINT_EVERY_S = 60
CHECKPOINT_EVERY_RECORDS = 1000
PRUNE_EVERY_S = 10


@dataclass
class Work:
    """What waits to be committed. A newer document replaces an older one that has not been written."""

    entries: list[Entry] = field(default_factory=list)
    documents: dict[tuple[str, str], Document] = field(default_factory=dict)
    batches: list[Batch] = field(default_factory=list)
    first_seq: int = 0  # That of `entries[0]`, once committed.


class Storage:
    def __init__(self, state: StateDir, now: float) -> None:
        keys = StayKeys(state.keys)
        try:
            self.audit = AuditLog(state, keys, now)
        except sqlite3.Error as error:
            raise Refused(f"{state.audit_db}: {error}") from None
        self.state = StateDb(state, keys)
        self._root = state.root
        self.keep_readings_s = float("inf")
        self._digests = digests.MinuteDigests()
        self._unrecorded: list[Entry] = []
        self._checkpointed = self._pruned = now

    def mark_simulated(self, now: float, *, wanted: bool) -> bool:
        """Whether this state is simulated. The mark is in the audit, so it is there for good."""
        if self.audit.has(SIMULATED):
            return True
        if wanted:
            if self.audit.has("stay.opened"):
                raise Refused(
                    f"{self._root} holds real stays, so it cannot be simulated; name another --state"
                )
            self.audit.append([Entry(now, SIMULATED, {})])
        return wanted

    def resume_digests(self, stay: str, now: float) -> None:
        """Take in the readings that a crash left stored but not yet digested."""
        digested = digests.last_number(self.audit.last_ref(digests.KIND, stay))
        for batch, content in self.state.stored(stay, digested):
            self._digests.add(batch, content, now)

    def commit(self, work: Work, now: float) -> None:
        """The audit first. What is committed leaves `work`, so after a failure it can be tried again."""
        if work.entries:
            work.first_seq = self.audit.size + 1
            self.audit.append(work.entries)
            work.entries = []
        if work.documents or work.batches:
            batches = [(batch, batch.content()) for batch in work.batches]
            self.state.write(work.documents.values(), batches, now)
            work.documents, work.batches = {}, []
            for batch, content in batches:
                self._digests.add(batch, content, now)

    def keep_house(self, now: float) -> None:
        self._record_digests(now, everything=False)
        overdue = self.audit.unsigned and abs(now - self._checkpointed) >= CHECKPOINT_EVERY_S
        if overdue or self.audit.unsigned >= CHECKPOINT_EVERY_RECORDS:
            self.audit.checkpoint(now)
            self._checkpointed = now
        if abs(now - self._pruned) >= PRUNE_EVERY_S:
            self.state.prune(now - self.keep_readings_s)
            self._pruned = now

    def checkpoint(self, now: float) -> Checkpoint:
        self._record_digests(now, everything=True)
        return self.audit.checkpoint(now)

    def close(self) -> None:
        self.audit.close()
        self.state.close()

    def _record_digests(self, now: float, *, everything: bool) -> None:
        self._unrecorded += self._digests.take(now, everything=everything)
        if self._unrecorded:
            self.audit.append(self._unrecorded)
            self._unrecorded = []
