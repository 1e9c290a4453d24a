import asyncio
import hashlib

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st

from appliance.audit.record import canonical_json
from appliance.gate.proposal import Offer, Subject, compose
from appliance.tools.observation import WriteObservation
from drivers.clinical.errors import InputError, Refused
from tests.appliance.rig import NORMAL, decision, key, model, rigged


async def test_confidence_and_silence_approve_nothing(rig):
    rig.script(model(critique={"confidence": 1.0}))
    await rig.hypotension()
    await rig.thought()
    (proposal,) = await rig.proposals()
    rig.clock.elapsed += 1800
    with pytest.raises(Refused, match="expired"):
        await rig.core.gate.sign(decision(proposal), key())
    rig.wait(0)
    assert (await rig.proposals(), rig.outbox()) == ([], [])
    assert len(await rig.audit("proposal.expired")) == 1


@pytest.mark.parametrize(
    ("choice", "changes", "role", "said"),
    [
        ("approve", {"text_sha256": "0" * 64}, "doctor", "has changed"),
        ("approve", {"revision": 2}, "doctor", "has changed"),
        ("approve", {}, "engineer", "needs a doctor or nurse"),
        ("approve", {"changes": {"note": "slipped in"}}, "doctor", "only modify"),
        ("modify", {"changes": {"values": []}}, "doctor", "cannot be modified"),
        ("modify", {"changes": {"assessment": " "}}, "doctor", "assessment"),
        ("modify", {"changes": {"note": "\x1b[2J"}}, "doctor", "control characters"),
    ],
)
async def test_only_the_text_shown_can_be_signed_by_a_role_that_may(rig, choice, changes, role, said):
    proposal = await rig.hypotension()
    with pytest.raises((Refused, InputError), match=said):
        await rig.core.gate.sign(decision(proposal, choice, **changes), key(role))
    assert (await rig.proposals(), rig.outbox()) == ([proposal], [])


async def test_a_proposal_that_worsened_while_it_was_read_must_be_read_again(rig):
    shown = await rig.hypotension()
    rig.stream(25, NORMAL | {"art_mean": 60, "hr": 170})
    await rig.proposals()
    with pytest.raises(Refused, match="has changed"):
        await rig.core.gate.sign(decision(shown), key())


async def test_a_signature_works_once_even_from_two_consoles_or_after_a_restart(tmp_path):
    async with rigged(tmp_path) as rig:
        request = decision(await rig.hypotension())
        both = [rig.core.gate.sign(request, key(role)) for role in ("doctor", "nurse")]
        results = await asyncio.gather(*both, return_exceptions=True)
        assert [isinstance(result, Refused) for result in results] == [False, True]
    async with rigged(tmp_path, rig.clock) as rig:
        with pytest.raises(Refused, match="no longer open"):
            await rig.core.gate.sign(request, key())
        assert len(await rig.audit("action.done")) == 1


async def test_a_signature_binds_clinician_patient_text_action_and_expiry(rig):
    proposal = await rig.hypotension()
    await rig.core.gate.sign(decision(proposal), key())
    (record,) = await rig.audit("proposal.approved")
    statement, signature = record.body["statement"], bytes.fromhex(record.body["signature"])
    public = Ed25519PublicKey.from_public_bytes(bytes.fromhex(key().clinician.public_key))
    public.verify(signature, canonical_json(statement))
    assert statement["text_sha256"] == hashlib.sha256(record.body["text"].encode()).hexdigest()
    assert (statement["subject"]["patient"], statement["action"]) == ("P1", proposal.action)
    for field in ("clinician", "subject", "text_sha256", "action", "expires", "proposal", "decision"):
        with pytest.raises(InvalidSignature):
            public.verify(signature, canonical_json(statement | {field: "other"}))


@given(st.text(min_size=1))
def test_a_patient_id_cannot_add_to_or_hide_the_text_that_is_signed(patient):
    def lines(name):
        subject = Subject(stay="s", bed="A", patient=name, simulated=False)
        action = WriteObservation(effective="now", assessment="x", values=())
        return compose(
            Offer(subject=subject, topic="t", action=action, what="w", why="y", lasts_s=1), "z"
        ).splitlines()

    assert lines(patient)[1:] == lines("P1")[1:]
    assert lines(patient)[0].isprintable()
