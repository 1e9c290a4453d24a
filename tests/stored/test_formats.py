"""What an earlier release stored must open whole. Never remake an archive here: add one for each new format.

Each is a state directory of one invented patient, with throwaway keys.
"""

import tarfile
from pathlib import Path

from appliance.audit.reader import read_records
from appliance.audit.verify import verify
from appliance.clock import ManualClock
from tests.appliance.rig import EPOCH, PASSWORD, PIN, decision, rigged


async def test_a_state_of_format_1_opens_whole_and_carries_on(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    clock = ManualClock(EPOCH)
    clock.elapsed = 335
    async with rigged(tmp_path / "state", clock) as rig:
        bed, directory = rig.bed(), rig.core.directory
        assert (bed.patient, bed.record.allergies, rig.alarms()) == ("P1", ["latex"], {"map_low": "active"})
        assert (bed.signals["potassium"].value, bed.risk.risks) == (4.1, {"deterioration_6h": 0.2})
        assert [(limit.rule, limit.limit) for limit in bed.limits if limit.origin == "patient"] == [
            ("hr_high", 140)
        ]
        (proposal,) = await rig.proposals()
        await rig.core.gate.sign(
            decision(proposal), directory.key_for(await directory.sign_in("example", PASSWORD), PIN)
        )
    assert len(rig.outbox()) == 1
    assert verify(read_records(rig.state.audit_db)).ok
