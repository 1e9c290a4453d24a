import asyncio

import pytest

from tests.appliance.rig import NORMAL, decision, key, model, rigged

CALM = {"action": "none", "cause": "none"}


async def test_the_rule_agent_answers_first_and_the_model_is_shown_beside_it(rig):
    rig.script(model())
    first = await rig.hypotension()
    assert (first.revision, first.has_model_view) == (1, False)
    assert "hypovolaemia" in first.what and "Mean pressure low: 60 mmHg" in first.why
    await rig.thought()
    (second,) = await rig.proposals()
    assert (second.id, second.revision, second.action) == (first.id, 2, first.action)
    assert "UNCHECKED" in second.text and "Pressure is falling." in second.text


async def test_every_turn_is_audited_verbatim(rig):
    prompts = rig.script(model())
    await rig.hypotension()
    await rig.thought()
    turns = []
    for record in await rig.audit("agent.prompt", "agent.reply"):
        turns += [turn["content"] for turn in record.body.get("turns", [])] or [record.body["text"]]
    assert turns[:-1] == [turn.content for turn in prompts[-1].turns]
    (tool, *_) = await rig.audit("agent.tool")
    assert tool.body["result"] in prompts[1].turns[-1].content


@pytest.mark.parametrize(
    ("script", "revisions", "reason"),
    [
        (model(critique={"confidence": 1.0}), 0, "not calibrated"),
        (model(critique={"confidence": 0.74}), 2, "under 0.75"),
        (model(critique={"flaw": "wrong_cause"}), 2, "did not converge"),
        (model(critique={"novel": True}), 0, "novel"),
        (model(draft={"cause": "other"}), 0, "novel"),
        (model(draft={"cause": "respiratory"}), 0, "disagree"),
        (model(draft=CALM), 0, "disagree"),
    ],
)
async def test_reflexion_is_bounded_and_the_gate_says_why_a_person_is_asked(rig, script, revisions, reason):
    rig.script(script)
    await rig.hypotension()
    await rig.thought()
    (proposal,) = await rig.proposals()
    assert reason in proposal.text and not proposal.quiet
    assert (await rig.audit("agent.finished"))[0].body["revisions"] == revisions
    assert rig.outbox() == []


@pytest.mark.parametrize("answer", [lambda _: "not JSON", lambda _: asyncio.sleep(60)])
async def test_a_failed_or_late_cycle_falls_back_visibly_and_is_tried_again(tmp_path, answer):
    async with rigged(tmp_path, language_model={"enabled": False, "deadline_ms": 200}) as rig:
        rig.script(answer)
        proposal = await rig.hypotension()
        await rig.thought()
        rig.wait(0)
        assert await rig.proposals() == [proposal]
        assert [cause.rule for cause in rig.core.faults.causes()] == ["language_down"]
        assert len(await rig.audit("agent.fallback")) == 1
        rig.script(model())
        rig.forecast(0.3)
        await rig.thought()
        rig.wait(0)
        assert (await rig.proposals())[0].has_model_view and rig.core.faults.causes() == []


async def test_a_routine_cycle_that_proposes_nothing_is_only_recorded(rig):
    rig.script(model(draft=CALM))
    rig.send(NORMAL)
    rig.forecast(0.1)
    await rig.thought()
    assert await rig.proposals() == []
    assert len(await rig.audit("agent.finished")) == 1


async def test_what_only_the_model_proposes_waits_quietly(rig):
    rig.script(model())
    rig.send(NORMAL)
    rig.forecast(0.1)
    await rig.thought()
    assert [proposal.quiet for proposal in await rig.proposals()] == [True]
    assert rig.core.proposals_asked == 0
    assert not (await rig.hypotension()).quiet


async def test_a_patient_of_concern_goes_ahead_of_routine_work(rig):
    rig.script(
        lambda prompt: asyncio.sleep(60) if "Concerns: none" in prompt.turns[1].content else model()(prompt)
    )
    rig.send(NORMAL, bed="B", patient="P2")
    rig.forecast(0.1, "B")
    await asyncio.sleep(0.05)
    await rig.hypotension()
    await rig.thought()
    assert (await rig.proposals())[0].has_model_view
    assert len(await rig.audit("agent.cancelled")) == 1


async def test_risk_opens_a_proposal_that_only_a_lower_forecast_withdraws(rig):
    for risk, expected in [(0.6, 0), (0.61, 1), (0.55, 1), (None, 1), (0.4, 0)]:
        rig.stream(300, NORMAL, every=60)
        rig.forecast(risk)
        assert len(await rig.proposals()) == expected


async def test_a_proposal_is_withdrawn_when_its_cause_has_passed(rig):
    await rig.hypotension()
    rig.stream(70, NORMAL)
    assert await rig.proposals() == []
    assert (await rig.audit("proposal.withdrawn"))[0].body == {"reason": "its cause has passed"}


async def test_a_rejected_topic_returns_only_on_worsening(rig):
    await rig.core.gate.sign(decision(await rig.hypotension(), "reject", reason="being treated"), key())
    rig.stream(70, NORMAL)
    assert await rig.proposals() == []
    rig.stream(600, NORMAL | {"art_mean": 60})
    rig.forecast(0.3)
    assert await rig.proposals() == []
    rig.stream(10, NORMAL | {"art_mean": 50})
    rig.forecast(0.3)
    assert len(await rig.proposals()) == 1


async def test_a_new_episode_long_after_an_answered_one_asks_again(rig):
    await rig.core.gate.sign(decision(await rig.hypotension()), key())
    rig.stream(70, NORMAL)
    assert await rig.proposals() == []
    rig.stream(2000, NORMAL, every=10)
    assert (await rig.hypotension()).revision == 1


async def test_the_agent_works_only_in_its_phases(rig):
    await rig.hypotension()
    rig.core.monitoring.set_phase(rig.bed().stay, "induction", "test")
    assert await rig.proposals() == []
    assert rig.alarms() == {"map_low": "active"}
