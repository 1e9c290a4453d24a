"""The live daemon, `vigil replay` and `vigil predict` give a real patient the same scores."""

import pyarrow.parquet as pq
import pytest

from models.runtime.forecast import RISKS
from tests.appliance.rig import audit
from tests.end_to_end.site import Site, eventually, lines, vigil

STAY, HOURS = 2747029, 8


def test_live_replayed_and_predicted_scores_agree(tmp_path, data):
    site, eicu = Site(tmp_path, simulated=True), data / "icu" / "eicu_demo"
    with site.serving():
        eventually(site.ready)
        site.simulate(eicu, "ICU-1", "--case", STAY, "--patient", "eicu", "--seconds", HOURS * 3600 + 900)
    live = {record.body["t_s"]: record.body["risks"] for record in audit(site.state, "forecast")}

    events = lines(
        site.run("replay", eicu, "--case", STAY, "--setting=icu", "--config", site.config, "--json")
    )
    replayed = {event["t_s"]: event for event in events if event["kind"] == "forecast"}

    out = tmp_path / "scores.parquet"
    vigil("predict", "deter", eicu, "--case", STAY, "--every", 300, "--out", out, "--state", site.state.root)
    rows = [row for row in pq.read_table(out).to_pylist() if row["t_s"] > 0]

    assert [row["t_s"] for row in rows] == list(replayed)
    assert sum(row["abstained"] is None for row in rows[: HOURS * 12]) > 60
    for row in rows:
        predicted = [row[name] for name in RISKS]
        assert predicted == pytest.approx(list(map(replayed[row["t_s"]].get, RISKS)), abs=1.5e-4)
        assert row["abstained"] == replayed[row["t_s"]]["abstained"]
        if row["t_s"] <= HOURS * 3600:
            assert predicted == pytest.approx(list(map(live[row["t_s"]].get, RISKS)), abs=1e-3)
