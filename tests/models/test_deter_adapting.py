import json

import pytest

from models.runtime.deter import Deter
from ops.commands import model
from ops.commands.main import run
from tests.models.patients import window, write_site


@pytest.fixture
def no_extra(monkeypatch, tmp_path):
    monkeypatch.setattr(model, "find_spec", lambda _: None)
    monkeypatch.chdir(tmp_path)


def test_recalibrating_needs_no_extra_and_writes_weights_that_fit_the_site(no_extra, tmp_path, capsys):
    site = write_site(tmp_path / "site.csv")
    assert run(["model", "train", "--recalibrate", str(site), "--json"]) == 0
    out = tmp_path / json.loads(capsys.readouterr().out)["path"]
    record = json.loads((out / "deter.json").read_text())
    before, after = (record["held_out"][when]["hypotension_6h"] for when in ("before", "ensemble"))
    assert after["calibration_error"] < before["calibration_error"] - 0.1
    ours, theirs = (each.predict([window()])[0].risks for each in (Deter(), Deter(out)))
    assert ours["hypotension_6h"] != theirs["hypotension_6h"]
    assert ours["death_24h"] == theirs["death_24h"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 1, "needs the `train` extra"),
        (["--fine-tune", "few.csv"], 1, "needs the `train` extra"),
        (["--recalibrate", "few.csv"], 1, "too few events"),
        (["--recalibrate", "absent.csv"], 2, "absent.csv"),
        (["--recalibrate", "few.csv", "--out", "few.csv/weights"], 2, "not a folder"),
        (["--recalibrate", "few.csv", "--fine-tune", "few.csv"], 2, "not both"),
        (["theatre", "--recalibrate", "few.csv"], 2, "only deter"),
    ],
)
def test_what_cannot_be_done_is_one_line_and_writes_nothing(
    no_extra, tmp_path, capsys, arguments, status, cause
):
    few = write_site(tmp_path / "few.csv", cases=4)
    assert run(["model", "train", *arguments]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == [few]
