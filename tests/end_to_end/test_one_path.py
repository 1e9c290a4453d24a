"""The live daemon, `vigil replay` and `vigil predict` give real patients the same scores."""

import pyarrow.parquet as pq
import pytest

from models.runtime.forecast import RISKS, THEATRE_RISKS
from tests.appliance.rig import audit
from tests.end_to_end.site import Site, eventually, lines, vigil

STAY, HOURS = 2747029, 8


@pytest.fixture(scope="module")
def eicu(data):
    return data / "icu" / "eicu_demo"


@pytest.fixture(scope="module")
def recording(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("theatre") / "first-half-hour.parquet"
    pq.write_table(pq.read_table(data / "theatre" / "raw_case_1s.parquet").slice(0, 1800), path)
    return path


@pytest.fixture(scope="module")
def site(eicu, recording, tmp_path_factory):
    """A daemon that has monitored both patients, and stopped."""
    site = Site(tmp_path_factory.mktemp("site"), simulated=True)
    with site.serving():
        eventually(site.ready)
        site.simulate(recording, "OR-1", "--patient", "case-17")
        site.simulate(eicu, "ICU-1", "--case", STAY, "--patient", "eicu", "--seconds", HOURS * 3600 + 900)
        site.stays = {bed["bed"]: bed["stay"] for bed in site.status()["beds"]}
    return site


def audited(site, bed, kind):
    records = audit(site.state, kind)
    return {record.body["t_s"]: record.body["risks"] for record in records if record.stay == site.stays[bed]}


def test_live_replayed_and_predicted_scores_agree(site, eicu, tmp_path):
    live = audited(site, "ICU-1", "forecast")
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


def test_live_and_predicted_theatre_scores_agree_on_a_raw_case(site, recording, tmp_path):
    live = audited(site, "OR-1", "forecast.theatre")
    out = tmp_path / "scores.parquet"
    site.run("predict", "theatre", recording, "--every", 1, "--out", out)
    rows = pq.read_table(out).to_pylist()

    assert sum(map(bool, live.values())) > 35
    for row in rows[30:1770:30]:
        expected = list(map(live[row["t_s"] - rows[0]["t_s"]].get, THEATRE_RISKS))
        assert [row[name] for name in THEATRE_RISKS] == pytest.approx(expected, abs=1e-3)
