import pytest

from appliance.clock import ManualClock
from drivers.clinical.errors import InputError, Refused
from tests.appliance.rig import EPOCH, NORMAL, decision, key, rigged

LOW = NORMAL | {"art_mean": 58}


async def signed(rig, what, *arguments, role="doctor"):
    proposal = getattr(rig.core.care, f"propose_{what}")(rig.bed().stay, *arguments, "test")
    await rig.core.gate.sign(decision(proposal), key(role))


async def test_a_patients_own_limit_needs_a_signature_and_ends_with_the_stay(rig):
    rig.send(NORMAL)
    rig.core.care.propose_limit(rig.bed().stay, "map_low", 55, "test")
    rig.stream(35, LOW)
    assert rig.alarms() == {"map_low": "active"}
    await signed(rig, "limit", "map_low", 55)
    assert rig.alarms() == {}
    rig.stream(400, LOW)
    assert rig.raised() == ["map_low"]
    assert (rig.bed().limits[0].limit, rig.bed().limits[0].origin) == (55, "patient")
    assert len(await rig.audit("proposal.approved", "care.set_limit")) == 2
    rig.stream(35, LOW, patient="P2")
    assert rig.alarms() == {"map_low": "active"}


async def test_a_limit_can_be_returned_to_standard(rig):
    rig.send(NORMAL)
    await signed(rig, "limit", "map_low", 55)
    await signed(rig, "limit", "map_low", None)
    assert (rig.bed().limits[0].limit, rig.bed().limits[0].origin) == (65, "standard")


@pytest.mark.parametrize(
    ("what", "arguments"), [("limit", ("map_low", 5)), ("limit", ("asystole", 1)), ("suspension", (31,))]
)
async def test_a_request_out_of_bounds_is_refused(rig, what, arguments):
    rig.send(NORMAL)
    with pytest.raises(InputError):
        await signed(rig, what, *arguments)


async def test_a_suspension_ends_by_itself_and_leaves_lethal_alarms_on(rig):
    rig.send(NORMAL)
    await signed(rig, "suspension", 5, role="nurse")
    rig.stream(200, LOW)
    assert (rig.events, rig.bed().suspended_s) == ([], 101)
    rig.stream(101, LOW | {"rhythm": "VF"})
    assert rig.events == [(200, "vf_vt", "raised"), (300, "map_low", "raised")]


async def test_comfort_care_needs_a_doctor_and_anyone_can_rearm(rig):
    await rig.hypotension()
    with pytest.raises(Refused, match="needs a doctor"):
        await signed(rig, "comfort_care", role="nurse")
    await signed(rig, "comfort_care")
    rig.stream(60, {"hr": 0, "art_mean": 20})
    assert (rig.alarms(), await rig.proposals(), rig.bed().comfort_care) == ({}, [], True)
    rig.core.care.rearm(rig.bed().stay, "test")
    assert {"asystole", "map_low"} <= rig.alarms().keys()


async def test_what_was_signed_does_not_hold_while_the_patient_is_in_doubt(rig):
    rig.stream(10, NORMAL, patient=None)
    await signed(rig, "comfort_care")
    rig.wait(700)
    rig.stream(35, LOW, patient=None)
    assert rig.alarms() == {"map_low": "active", "same_patient": "active"}


async def test_a_restart_keeps_a_suspension_and_a_reboot_ends_it(tmp_path):
    async with rigged(tmp_path) as rig:
        rig.send(NORMAL)
        await signed(rig, "suspension", 30)
        await signed(rig, "limit", "map_low", 55)
    async with rigged(tmp_path, rig.clock) as rig:
        assert rig.bed().suspended_s == 1800
    clock = ManualClock(EPOCH + 60)
    clock.boot = "another"
    async with rigged(tmp_path, clock) as rig:
        assert (rig.bed().suspended_s, rig.bed().limits[0].limit) == (None, 55)


@pytest.mark.parametrize("known", [{"age": 4}, {"weight": 16}])
async def test_adult_limits_are_never_applied_silently_to_a_child(rig, known):
    rig.stream(35, LOW | known | {"rr": 30, "hr": 135, "art_sys": 85})
    assert (rig.alarms(), await rig.proposals()) == ({"adult_limits": "active", "map_low": "active"}, [])
    for rule, limit in (("map_low", 45), ("hr_low", 70), ("hr_high", 180)):
        assert "adult_limits" in rig.alarms()
        await signed(rig, "limit", rule, limit)
    assert "adult_limits" not in rig.alarms()
