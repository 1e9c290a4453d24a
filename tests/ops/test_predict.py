import csv
import json
import math

import pyarrow.parquet as pq
import pytest

from models.runtime.forecast import RISKS, THEATRE_RISKS, Forecast
from ops.commands.main import run
from ops.predict_table import Row, write_table

HEADER = "case,t_s,art_mean,art_sys,art_dia,hr,spo2"


def vitals(t):
    mean = round(80 + 12 * math.sin(t / 900), 1)
    return f"{mean},{mean + 35},{mean - 18},{round(85 + 10 * math.cos(t / 500))},97"


def recording(path, times, case="a"):
    path.write_text("\n".join([HEADER, *(f"{case},{t},{vitals(t)}" for t in times)]))
    return path


@pytest.fixture
def predict(tmp_path):
    def table(model, file, every, name="out.parquet"):
        out = tmp_path / name
        arguments = ["predict", model, file, "--every", every, "--out", out, "--state", tmp_path / "state"]
        assert run(list(map(str, arguments))) == 0
        if out.suffix == ".parquet":
            return pq.read_table(out).to_pylist()
        with out.open(newline="") as text:
            return list(csv.DictReader(text, delimiter="\t" if out.suffix == ".tsv" else ","))

    return table


@pytest.mark.parametrize(("model", "risks"), [("deter", RISKS), ("theatre", THEATRE_RISKS)])
def test_rows_fall_on_multiples_of_the_inputs_own_time(model, risks, predict, tmp_path):
    rows = predict(model, recording(tmp_path / "in.csv", range(-610, 4210, 10)), 600)
    assert [row["t_s"] for row in rows] == list(range(-600, 4201, 600))
    assert list(rows[0])[: 2 + len(risks)] == ["case", "t_s", *risks]
    assert rows[0]["abstained"] and all(rows[0][name] is None for name in risks)
    assert rows[-1]["abstained"] is None
    assert all(rows[-1][f"{name}_low"] <= rows[-1][name] <= rows[-1][f"{name}_high"] for name in risks)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", "out.parquet"}


def test_deters_steps_end_on_multiples_of_five_minutes(predict, tmp_path):
    rows = predict("deter", recording(tmp_path / "in.csv", range(120, 4000, 60)), 60)
    risks = {row["t_s"]: [row[name] for name in RISKS] for row in rows}
    assert risks[2940] != risks[3000] == risks[3240] != risks[3300]


@pytest.mark.parametrize("model", ["deter", "theatre"])
@pytest.mark.parametrize("cut", [2400, 3003, 4199])
def test_cutting_off_the_future_changes_no_earlier_score(model, cut, predict, tmp_path):
    times = range(3, 6000, 4)
    whole = predict(model, recording(tmp_path / "whole.csv", times), 30)
    part = predict(model, recording(tmp_path / "part.csv", [t for t in times if t <= cut]), 30)
    assert part[-1]["t_s"] > cut - 35 and part[-1]["abstained"] is None
    assert part == [pytest.approx(row, abs=1.5e-4) for row in whole[: len(part)]]


@pytest.mark.parametrize("model", ["deter", "theatre"])
def test_it_abstains_on_bypass_until_the_recording_ends_it(model, predict, tmp_path):
    def line(t):
        phase = {3060: "bypass", 3600: "separation"}.get(t, "")
        return f"a,{t},{'60,62,59,0,' if 3060 <= t < 3600 else vitals(t)},{phase}"

    path = tmp_path / "in.csv"
    path.write_text("\n".join([f"{HEADER},phase", *map(line, range(0, 6001, 10))]))
    reasons = {row["t_s"]: row["abstained"] for row in predict(model, path, 60)}
    assert reasons[3000] is None and reasons[6000] is None
    assert all("bypass" in reasons[t] for t in range(3060, 3600, 60))


@pytest.mark.parametrize("model", ["deter", "theatre"])
def test_each_case_stands_alone_and_a_child_gets_no_forecast(model, predict, tmp_path):
    lines = [f"{age},{t},{vitals(t)},{age}" for age in (9, 60) for t in range(0, 3601, 60)]
    path = tmp_path / "in.csv"
    path.write_text("\n".join([f"{HEADER},age", *lines]))
    reasons = {(row["case"], row["t_s"]): row["abstained"] for row in predict(model, path, 3600)}
    assert "child" in reasons["9", 3600] and reasons["60", 3600] is None


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_text_tables_hold_the_same_scores_and_no_formula(name, predict, tmp_path):
    path = recording(tmp_path / "in.csv", range(0, 3601, 60), case="=1+1")
    text, typed = predict("deter", path, 3600, name), predict("deter", path, 3600)
    assert (text[0]["case"], typed[0]["case"]) == ("'=1+1", "=1+1")
    assert (text[0]["death_6h"], text[1]["t_s"]) == ("", "3600")
    assert float(text[1]["deterioration_6h"]) == typed[1]["deterioration_6h"]


def test_json_counts_the_rows(tmp_path, capsys):
    path = recording(tmp_path / "in.csv", range(0, 7201, 300))
    assert run(["predict", "deter", str(path), "--every=3600", f"--out={tmp_path}/o.csv", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["rows"], result["scored"], sum(result["abstained"].values())) == (3, 2, 1)


@pytest.mark.parametrize(
    ("times", "every", "out", "cause"),
    [
        ([0, 60], 60, "out.xlsx", "must end in"),
        ([0, 60], 60, "absent/out.csv", "no such folder"),
        ([0, 60], 60, "in.csv", "overwrite the recording"),
        ([0, 60], 0, "out.csv", "--every"),
        ([0, 1_700_000_000], 60, "out.csv", "is that time wrong"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(times, every, out, cause, tmp_path, capsys):
    path = recording(tmp_path / "in.csv", times)
    assert run(["predict", "deter", str(path), f"--every={every}", f"--out={tmp_path / out}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_an_interrupted_table_leaves_the_old_one(name, tmp_path):
    def rows():
        yield Row("a", 0, Forecast(abstained="no data"))
        raise KeyboardInterrupt

    out = tmp_path / name
    out.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(out, RISKS, rows())
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]
