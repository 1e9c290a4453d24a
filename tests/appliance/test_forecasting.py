"""The core's side of forecasting, with a scripted analysis worker."""

import asyncio

import pytest

from appliance.console.views.risks import forecasts
from appliance.workers.messages import Forecasts
from models.runtime.forecast import Forecast
from tests.appliance.rig import NORMAL, rigged


def answer_with(rig, risks):
    """`risks` is a list whose last item is what the worker says."""

    async def call(method, job):
        name = "hypotension_5min" if method.name == "forecast_theatre" else "deterioration_6h"
        about = {"intervals": {name: (0.05, 0.95)}, "drivers": {name: ["mean pressure falling"]}}
        return Forecasts(
            forecasts=[Forecast(risks={name: risks[-1]}, **about)] * len(job.windows), version="v"
        )

    link = rig.core.analysis
    link.call, link.state = call, "ready"
    link.ready.set()


async def play(rig, seconds, values):
    for _ in range(seconds // 10):
        rig.stream(10, values, every=10)
        rig.wait(0)
        await asyncio.wait_for(rig.core.forecasts_settled(30), 30)


def screen(rig):
    return " ".join("".join(span.text for span in line) for line in forecasts(rig.bed(), 78))


@pytest.mark.parametrize(("after", "flagged"), [(NORMAL, True), (NORMAL | {"hr": 115}, False)])
async def test_a_jump_with_no_change_in_vital_signs_is_flagged_and_opens_no_proposal(rig, after, flagged):
    risks = [0.1]
    answer_with(rig, risks)
    await play(rig, 1800, NORMAL)
    risks.append(0.7)
    await play(rig, 300, after)
    assert rig.bed().risk.possible_artefact == flagged == ("POSSIBLE ARTEFACT" in screen(rig))
    assert len(await rig.proposals()) == (not flagged)
    await play(rig, 300, after)
    (proposal,) = await rig.proposals()
    assert "Behind the 6 h risk: mean pressure falling" in proposal.text
    assert rig.bed().theatre_risk is None


async def test_theatre_shows_its_forecast_beside_the_pressure_and_neither_forecast_on_bypass(tmp_path):
    async with rigged(tmp_path, setting="theatre") as rig:
        answer_with(rig, [0.4])
        await play(rig, 300, NORMAL)
        assert len(await rig.audit("forecast.theatre")) == 10
        for words in (
            "85 85 85",
            "40% (5-95)",
            "Behind the 5 min risk: mean pressure falling",
            "non-cardiac",
        ):
            assert words in screen(rig)
        rig.phase("bypass")
        assert (rig.bed().risk.risks, rig.bed().theatre_risk.risks) == ({}, {})
        assert "85 85 85" in screen(rig) and "not applicable on bypass" in screen(rig)


async def test_a_child_gets_no_forecast(rig):
    answer_with(rig, [0.4])
    await play(rig, 300, NORMAL | {"weight": 12})
    assert (
        (await rig.audit("forecast"))[0].body["abstained"]
        == rig.bed().risk.reason
        == "a child: trained on adults only"
    )
