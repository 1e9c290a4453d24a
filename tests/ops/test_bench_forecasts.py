from tests.end_to_end.site import lines, vigil


def test_ten_beds_are_explained_and_every_window_gets_a_row(tmp_path):
    (result,) = lines(vigil("bench", "forecasts", "--windows", 150, "--state", tmp_path, "--json"))
    assert (result["beds"], result["windows"], result["windows_scored"]) == (10, 150, 148)
    assert result["drivers"] > 0 and result["predict_rss_mb"] > 0
    assert not any(tmp_path.iterdir())
