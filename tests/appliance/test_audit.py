import hashlib
import sqlite3
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from appliance.audit.checkpoint import Checkpoint
from appliance.audit.log import AuditLog
from appliance.audit.merkle import Tree
from appliance.audit.reader import read_records
from appliance.audit.record import Entry, Record, record_hash
from appliance.audit.verify import verify
from appliance.config.paths import StateDir
from appliance.store.keys import StayKeys
from drivers.clinical.errors import Refused

SIZE = 23  # The first record, twenty events and two checkpoints, at 12 and 23.


def build(folder):
    state = StateDir(folder)
    for half in range(2):
        log = AuditLog(state, StayKeys(state.keys), 0)
        log.append(Entry(n, "event", {"n": n}, stay="s1" if n % 2 else None) for n in range(10))
        checkpoint = log.checkpoint(half)
        log.close()
    return state, checkpoint


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    state, checkpoint = build(tmp_path_factory.mktemp("audit"))
    return list(read_records(state.audit_db)), checkpoint


def rechained(records):
    chain, previous = [], bytes(32)
    for seq, record in enumerate(records, 1):
        record = record._replace(seq=seq, prev=previous)
        previous = record_hash(record)
        chain.append(record._replace(hash=previous))
    return chain


def test_a_sound_audit_verifies_across_a_restart(sound):
    verdict = verify(*sound)
    assert (verdict.ok, verdict.records, verdict.first_bad, verdict.signed_through) == (
        True,
        SIZE,
        None,
        SIZE,
    )


@given(st.integers(1, SIZE), st.sampled_from(Record._fields[1:]), st.none() | st.integers() | st.binary())
def test_any_changed_field_is_named(sound, seq, field, value):
    records = list(sound[0])
    changed = records[seq - 1]._replace(**{field: value})
    if changed != records[seq - 1]:
        records[seq - 1] = changed
        verdict = verify(records)
        assert (verdict.ok, verdict.first_bad, verdict.records) == (False, seq, SIZE)


@pytest.mark.parametrize("seq", range(2, SIZE))
def test_a_removed_inserted_moved_or_rehashed_record_is_named(sound, seq):
    records, at = sound[0], seq - 1

    def renumbered(rows):
        return [row._replace(seq=number) for number, row in enumerate(rows, 1)]

    removed = records[:at] + records[at + 1 :]
    inserted = [*records[:at], records[at - 1], *records[at:]]
    swapped = [*records[:at], records[at + 1], records[at], *records[at + 2 :]]
    edited = records[at]._replace(actor=b"someone")
    rehashed = [*records[:at], edited._replace(hash=record_hash(edited)), *records[at + 1 :]]
    for rows in (removed, renumbered(removed), renumbered(inserted), renumbered(swapped), rehashed):
        assert verify(rows).first_bad == seq


def test_a_rewritten_chain_fails_at_the_next_signed_checkpoint(sound):
    records = list(sound[0])
    records[15] = records[15]._replace(actor=b"someone")
    verdict = verify(rechained(records))
    assert (verdict.ok, verdict.first_bad) == (False, 12)


def test_a_cut_tail_is_found_only_with_a_checkpoint(sound):
    records, checkpoint = sound
    assert verify(records[:18]).ok
    assert verify(records[:18], checkpoint).first_bad == 19
    assert not verify([]).ok


def test_a_held_checkpoint_finds_a_chain_with_its_own_checkpoints_stripped(sound):
    records, checkpoint = sound
    forged = rechained([record._replace(kind=b"event") if record.seq > 1 else record for record in records])
    assert verify(forged).ok
    assert not verify(forged, checkpoint).ok


def test_a_checkpoint_of_another_audit_or_an_altered_one_is_refused(sound, tmp_path):
    records, checkpoint = sound
    assert "another audit" in verify(records, build(tmp_path)[1]).reason
    assert (
        "altered"
        in verify(records, Checkpoint.parse(checkpoint.text().replace(f"\n{SIZE}\n", "\n5\n"))).reason
    )


@given(st.text())
def test_any_text_is_a_checkpoint_or_a_clear_error(text):
    with pytest.raises(ValueError, match=r"line|base64"):
        Checkpoint.parse(text)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE audit SET actor = 'x'",
        "DELETE FROM audit",
        "INSERT OR REPLACE INTO audit SELECT * FROM audit LIMIT 1",
    ],
)
def test_sqlite_itself_refuses_to_change_a_record(tmp_path, statement):
    state, _ = build(tmp_path)
    with (
        closing(sqlite3.connect(state.audit_db)) as db,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        db.execute(statement)


def test_reading_needs_no_key_and_writes_nothing(tmp_path):
    state, _ = build(tmp_path)
    state.keys.rename(tmp_path / "elsewhere")
    before = sorted(tmp_path.iterdir())
    assert verify(read_records(state.audit_db)).ok
    assert sorted(tmp_path.iterdir()) == before


def test_an_audit_is_not_continued_under_another_key_or_from_a_newer_format(tmp_path):
    state, _ = build(tmp_path)
    (state.keys / "audit.key").write_bytes(bytes(32))
    with pytest.raises(Refused, match="not the key"):
        AuditLog(state, StayKeys(state.keys), 0)
    with closing(sqlite3.connect(state.audit_db)) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(Refused, match="format 2 is newer"):
        AuditLog(state, StayKeys(state.keys), 0)


@given(st.lists(st.binary(min_size=32, max_size=32), min_size=1, max_size=40))
def test_the_tree_is_that_of_rfc_6962(leaves):
    def root(part):
        if len(part) == 1:
            return part[0]
        split = 1 << (len(part) - 1).bit_length() - 1
        return hashlib.sha256(b"\x01" + root(part[:split]) + root(part[split:])).digest()

    tree = Tree()
    for leaf in leaves:
        tree.add(leaf)
    assert tree.root() == root(leaves)


def test_the_canonical_bytes_are_fixed():
    """These vectors are in docs/audit.md. Stored audits depend on them."""
    record = Record(1, b"2026-01-01T00:00:00.000Z", b"example", b"core", b"", b"", b"{}", bytes(32), b"")
    spelt_out = (
        b"\x00vigil-audit-1" + bytes(7) + b"\x01"
        b"\0\0\0\x182026-01-01T00:00:00.000Z" b"\0\0\0\x07example" b"\0\0\0\x04core"
        b"\0\0\0\0" b"\0\0\0\0" b"\0\0\0\x02{}" b"\0\0\0\x20" + bytes(32)
    )  # fmt: skip
    assert record_hash(record) == hashlib.sha256(spelt_out).digest()
    assert record_hash(record).hex() == "20442d9ab88a9bec2315e801eac9ceee7553bcc2323a31567b94bf618cd4dd06"
    tree = Tree()
    tree.add(record_hash(record))
    assert Checkpoint.sign(tree, Ed25519PrivateKey.from_private_bytes(bytes(32))).text().split() == [
        "vigil-audit/139e3940e64b5491",
        "1",
        "IEQtmriKm+wjFegB6snO7nVTvMIyOjFWe5S/YYzU3QY=",
        "—",
        "vigil-audit/139e3940e64b5491",
        "kuDC3IxXrHNMaCLoUxyJy6e2/EW+Ae57BOXquaj3ASDiA/hnUlkTwi9IFtnsPgrtHeafKwQoYgKqs/rvtLCBt7JFOAs=",
    ]
