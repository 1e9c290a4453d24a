"""From real recordings, over HL7, to a signature in the console and a verified audit."""

import asyncio
import json

import pyarrow.parquet as pq
import pytest
from fhir.resources.R4B.observation import Observation

from tests.appliance.console.terminal import running
from tests.appliance.rig import PASSWORD, PIN, audit
from tests.end_to_end.site import Site, eventually, lines, vigil

# A held-out eICU stay, and the hours of it that are played: it ends in sustained hypotension.
STAY, HOURS = 2747029, 15


@pytest.fixture(scope="module")
def raw_case(data):
    return data / "theatre" / "raw_case_1s.parquet"


@pytest.fixture(scope="module")
def replayed(raw_case):
    return lines(vigil("replay", raw_case, "--setting", "theatre", "--rules-only", "--json"))


def alarms_of(events):
    return [(e["t_s"], e["rule"], e["state"]) for e in events if e["kind"] in ("alarm", "technical")]


async def sign_in_the_console(site):
    async with running(site.state.socket) as terminal:
        await terminal.sees("SIMULATED", "smollm2-135m", "Mean pressure low", "Proposal 1 of")
        await terminal.press("p")
        await terminal.sees("Why now")
        await terminal.type("y")
        await terminal.type(f"doctor-1\n{PASSWORD}\n")
        await terminal.sees("PIN")
        await terminal.type(f"{PIN}\n")
        await terminal.sees("written to the outbox")


def test_real_patients_end_in_a_signed_resource_and_a_sound_audit(
    tmp_path, data, raw_case, replayed, language_model
):
    site, eicu = Site(tmp_path, model=language_model, simulated=True), data / "icu" / "eicu_demo"
    site.run("user", "add", "doctor-1", "--role", "doctor", stdin=f"{PASSWORD}\n{PIN}\n")
    with site.serving():
        eventually(site.ready)
        site.simulate(raw_case, "OR-1", "--patient", "case-17")
        theatre = site.bed("OR-1")
        site.simulate(eicu, "ICU-1", "--case", STAY, "--patient", "eicu", "--seconds", HOURS * 3600)
        icu = site.bed("ICU-1")
        assert "map_low" in [alarm["rule"] for alarm in icu["alarms"]]
        assert 0 < icu["risk"]["risks"]["deterioration_6h"] < 1

        def with_the_models_view():
            return [p for p in site.bed("ICU-1")["proposals"] if p["has_model_view"] and not p["quiet"]]

        (proposal,) = eventually(with_the_models_view, 300)
        assert "Model smollm2-135m (UNCHECKED" in proposal["text"]
        assert not site.state.outbox.exists()
        asyncio.run(sign_in_the_console(site))
        site.run("audit", "checkpoint", "--out", tmp_path / "held")
    assert site.process.returncode == 0

    (written,) = site.state.outbox.iterdir()
    resource = json.loads(written.read_text())
    Observation.model_validate(resource)
    assert (resource["id"], resource["subject"]["identifier"]["value"]) == (proposal["id"], "eicu")
    assert audit(site.state, "proposal.approved")[0].body["text"] == proposal["text"]
    verdict = json.loads(site.run("audit", "verify", "--checkpoint", tmp_path / "held", "--json").stdout)
    assert (verdict["ok"], verdict["first_bad"]) == (True, None)

    def live(bed, *kinds):
        return [record for record in audit(site.state, *kinds) if record.stay == bed["stay"]]

    def live_alarms(bed, until):
        changes = live(bed, "alarm.raised", "alarm.cleared")
        return [(r.body["t_s"], r.body["rule"], r.kind[6:]) for r in changes if r.body["t_s"] < until]

    assert live_alarms(theatre, 20_340) == alarms_of(replayed)
    assert sum(bool(record.body["risks"]) for record in live(theatre, "forecast")) > 55

    # The theatre forecast: live and batch agree, and it abstains on the open line.
    site.run("predict", "theatre", raw_case, "--every", 30, "--out", tmp_path / "theatre.parquet")
    batch = {
        row["t_s"]: row["hypotension_5min"] for row in pq.read_table(tmp_path / "theatre.parquet").to_pylist()
    }
    minutes = {
        r.body["t_s"]: r.body["risks"].get("hypotension_5min") for r in live(theatre, "forecast.theatre")
    }
    shared = sorted(batch.keys() & minutes.keys())
    assert [minutes[t_s] for t_s in shared] == pytest.approx([batch[t_s] for t_s in shared], abs=1e-3)
    assert sum(batch[t_s] is not None for t_s in shared) > 550 and minutes[240] is None

    # With forecasts too: the same risks, and so the same risk alarms at the same moments.
    (tmp_path / "offline").mkdir()
    no_model = Site(tmp_path / "offline").config
    events = lines(vigil("replay", eicu, "--case", STAY, "--setting", "icu", "--config", no_model, "--json"))
    events = [event for event in events if event["t_s"] < (HOURS - 0.1) * 3600]
    assert live_alarms(icu, (HOURS - 0.1) * 3600) == alarms_of(events)
    assert "deter_high" in [rule for _, rule, _ in alarms_of(events)]
    risks = [event.get("deterioration_6h", -1) for event in events if event["kind"] == "forecast"]
    live_risks = [record.body["risks"].get("deterioration_6h", -1) for record in live(icu, "forecast")]
    assert live_risks[: len(risks)] == pytest.approx(risks, abs=1e-3)


def test_the_raw_case_opens_on_an_artefact_and_ends_on_a_zero_that_must_alarm(replayed):
    raised = [event for event in replayed if event["state"] == "raised"]
    assert {event["kind"] for event in raised if event["t_s"] <= 296} == {"technical"}
    changes = [(at, state) for at, rule, state in alarms_of(replayed) if rule == "map_low" and at <= 357]
    assert changes[-1][1] == "raised"
    final = [event for event in replayed if event["t_s"] >= 20_264 and event["kind"] == "alarm"]
    assert (final[0]["t_s"], final[0]["priority"]) == (20_264, "high")
    assert {event["state"] for event in final} == {"raised"}
