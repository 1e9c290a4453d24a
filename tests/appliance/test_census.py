"""Stays that move, and the hospital's notices."""

from datetime import date

import pytest

from drivers.clinical.errors import Refused
from drivers.clinical.reading import make_reading
from drivers.clinical.record import Allergy, Item, Medication, Notice, PatientRecord, Result
from tests.appliance.rig import EPOCH, NORMAL, decision, key, rigged
from tests.safety.test_4_recorded_before_done import stalled


def notice(kind, patient="P1", bed=None, other=None, **record):
    record = PatientRecord(patient=patient, **record)
    return Notice(
        kind=kind, source="his", record=record, beds=(bed,) if bed else (), other_patient=other, sent=EPOCH
    )


def potassium(name, value, status="final", age_s=600, bound=None):
    reading = make_reading("potassium", value, source="his", device_time=EPOCH - age_s, arrival_time=0)
    return notice("update", results=(Result(id=name, status=status, reading=reading, bound=bound),))


def patients(rig):
    return [rig.bed(name).patient for name in "AB"]


async def test_admit_transfer_and_discharge_keep_one_stay_with_its_history(rig):
    await rig.core.notify(
        notice("admit", bed="a", name="Test Patient", allergies=(Allergy(id="1", text="latex"),))
    )
    stay = rig.bed().stay
    proposal = await rig.hypotension()
    await rig.core.notify(notice("transfer", bed="B"))
    moved = rig.bed("B")
    assert (patients(rig), moved.stay, moved.record.allergies) == ([None, "P1"], stay, ["latex"])
    assert rig.alarms("B") == {"map_low": "active"}
    assert rig.core.monitoring.occupants["B"].stay.history.series("map", 30, 1) == [60]
    with pytest.raises(Refused):
        await rig.core.gate.sign(decision(proposal), key())
    rig.stream(100, NORMAL, bed="B", source="other")
    assert rig.alarms("B") == {"map_low": "latched"}
    await rig.core.notify(notice("discharge"))
    assert patients(rig) == [None, None]


async def test_a_swap_exchanges_two_stays_and_a_resent_one_is_not_undone(rig):
    rig.send({"lactate": 1})
    rig.send({"lactate": 2}, bed="B", patient="P2")
    for _ in range(2):
        await rig.core.notify(notice("swap", bed="B", other="P2"))
        assert [(rig.bed(n).patient, rig.bed(n).signals["lactate"].value) for n in "AB"] == [
            ("P2", 2),
            ("P1", 1),
        ]


async def test_after_a_merge_the_monitor_may_go_on_using_the_old_id(rig):
    rig.send(NORMAL)
    stay = rig.bed().stay
    await rig.core.notify(notice("merge", patient="P9", other="P1"))
    rig.send(NORMAL)
    assert (rig.bed().stay, rig.bed().patient, rig.alarms()) == (stay, "P9", {})


async def test_notices_about_other_patients_and_other_wards_leave_no_trace(rig):
    rig.send(NORMAL)
    records = len(await rig.audit("stay.opened", "hospital.update", "hospital.admit"))
    for other in (
        notice("admit", "P5", "Ward 9"),
        notice("update", "P5", name="x"),
        notice("discharge", "P5", "A"),
    ):
        await rig.core.notify(other)
    assert patients(rig) == ["P1", None]
    assert len(await rig.audit("stay.opened", "hospital.update", "hospital.admit")) == records
    await rig.core.notify(notice("transfer", bed="Ward 9"))
    assert patients(rig) == [None, None]


async def test_a_monitor_that_contradicts_an_admission_is_asked_about_and_still_alarms(rig):
    rig.send({"lactate": 9, "hr": 70})
    await rig.core.notify(notice("admit", "P2", "A"))
    rig.stream(700, {"art_mean": 50, "temp": 40}, every=10)
    assert (rig.bed().patient, rig.bed().rival_patients, list(rig.bed().signals)) == (
        "P2",
        ["P1"],
        ["art_mean"],
    )
    assert rig.alarms() == {"map_low": "active", "identity_conflict": "active"}
    rig.send({"hr": 70}, patient="P2")
    assert (rig.bed().rival_patients, list(rig.bed().signals)) == ([], ["hr"])


