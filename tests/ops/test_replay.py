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
    assert [event["t_s"] for event in forecasts] == list(range(1300, 4601, 300))
    assert forecasts[0]["abstained"] and forecasts[-1]["deterioration_6h"] > forecasts[-4]["deterioration_6h"]
    proposal = next(event for event in events if event["kind"] == "proposal")
    assert (proposal["t_s"], proposal["has_model_view"]) == (4030, True)
    assert [event["t_s"] for event in events] == sorted(event["t_s"] for event in events)


def test_a_missing_file_is_one_line(tmp_path):
    (line,) = vigil("replay", tmp_path / "absent.csv", "--setting", "icu", status=2).stderr.splitlines()
    assert "absent.csv" in line
