import json

from tests.end_to_end.site import vigil


def test_the_comparison_counts_episodes_that_can_be_worked_out_by_hand(tmp_path):
    """Two dips a minute apart are one alarm; a third is another; an open line is an artefact."""
    stretches = [(300, 85), (60, 60), (60, 67), (60, 60), (600, 85), (60, 60), (600, 85), (60, 0), (300, 85)]
    pressures = [pressure for seconds, pressure in stretches for _ in range(seconds // 2)]
    rows = [f"{2 * n},{pressure},70,70,98" for n, pressure in enumerate(pressures)]
    (tmp_path / "case.csv").write_text("\n".join(["t_s,art_mean,hr,pulse,spo2", *rows]))
    result = json.loads(vigil("evaluate", "alarms", tmp_path / "case.csv", "--json").stdout)["case.csv"]
    found = result["rules"]["map_low"]
    assert [found[name] for name in ("plain", "ours", "covered", "artefact", "missed")] == [4, 2, 3, 1, 0]
    assert result["slowest_clear_s"] == 40
    assert result["pressure_normal_in_alarm"] == round(140 / 260, 3)


def test_it_runs_on_the_open_sets_and_misses_no_plain_episode(data, monkeypatch):
    monkeypatch.setenv("VIGIL_DATA", str(data))
    results = json.loads(vigil("evaluate", "alarms", "--cases", 8, "--json").stdout)
    compared = [found for result in results.values() for found in result["rules"].values()]
    assert sum(found["covered"] for found in compared) > 20
    assert sum(found["missed"] for found in compared) == 0
    assert results["eicu_demo"]["alarms_per_bed_day"] > 0
