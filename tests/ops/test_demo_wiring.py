from contextlib import AsyncExitStack

import pytest

from appliance.config.load import load_config
from ops.demo import wiring
from ops.demo.patients import SCENARIOS, make_patients
from tests.appliance.rig import rigged


async def test_without_mosquitto_its_bed_goes_by_hl7(tmp_path, monkeypatch):
    monkeypatch.setattr(wiring, "find_mosquitto", lambda: None)
    async with AsyncExitStack() as stack:
        wired = await wiring.wire(make_patients(4, 2), stack)
    (tmp_path / "demo.toml").write_text(wiring.configuration(wired, None))
    config = load_config(tmp_path / "demo.toml")
    assert config.simulated and len(config.beds) == len(wired.monitors) == 4
    assert [feed.protocol for feed in config.feeds] == ["hl7", "ge-s5"]


@pytest.mark.parametrize("scenario", SCENARIOS)
async def test_each_scenario_but_the_routine_one_alarms_within_half_an_hour(tmp_path, scenario):
    (patient,) = make_patients(1, scenario)
    beds = [{"name": patient.bed, "setting": patient.setting}]
    async with rigged(tmp_path, simulated=True, beds=beds) as rig:
        for t_s in range(0, 1800, 10):
            rig.core.deliver(patient.report(t_s, 1000))
    assert bool(rig.events) == (scenario != 1)
