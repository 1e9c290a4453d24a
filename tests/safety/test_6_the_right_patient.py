import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.twin.identity import Identity, Verdict
from drivers.clinical.errors import Refused
from tests.appliance.rig import NORMAL, decision, key, model, until


@pytest.mark.parametrize("discharged", [False, True])
async def test_the_next_patient_inherits_nothing(rig, discharged):
    prompts = rig.script(model())
    rig.send({"lactate": 9})
    await rig.hypotension()
    await rig.thought()
    rig.forecast(0.9)
    (proposal,), old = await rig.proposals(), rig.bed().stay
    if discharged:
        rig.core.census.discharge(old, "test")
        assert rig.bed().stay is None
    rig.send({"hr": 70}, patient="P2")
    bed = rig.bed()
    assert (bed.patient, list(bed.signals), bed.alarms, bed.proposals, bed.risk.risks) == (
        "P2",
        ["hr"],
        [],
        [],
        {},
    )
    assert rig.core.monitoring.occupants["A"].stay.history.series("map", 0, 1) == [None]
    with pytest.raises(Refused, match="no longer open"):
        await rig.core.gate.sign(decision(proposal), key())
    with pytest.raises(Refused, match="stay has ended"):
        rig.core.monitoring.set_phase(old, "bypass", "test")
    await rig.thought()
    assert (type(prompts[-1]).__name__, prompts[-1].stay) == ("ForgetJob", old)


async def test_a_models_late_answer_never_reaches_the_next_patient(rig):
    release = asyncio.Event()

    async def slow(prompt):
        await release.wait()
        return model()(prompt)

    prompts = rig.script(slow)
    await rig.hypotension()
    await until(lambda: prompts)
    rig.send(NORMAL, patient="P2")
    release.set()
    await rig.thought()
    assert await rig.proposals() == []
    assert await rig.audit("proposal.revised") == []


async def test_feeds_that_disagree_stop_advice_and_ask_while_alarms_go_on(rig):
    proposal, stay = await rig.hypotension(), rig.bed().stay
    rig.send({"spo2": 99}, patient="P2", source="other")
    with pytest.raises(Refused):
        await rig.core.gate.sign(decision(proposal), key())
    rig.stream(25, NORMAL | {"art_mean": 60, "hr": 30})
    assert (rig.bed().rival_patients, await rig.proposals()) == (["P2"], [])
    assert {"identity_conflict", "map_low", "hr_low"} <= rig.alarms().keys()
    rig.core.census.identify(stay, "P1", "test")
    rig.send({"spo2": 99}, patient="P2", source="other")
    assert (rig.bed().stay, rig.bed().rival_patients, len(await rig.proposals())) == (stay, [], 1)


async def test_choosing_the_other_id_starts_a_clean_stay_that_the_wrong_feed_cannot_end(rig):
    rig.send({"lactate": 9})
    rig.send(NORMAL, patient="P2", source="other")
    rig.core.census.identify(rig.bed().stay, "P2", "test")
    stay = rig.bed().stay
    rig.send({"hr": 70})
    assert (rig.bed().stay, rig.bed().patient, list(rig.bed().signals)) == (stay, "P2", ["hr"])


async def test_ids_that_alternate_cannot_keep_an_alarm_from_firing(rig):
    for second in range(1500):
        rig.stream(1, {"art_mean": 50}, patient=f"P{second % 2}")
    assert rig.alarms() == {"map_low": "active", "identity_conflict": "active"}
    assert len(await rig.audit("stay.opened")) == 2


async def test_an_id_names_a_live_anonymous_stay_but_not_one_long_silent(rig):
    for bed, silence, inherited in (("A", 5, True), ("B", 700, False)):
        rig.send({"lactate": 9}, bed=bed, patient=None)
        rig.wait(silence)
        rig.send({"hr": 70}, bed=bed, patient=f"P-{bed}")
        assert (rig.bed(bed).patient, "lactate" in rig.bed(bed).signals) == (f"P-{bed}", inherited)


async def test_a_message_for_an_unknown_bed_lands_nowhere(rig):
    for bed in ("C", None):
        with pytest.raises(Refused, match="no bed"):
            rig.send(NORMAL, bed=bed)
    assert rig.core.monitoring.occupants == {}


@given(st.lists(st.tuples(st.sampled_from("PQR"), st.sampled_from("xy"), st.sampled_from([1, 100, 700]))))
def test_a_message_with_another_id_always_ends_the_stay_or_disputes_it(messages):
    identity, now = Identity("P", previous="Q", claims={"x": ("P", 0)}), 0
    for patient, sender, gap in messages:
        now += gap
        if identity.hear(patient, sender, now, gap) is Verdict.ANOTHER_PATIENT:
            assert patient != "P"
            break
        assert identity.patient == "P"
        assert patient == "P" or patient in identity.rivals(now)