async def test_a_rivals_values_never_displace_the_patients_or_outlast_the_dispute(rig):
    for _ in range(35):
        rig.send({"art_mean": 45})
        rig.stream(1, {"art_mean": 90, "nibp_mean": 90, "lactate": 9.5}, patient="P2", device="other")
    assert (rig.bed().signals["art_mean"].value, rig.of("map_low")) == (45, [(30, "raised")])
    rig.core.census.identify(rig.bed().stay, "P1", "test")
    assert list(rig.bed().signals) == ["art_mean"]


async def test_a_result_alarms_and_its_correction_or_withdrawal_takes_its_place(rig):
    rig.send(NORMAL)
    await rig.core.notify(potassium("early", 4.0, age_s=7200))
    await rig.core.notify(potassium("late", 7.1))
    assert (rig.alarms(), rig.bed().signals["potassium"].age_s) == ({"potassium_high": "active"}, 600)
    await rig.core.notify(potassium("late", 4.7, "corrected"))
    await rig.core.notify(potassium("late", 7.1))
    assert (rig.alarms(), rig.bed().signals["potassium"].value) == ({}, 4.7)
    await rig.core.notify(potassium("late", None, "withdrawn"))
    assert rig.bed().signals["potassium"].value == 4.0
    assert rig.core.monitoring.occupants["A"].stay.history.window(0).latest["potassium"].value == 4.0


async def test_a_withdrawn_result_ends_its_alarm_and_an_old_or_pending_one_raises_none(rig):
    rig.send(NORMAL)
    await rig.core.notify(potassium("a", None, bound=(">", 10)))
    assert (rig.alarms(), rig.bed().signals["potassium"].label) == (
        {"potassium_high": "active"},
        "potassium, over",
    )
    await rig.core.notify(potassium("b", None, "pending", age_s=0))
    assert rig.alarms() == {"potassium_high": "active"}
    await rig.core.notify(potassium("a", None, "withdrawn"))
    await rig.core.notify(potassium("c", 7.5, age_s=5 * 86_400))
    await rig.core.notify(potassium("d", 7.5, age_s=-100 * 365 * 86_400))
    assert (rig.alarms(), rig.bed().signals["potassium"].value) == ({}, None)


async def test_orders_and_drugs_are_kept_updated_and_survive_a_restart(tmp_path):
    async with rigged(tmp_path) as rig:
        heparin = Medication(id="m", text="heparin", dose=5000, unit="units", route="IV")
        orders = (Item(id="1", text="ECG"), Item(id="2", text="Echo"))
        await rig.core.notify(
            notice("admit", bed="A", orders=orders, prescriptions=(heparin,), birth_date=date(2020, 1, 1))
        )
        await rig.core.notify(notice("update", orders=(Item(id="1", status="withdrawn"),)))
    async with rigged(tmp_path, rig.clock) as rig:
        assert (rig.bed().record.orders, rig.bed().record.prescriptions) == (
            ["Echo"],
            ["heparin, DOSE 5,000 units, IV"],
        )
        assert rig.alarms() == {"adult_limits": "active"}


async def test_with_storage_stalled_a_notice_alarms_but_is_asked_for_again(rig):
    rig.send(NORMAL)
    await rig.core.journal.committed()
    with stalled(rig.state.audit_db), pytest.raises(Refused, match="send it again"):
        await rig.core.notify(potassium("a", 7.1))
    assert rig.alarms() == {"potassium_high": "active"}


async def test_a_stay_follows_its_patient_to_the_next_monitor(tmp_path):
    beds = [{"name": "A", "setting": "theatre"}, {"name": "B", "setting": "icu", "aliases": ["ICU^^2"]}]
    async with rigged(tmp_path, beds=beds) as rig:
        rig.stream(60, NORMAL | {"lactate": 3})
        stay, unplugged = rig.bed().stay, dict.fromkeys(NORMAL)
        rig.stream(20, unplugged)
        rig.send(NORMAL, bed="2", bed_names=("ICU^^2",), source="icu")
        rig.send(unplugged)
        moved = rig.bed("B")
        assert (patients(rig), moved.stay, moved.phase, moved.signals["lactate"].value) == (
            [None, "P1"],
            stay,
            "icu",
            3,
        )


