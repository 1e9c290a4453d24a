import hashlib
import shutil

import pytest

from appliance.audit.reader import read_records
from appliance.audit.verify import verify
from appliance.clock import ManualClock
from appliance.store.keys import StayKeys
from appliance.store.state import StateDb
from drivers.clinical.errors import Refused
from tests.appliance.rig import EPOCH, NORMAL, audit, decision, key, rigged


async def test_the_twin_its_alarms_and_proposals_survive_a_restart(tmp_path):
    async with rigged(tmp_path) as rig:
        rig.stream(600, NORMAL | {"rhythm": "sinus", "X-1": 4}, every=10)
        rig.core.monitoring.set_phase(rig.bed().stay, "ward", "test")
        proposal = await rig.hypotension()
        rig.core.monitoring.acknowledge(rig.bed().stay, [rig.bed().alarms[0].id], "test")
        rig.wait(0)
        before, history = rig.bed(), rig.core.monitoring.occupants["A"].stay.history.dump()
    async with rigged(tmp_path, rig.clock) as rig:
        rig.wait(0)
        assert rig.bed() == before
        assert rig.core.monitoring.occupants["A"].stay.history.dump() == history
        await rig.core.gate.sign(decision(proposal), key())
        assert len(rig.outbox()) == 1


async def test_a_crash_loses_no_committed_reading_and_leaves_none_undigested(tmp_path):
    async with rigged(tmp_path / "live") as rig:
        rig.stream(80, NORMAL)
        rig.stream(20, NORMAL | {"art_mean": 50})
        await rig.core.journal.committed()
        await rig.core.journal.committed()
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    async with rigged(tmp_path / "crashed", rig.clock) as rig:
        rig.stream(15, NORMAL | {"art_mean": 50})
        assert [state for _, state in rig.of("map_low")] == ["raised"]
        stay = rig.bed().stay
    stored = StateDb(rig.state, StayKeys(rig.state.keys))
    contents = [content for _, content in stored.stored(stay, 0)]
    stored.close()
    covered = []
    for record in audit(rig.state, "readings"):
        first, last = map(int, record.ref.split("-"))
        covered += range(first, last + 1)
        content = b"".join(content + b"\n" for content in contents[first - 1 : last])
        assert hashlib.sha256(content).hexdigest() == record.body["sha256"]
    assert covered == list(range(1, 116))
    assert verify(read_records(rig.state.audit_db)).ok


@pytest.mark.parametrize("calendar_moves", [3600, -3600])
async def test_a_reboot_expires_proposals_and_leaves_values_stale(tmp_path, calendar_moves):
    async with rigged(tmp_path) as rig:
        await rig.hypotension()
    clock = ManualClock(EPOCH + calendar_moves)
    clock.boot = "another"
    async with rigged(tmp_path, clock) as rig:
        rig.wait(0)
        assert await rig.proposals() == []
        assert rig.bed().signals["hr"].value is None
        assert rig.alarms() == {"map_low": "active", "feed_silent": "active"}


async def test_nothing_about_a_patient_is_readable_without_the_stays_key(tmp_path):
    async with rigged(tmp_path) as rig:
        await rig.hypotension(patient="MRN-SECRET-77")
        await rig.hypotension(patient="MRN-OTHER", bed="B")
        erased = rig.bed().stay
    for path in (rig.state.audit_db, rig.state.state_db):
        assert not any(word in path.read_bytes() for word in (b"MRN-", b"hypovolaemia", b"60 mmHg"))
    (rig.state.keys / "stays" / f"{erased}.key").unlink()
    async with rigged(tmp_path, rig.clock) as rig:
        assert (rig.bed("A").patient, rig.bed("B").patient) == (None, "MRN-OTHER")
    assert verify(read_records(rig.state.audit_db)).ok


async def test_old_readings_are_pruned(tmp_path):
    async with rigged(tmp_path, storage={"keep_readings_days": 1}) as rig:
        for _ in range(2):
            rig.send(NORMAL)
            await rig.core.journal.committed()
            rig.clock.elapsed += 50_000
        await rig.core.journal.committed()
        await rig.core.journal.committed()
        stay = rig.bed().stay
    stored = StateDb(rig.state, StayKeys(rig.state.keys))
    assert [batch.number for batch in stored.batches(stay, 0)] == [2]
    stored.close()


async def test_only_a_simulated_daemon_takes_its_time_from_a_feed_and_it_stays_marked(tmp_path):
    for folder, simulated in (("real", False), ("simulated", True)):
        async with rigged(tmp_path / folder, simulated=simulated) as rig:
            for second in range(40):
                rig.send({"art_mean": 50}, sent=1000.0 + second)
            assert rig.of("map_low") == ([(30, "raised")] if simulated else [])
    async with rigged(tmp_path / "simulated") as rig:
        rig.send(NORMAL, bed="B")
        assert rig.core.simulated and rig.bed("B").simulated
    with pytest.raises(Refused, match="holds real stays"):
        async with rigged(tmp_path / "real", simulated=True):
            pass
