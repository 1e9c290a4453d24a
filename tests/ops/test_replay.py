import csv

import pytest

from tests.end_to_end.site import lines, vigil


@pytest.fixture
def recording(tmp_path):
    rows = [
        f"{case},{1000 + t},{55 if case == 'ill' and t >= 3000 else 85},80,97,x"
        for case in ("ill", "well")
        for t in range(0, 3610, 10)
    ]
    path = tmp_path / "cases.csv"
    path.write_text("\n".join(["case,t_s,MAP,Heart Rate,SpO2,comment", *rows]))
    return path


def test_each_case_is_its_own_stay_and_keeps_its_times(recording, tmp_path):
    done = vigil(
        "replay", recording, "--setting", "icu", "--rules-only", "--json", "--state", tmp_path / "state"
    )
    events = [(e["case"], e["t_s"], e["kind"], e["rule"], e["state"]) for e in lines(done)]
    assert events == [("ill", 4030, "alarm", "map_low", "raised")]
    assert "columns not used: comment" in done.stderr
    assert not (tmp_path / "state").exists()


def test_a_full_replay_forecasts_every_five_minutes_and_asks_the_model(recording, language_model):
    events = lines(
        vigil("replay", recording, "--setting", "icu", "--case", "ill", "--model", language_model, "--json")
    )
    forecasts = [event for event in events if event["kind"] == "forecast"]
    assert [event["t_s"] for event in forecasts] == list(range(1200, 4601, 300))
    assert forecasts[0]["abstained"] and forecasts[-1]["deterioration_6h"] > forecasts[-4]["deterioration_6h"]
    proposal = next(event for event in events if event["kind"] == "proposal")
    assert (proposal["t_s"], proposal["has_model_view"]) == (4030, True)
    assert [event["t_s"] for event in events] == sorted(event["t_s"] for event in events)


def test_a_missing_file_is_one_line(tmp_path):
    (line,) = vigil("replay", tmp_path / "absent.csv", "--setting", "icu", status=2).stderr.splitlines()
    assert "absent.csv" in line


def test_empty_rows_at_either_end_are_part_of_the_case(tmp_path):
    rows = [f"{t},80,75" if 1200 <= t <= 6000 else f"{t},," for t in range(0, 36_001, 60)]
    (tmp_path / "case.csv").write_text("\n".join(["t_s,MAP,HR", *rows]))
    events = lines(vigil("replay", tmp_path / "case.csv", "--setting", "icu", "--rules-only", "--json"))
    assert [(event["t_s"], event["rule"]) for event in events] == [(6150, "feed_silent")]
    for model, risk in (("deter", "deterioration_6h"), ("theatre", "hypotension_5min")):
        vigil("predict", model, tmp_path / "case.csv", "--every", 6000, "--out", tmp_path / "out.csv")
        table = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
        assert [int(row["t_s"]) for row in table] == list(range(0, 36_001, 6000))
        assert [bool(table[row][risk]) for row in (0, 1, -1)] == [False, True, False]


def predicted(folder, header, rows, model="deter", every=3600):
    (folder / "case.csv").write_text("\n".join([header, *rows]))
    vigil("predict", model, folder / "case.csv", "--every", every, "--out", folder / "out.csv")
    return list(csv.DictReader((folder / "out.csv").read_text().splitlines()))


def test_a_better_column_that_starts_later_changes_no_earlier_score(tmp_path):
    rows = [f"{t},{80 - t // 600},{90 if t > 2400 else ''}" for t in range(0, 3601, 10)]
    header = "t_s,EV1000/ART_MBP,Solar8000/ART_MBP"
    whole, cut = (predicted(tmp_path, header, part, "theatre", 600) for part in (rows, rows[:181]))
    assert whole[:4] == cut and cut[-1]["hypotension_5min"]


def test_an_early_row_off_the_grid_does_not_leave_scores_an_observation_behind(tmp_path):
    rows = [f"{hour * 3600},{85 if hour < 5 else 52},80,60" for hour in range(6)]
    aligned, early = (predicted(tmp_path, "t_s,MAP,HR,age", part) for part in (rows, ["-60,,,60", *rows]))
    assert aligned[-1]["deterioration_6h"] == early[-1]["deterioration_6h"] != ""


@pytest.mark.parametrize(("column", "value"), [("phase", "bypass"), ("cpb_flow", 4.5)])
def test_there_is_no_forecast_on_bypass(tmp_path, column, value):
    rows = [f"{t},80,75,{value if t >= 3600 else ''}" for t in range(0, 7201, 300)]
    table = predicted(tmp_path, f"t_s,MAP,HR,{column}", rows, every=300)
    assert [row["abstained"] for row in table[11:]] == ["", *["not applicable on bypass"] * 13]