async def test_one_id_on_two_live_monitors_stops_advice_in_both_until_one_is_put_right(rig):
    await rig.hypotension()
    rig.send(NORMAL, bed="B", source="other")
    assert all("identity_conflict" in rig.alarms(name) for name in "AB") and await rig.proposals() == []
    rig.send(NORMAL, bed="B", source="other", patient="P2")
    assert (rig.alarms("A"), rig.alarms("B"), len(await rig.proposals())) == ({"map_low": "active"}, {}, 1)


async def test_moving_by_hand_never_ends_another_patients_stay(rig):
    rig.send(NORMAL)
    rig.send(NORMAL, bed="B", patient="P2")
    with pytest.raises(Refused, match="another patient"):
        rig.core.census.move_by_hand(rig.bed().stay, "B", "test")
    rig.core.census.discharge(rig.bed("B").stay, "test")
    rig.core.census.move_by_hand(rig.bed().stay, "b", "test")
    assert patients(rig) == [None, "P1"]


@pytest.mark.parametrize("same", [True, False])
async def test_a_feed_with_no_id_that_resumes_after_ten_minutes_asks_while_alarms_go_on(rig, same):
    rig.stream(10, NORMAL | {"lactate": 3}, patient=None)
    rig.wait(590)
    rig.stream(10, NORMAL, patient=None)
    assert not rig.bed().ask_same_patient
    rig.wait(600)
    rig.stream(35, NORMAL | {"art_mean": 55}, patient=None)
    assert rig.bed().ask_same_patient and await rig.proposals() == []
    assert rig.alarms() == {"map_low": "active", "same_patient": "active"}
    rig.core.census.same_patient(rig.bed().stay, "test", same=same)
    rig.stream(35, NORMAL | {"art_mean": 55}, patient=None)
    assert (rig.alarms(), len(await rig.proposals())) == ({"map_low": "active"}, 1)
    assert ("lactate" in rig.bed().signals) == same


async def test_messages_in_flight_do_not_undo_a_swap_and_later_ones_are_asked_about(rig):
    for bed, patient in (("A", "P1"), ("B", "P2")):
        await rig.core.notify(notice("admit", patient, bed))
        rig.send(NORMAL, bed=bed, patient=patient)
    await rig.core.notify(notice("swap", bed="B", other="P2"))
    stays = [rig.bed(name).stay for name in "AB"]
    for second in range(70):
        rig.send(NORMAL | {"hr": 61})
        rig.stream(1, NORMAL | {"hr": 62}, bed="B", patient="P2")
        if second == 30:
            assert [(rig.bed(n).signals["hr"].value, rig.alarms(n)) for n in "AB"] == [(62, {}), (61, {})]
    assert [rig.bed(name).stay for name in "AB"] == stays
    assert [rig.bed(name).rival_patients for name in "AB"] == [["P1"], ["P2"]]


async def test_a_patient_who_is_never_reconnected_after_a_transfer_is_noticed(rig):
    rig.stream(10, NORMAL)
    await rig.core.notify(notice("transfer", bed="B"))
    rig.wait(60)
    assert [alarm.text for alarm in rig.bed("B").alarms] == ["Feed silent: no monitor since the move"]
    rig.send(NORMAL, bed="B", source="other")
    assert rig.alarms("B") == {}


async def test_a_transfer_onto_a_live_anonymous_monitor_keeps_its_alarm(rig):
    rig.send({"lactate": 1})
    rig.send({"hr": 0}, bed="B", patient=None, source="serial")
    await rig.core.notify(notice("transfer", bed="B"))
    assert (rig.bed("B").patient, rig.alarms("B")) == ("P1", {"asystole": "active"})


async def test_a_quick_move_with_no_notice_ends_as_one_stay(rig):
    rig.stream(10, NORMAL | {"lactate": 3})
    stay = rig.bed().stay
    rig.stream(30, NORMAL, bed="B", source="other")
    assert (patients(rig), rig.bed("B").stay, rig.alarms("B")) == ([None, "P1"], stay, {})


async def test_merging_two_stays_joins_their_charts_in_the_one_with_a_monitor(rig):
    rig.send(NORMAL)
    await rig.core.notify(notice("admit", "P9", "B", allergies=(Allergy(id="1", text="latex"),)))
    await rig.core.notify(notice("merge", patient="P9", other="P1"))
    rig.send(NORMAL)
    assert (patients(rig), rig.bed().record.allergies, rig.alarms()) == (["P9", None], ["latex"], {})
