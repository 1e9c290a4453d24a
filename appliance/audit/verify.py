"""The verifier: no I/O, no secret key, constant memory."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from appliance.audit.checkpoint import Checkpoint, origin_of
from appliance.audit.merkle import Tree
from appliance.audit.record import CHECKPOINT, GENESIS, NO_PREVIOUS, Record, record_hash


@dataclass(frozen=True)
class Verdict:
    """`signed_through` is the last record that a good checkpoint covers."""

    ok: bool
    records: int
    first_bad: int | None
    reason: str | None
    signed_through: int


class _Broken(Exception):
    def __init__(self, seq: int | None, reason: str) -> None:
        self.seq, self.reason = seq, reason


def verify(records: Iterable[Record], held: Checkpoint | None = None) -> Verdict:
    """Check records in `seq` order. `held` is a checkpoint that was kept somewhere else."""
    chain = _Chain(held)
    remaining, count = iter(records), 0
    try:
        for record in remaining:
            count += 1
            chain.add(record)
        chain.finish()
    except _Broken as broken:
        return Verdict(False, count + sum(1 for _ in remaining), broken.seq, broken.reason, chain.signed)
    return Verdict(True, count, None, None, chain.signed)


class _Chain:
    def __init__(self, held: Checkpoint | None) -> None:
        self._held = held
        self._tree = Tree()
        self._previous = NO_PREVIOUS
        self._public_key = b""
        self.signed = 0

    def add(self, record: Record) -> None:
        self._check_link(record)
        if record.seq == 1:
            self._start(record)
        elif record.kind == CHECKPOINT.encode():
            self._check_root(self._own_checkpoint(record))
        self._tree.add(record.hash)
        self._previous = record.hash
        if self._held is not None and self._held.size == record.seq:
            self._check_root(self._held)

    def finish(self) -> None:
        size = self._tree.size
        if size == 0:
            raise _Broken(1, "the audit is empty, so even its first record is missing")
        if self._held is not None and self._held.size > size:
            raise _Broken(size + 1, f"the tail is cut: the checkpoint covers {self._held.size} records")

    def _check_link(self, record: Record) -> None:
        expected = self._tree.size + 1
        if not isinstance(record.seq, int):
            raise _Broken(expected, "the record here has no number")
        if record.seq > expected:
            raise _Broken(expected, "the record is missing")
        if record.seq < expected:
            raise _Broken(record.seq, "the record was inserted")
        if not all(isinstance(field, bytes) for field in record[1:]) or record_hash(record) != record.hash:
            raise _Broken(expected, "the record does not match its hash: it was changed, inserted or moved")
        if record.prev != self._previous:
            # This record is sound in itself, so the one it vouches for was replaced, hash and all.
            raise _Broken(max(1, expected - 1), "the record is not the one that the next record follows")

    def _start(self, record: Record) -> None:
        try:
            self._public_key = bytes.fromhex(json.loads(record.body)["public_key"])
        except (ValueError, KeyError, TypeError, RecursionError):
            self._public_key = b""
        if record.kind != GENESIS.encode() or not self._public_key:
            raise _Broken(1, "the first record does not name the audit's key")
        if self._held is None:
            return
        if self._held.origin != origin_of(self._public_key):
            raise _Broken(1, "the checkpoint is of another audit, or this one was replaced")
        if not self._held.signed_by(self._public_key):
            raise _Broken(None, "the checkpoint's signature is wrong: the checkpoint was altered")

    def _own_checkpoint(self, record: Record) -> Checkpoint:
        try:
            checkpoint = Checkpoint.parse(json.loads(record.body)["note"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise _Broken(record.seq, "the checkpoint in this record is unreadable") from None
        if not checkpoint.signed_by(self._public_key):
            raise _Broken(record.seq, "the checkpoint in this record is not signed by the audit's key")
        return checkpoint

    def _check_root(self, checkpoint: Checkpoint) -> None:
        if (checkpoint.size, checkpoint.root) != (self._tree.size, self._tree.root()):
            # Whoever holds the key can also forge the checkpoints inside the audit.
            first = 1 if checkpoint is self._held else min(self.signed + 1, self._tree.size)
            raise _Broken(first, f"records were rewritten somewhere from here to {self._tree.size}")
        self.signed = checkpoint.size
