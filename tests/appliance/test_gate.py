import asyncio

import pytest
from fhir.resources.R4B.observation import Observation
from pydantic import Field

from appliance.gate.proposal import Action, Offer
from appliance.identity.clinician import LockedKey, Role
from drivers.clinical.errors import InputError, Refused
from tests.appliance.rig import PASSWORD, PIN, decision, key


async def test_an_approved_observation_is_fhir_in_the_outbox(rig):
    proposal = await rig.hypotension()
    signed = await rig.core.gate.sign(decision(proposal), key("nurse"))
    (resource,) = rig.outbox()
    Observation.model_validate(resource)
    assert (resource["status"], resource["subject"]["identifier"]["value"]) == ("final", "P1")
    assert resource["performer"][0]["display"] == "A nurse"
    assert resource["valueString"] in proposal.text and "meta" not in resource
    assert resource["component"][0]["valueQuantity"]["code"] == "mm[Hg]"
    approved, done = await rig.audit("proposal.approved", "action.done")
    assert (approved.seq, done.ref) == (signed.audit_seq, proposal.id)


async def test_simulated_data_is_marked_all_the_way_to_the_outbox(rig):
    proposal = await rig.hypotension(simulated=True)
    await rig.core.gate.sign(decision(proposal), key())
    assert proposal.text.startswith("SIMULATED")
    assert rig.outbox()[0]["meta"]["security"][0]["code"] == "HTEST"


async def test_modify_writes_what_the_clinician_changed(rig):
    changes = {"assessment": 'Bleeding, "brisk"', "note": "Surgeon called"}
    await rig.core.gate.sign(decision(await rig.hypotension(), "modify", changes=changes), key())
    (resource,) = rig.outbox()
    Observation.model_validate(resource)
    assert (resource["valueString"], resource["note"][0]["text"]) == tuple(changes.values())


async def test_reject_needs_a_reason_and_writes_nothing(rig):
    proposal = await rig.hypotension()
    with pytest.raises(InputError, match="reason"):
        await rig.core.gate.sign(decision(proposal, "reject"), key())
    await rig.core.gate.sign(decision(proposal, "reject", reason="Damped line"), key())
    assert (await rig.audit("proposal.rejected"))[0].body["statement"]["reason"] == "Damped line"
    assert rig.outbox() == []


class SetVolume(Action):
    kind = "set_volume"
    roles = (Role.ENGINEER,)
    editable = ("level",)

    level: int = Field(ge=1, le=10)

    def describe(self):
        return [f"Set the volume to {self.level}"]


async def test_the_gate_takes_any_typed_action_and_checks_a_modified_one_again(rig):
    gate, done = rig.core.gate, []
    gate.runner.register(SetVolume, lambda action, _: asyncio.sleep(0, done.append(action) or "Set."))
    offer = Offer(
        subject=None, topic="volume", action=SetVolume(level=3), what="Volume", why="night", lasts_s=60
    )
    proposal = gate.put(offer, "test")
    with pytest.raises(InputError, match="level"):
        await gate.sign(decision(proposal, "modify", changes={"level": 0}), key("engineer"))
    await gate.sign(decision(proposal, "modify", changes={"level": "5"}), key("engineer"))
    assert done == [SetVolume(level=5)]


def test_a_key_opens_only_with_its_password_and_its_own_role():
    locked = LockedKey.create("someone", "Some One", "auditor", PASSWORD, PIN)
    assert locked.unlock("wrong password") is None
    unlocked = locked.unlock(PASSWORD)
    assert unlocked.accepts(PIN) and not unlocked.accepts("0000")
    promoted = LockedKey.model_validate_json(locked.model_dump_json().replace("auditor", "doctor"))
    assert promoted.unlock(PASSWORD) is None


async def test_guessing_a_pin_locks_the_user_out_for_a_while(rig):
    directory = rig.core.directory
    await directory.enrol("Someone", "Some One", "nurse", PASSWORD, PIN, by="test")
    signed_in = await directory.sign_in("someone", PASSWORD)
    for guess in range(5):
        with pytest.raises(Refused, match="PIN is wrong"):
            directory.key_for(signed_in, f"000{guess}")
    with pytest.raises(Refused, match="too many"):
        directory.key_for(signed_in, PIN)
    rig.wait(301)
    assert directory.key_for(signed_in, PIN).clinician.user == "someone"
    rig.wait(901)
    assert signed_in.expired()
