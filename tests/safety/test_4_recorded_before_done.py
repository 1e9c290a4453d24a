import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from appliance.audit.reader import read_records
from appliance.audit.verify import verify
from appliance.gate import gate
from appliance.store import journal
from appliance.tools.observation import WriteObservation
from drivers.clinical.errors import Refused
from tests.appliance.rig import NORMAL, audit, decision, key, rigged, until


@contextmanager
def stalled(path):
    """Another connection holds the write lock, so every commit hangs."""
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(gate, "ANSWER_WITHIN_S", 1.0)


async def test_the_record_is_on_disk_when_the_action_starts(rig):
    seen = []

    async def run(*_):
        seen.append(audit(rig.state, "proposal.approved"))
        return ""

    rig.core.gate.runner.register(WriteObservation, run)
    proposal = await rig.hypotension()
    await rig.core.gate.sign(decision(proposal), key())
    assert [[record.ref for record in records] for records in seen] == [[proposal.id]]


async def test_with_the_audit_stalled_actions_stop_and_monitoring_goes_on(rig, impatient):
    first, second = await rig.hypotension(), await rig.hypotension(bed="B", patient="P2")
    await rig.core.journal.committed()
    with stalled(rig.state.audit_db):
        with pytest.raises(Refused, match="NOT done"):
            await rig.core.gate.sign(decision(first), key())
        await until(lambda: rig.core.journal.trouble(gate.SLOW_DISK_S))
        with pytest.raises(Refused, match="audit cannot be written"):
            await rig.core.gate.sign(decision(second), key())
        rig.stream(25, NORMAL | {"art_mean": 60, "hr": 30})
        rig.core.monitoring.acknowledge(rig.bed().stay, ["map_low-1"], "test")
        rig.core.monitoring.set_phase(rig.bed().stay, "ward", "test")
        rig.wait(0)
        assert rig.alarms().items() >= {"map_low": "acknowledged", "hr_low": "active"}.items()
        assert [cause.rule for cause in rig.core.faults.causes()] == ["storage_fault"]
        assert rig.outbox() == []
    await until(rig.outbox)
    await rig.core.journal.committed()
    kinds = ("alarm.acknowledged", "stay.phase", "storage.gap")
    assert {record.kind for record in await rig.audit(*kinds)} == set(kinds)
    assert verify(read_records(rig.state.audit_db)).ok


async def test_a_signature_that_expires_while_the_audit_is_stalled_never_runs(rig, impatient):
    proposal = await rig.hypotension()
    await rig.core.journal.committed()
    with stalled(rig.state.audit_db):
        with pytest.raises(Refused):
            await rig.core.gate.sign(decision(proposal), key())
        rig.wait(1800)
    await until(lambda: audit(rig.state, "action.lapsed"))
    assert rig.outbox() == []


async def test_what_is_dropped_in_a_long_stall_is_counted_in_the_audit(rig, monkeypatch):
    monkeypatch.setattr(journal, "MAX_WAITING", 10)
    rig.send(NORMAL)
    await rig.core.journal.committed()
    with stalled(rig.state.state_db):
        rig.send(NORMAL)
        await until(rig.core.journal.trouble)
        rig.stream(15, NORMAL)
    gaps = await until(lambda: [gap for gap in audit(rig.state, "storage.gap") if gap.body["lost"]])
    assert gaps[0].body["lost"] == {"readings": 5 * len(NORMAL)}


async def test_an_action_that_was_recorded_but_not_done_is_shown_and_done_after_a_crash(tmp_path, impatient):
    async with rigged(tmp_path / "live") as rig:
        proposal = await rig.hypotension()
        rig.state.outbox.write_text("a file where the folder should be")
        with pytest.raises(Refused, match="NOT done"):
            await rig.core.gate.sign(decision(proposal), key())
        await until(lambda: rig.core.gate.runner.stuck)
        rig.wait(0)
        assert "outbox_fault" in [cause.rule for cause in rig.core.faults.causes()]
        await rig.core.journal.committed()
        shutil.copytree(tmp_path / "live", tmp_path / "crashed", ignore=shutil.ignore_patterns("outbox"))
    async with rigged(tmp_path / "crashed", rig.clock) as rig:
        assert [resource["id"] for resource in await until(rig.outbox)] == [proposal.id]
        assert await rig.proposals() == []
