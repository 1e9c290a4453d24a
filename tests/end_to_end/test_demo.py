import json
import os
import subprocess
from pathlib import Path

from appliance.config.paths import StateDir
from tests.appliance.rig import audit
from tests.end_to_end.site import VIGIL, alive, eventually, vigil


def descendants(pid):
    children = [
        int(c) for file in Path(f"/proc/{pid}/task").glob("*/children") for c in file.read_text().split()
    ]
    return children + [further for child in children for further in descendants(child)]


def test_the_first_minute_has_an_alarm_a_rising_risk_and_a_proposal(tmp_path, language_model):
    counts = json.loads(vigil("demo", "--headless", "--seconds", 60, "--state", tmp_path, "--json").stdout)
    for name in ("readings", "alarms", "forecasts", "agent_cycles", "model_tokens", "proposals"):
        assert counts[name] > 0, name
    verdict = json.loads(vigil("audit", "verify", "--state", tmp_path, "--json").stdout)
    assert verdict["records"] == counts["audit_records"]

    state = StateDir(tmp_path)
    stays = audit(state, "stay.opened")
    assert [stay.body["simulated"] for stay in stays] == [True] * 4
    first = next(stay.stay for stay in stays if stay.body["bed"] == "ICU-1")
    assert {record.stay for record in audit(state, "alarm.raised")} == {first}
    risks = [r.body["risks"].get("deterioration_6h") for r in audit(state, "forecast") if r.stay == first]
    assert risks[-1] > risks[-7] + 0.1


def test_it_cleans_up_when_it_is_stopped(tmp_path, language_model):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [VIGIL, "demo"], env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            assert any("real time" in line for line in demo.stderr)
            started = descendants(demo.pid)
        finally:
            demo.terminate()
        assert demo.stdout.read().startswith("SIMULATED")
    assert demo.returncode == 0 and len(started) >= 3
    eventually(lambda: not any(map(alive, started)))
    assert list(tmp_path.iterdir()) == []
