import json
import math
from html.parser import HTMLParser

import numpy as np
import pytest

from models.runtime.forecast import Forecast
from ops.commands.main import run
from ops.evaluate.burden import Burden, burden, recommend
from ops.evaluate.plots import curves, reliability
from ops.evaluate.points import Collected, Columns, Point, Task
from ops.evaluate.report import render
from ops.evaluate.results import judge

HOUR = 3600
TASK = Task(
    title="a model",
    risks=("risk",),
    plotted=("risk",),
    horizon="3 hours",
    baseline="plain",
    baseline_levels={"Plain 5": 5},
    same_alert_s=HOUR,
    most_alerts_per_bed_day=1,
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.tags.append(name)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, text):
        self.text += text


def hours(risks, onset_h=math.inf):
    """Points before an event, and then during it, when they are not scored."""
    return [
        Point(
            hour * HOUR,
            Forecast(abstained="no data") if risk is None else Forecast(risks={"risk": risk}),
            0,
            [onset_h <= hour + 3],
            [hour < onset_h],
            onset_h * HOUR,
        )
        for hour, risk in enumerate(risks)
    ]


def collect(*cases, source="made up", group=None):
    collected = Collected(TASK, source, HOUR, [])
    for number, points in enumerate(cases):
        collected.add(str(number), {"unit type": group}, points)
    return collected, Columns.join(collected.parts)


def evaluate(capsys, tmp_path, *arguments):
    out = tmp_path / "report.html"
    status = run(["evaluate", *map(str, arguments), f"--out={out}", f"--state={tmp_path}/state", "--json"])
    assert status == 0
    return json.loads(capsys.readouterr().out), Page(out.read_text())


def test_burden_counts_alerts_once_and_catches_only_before_the_event():
    _, points = collect(
        hours([0.7, 0.1, 0.1, 0.6, 0.7, 0.9], onset_h=5),  # A false alert, then two hours' warning.
        hours([0.9, 0.9, 0.1, 0.1, 0.1, 0.1]),  # A false alert of its own, though the last case ended high.
        hours([0.1, 0.1, 0.1, 0.1, 0.9, 0.9], onset_h=4),  # Too late.
        hours([None] * 6, onset_h=4),
    )
    assert burden(points, points.risk[:, 0], 0.6, HOUR, HOUR) == Burden(
        alerts=4,
        alerts_per_bed_day=4,
        true_share=0.5,
        time_in_alert=round(8 / 24, 4),
        events=3,
        events_caught=0.333,
        median_warning_min=120,
    )


def test_the_recommendation_is_the_lowest_threshold_that_keeps_to_the_rule():
    good = Burden(100, 0.5, 0.6, 0.1, 50, 0.5, 60)
    tried = {
        0.1: good._replace(true_share=0.3),
        0.2: good._replace(alerts_per_bed_day=1.2),
        0.3: good._replace(alerts=5),
    }
    assert recommend(tried, 1) is None
    assert recommend(tried | {0.4: good, 0.5: good}, 1) == 0.4


def test_curves_move_ties_together_and_calibration_skips_thin_bins():
    roc, precision = curves(np.array([0.9, 0.5, 0.5, 0.1]), np.array([True, True, False, False]))
    assert roc == [(0, 0), (0, 0.5), (0.5, 1), (1, 1)]
    assert precision == [(0.5, 1), (1, 2 / 3), (1, 0.5)]
    assert reliability(np.array([0.25] * 40 + [0.95]), np.arange(41) < 10) == [(0.25, 0.25)]


def test_intervals_come_from_patients_not_from_hours():
    right, wrong = hours([0.1] * 60 + [0.5] * 3, 63), hours([0.3] * 60 + [0.05] * 3, 63)
    results = judge(*collect(right, right, right, wrong, wrong, group="MICU"))
    low, high = results.risks["risk"].model.auroc_95
    assert results.risks["risk"].model.auroc == 0.6 and low <= 0.2 and high == 1
    assert "never reaches 0.85" in results.statements[0]
    assert results.groups["unit type"]["MICU"] == results.risks["risk"]
    assert "too few" in judge(*collect(right, wrong, group="MICU")).groups["unit type"]["MICU"].why_not


def test_outside_text_stays_text_and_the_report_asks_for_nothing():
    hostile = '<script src="x">&</script>'
    collected, points = collect(hours([0.1, 0.2, 0.7, 0.8, 0.9], 5), source=hostile, group=hostile)
    page = Page(render(collected, points, judge(collected, points)))
    assert page.text.count(hostile) == 2 and page.tags.count("svg") == 3
    assert not {"script", "link", "img"} & set(page.tags) and not {"src", "href"} & page.attributes


def test_a_sites_recording_gives_its_own_outcomes_and_no_death(capsys, tmp_path):
    def mean(case, t):
        return max(55, min(90, 65 + (12 * HOUR - t - 1) / 1200)) if case == "ill" else 90

    rows = [f"{c},{t},{mean(c, t):.3f},80,70" for c in ("ill", "well") for t in range(0, 14 * HOUR, 300)]
    path = tmp_path / "site.csv"
    path.write_text("\n".join(["case,t_s,art_mean,hr,age", *rows]))
    result, page = evaluate(capsys, tmp_path, "deter", path)
    found = result["risks"]["hypotension_6h"]
    assert (found["events"], found["points"]) == (6, 8 + 10) and found["auroc"] > 0.8
    assert result["thresholds"]["0.6"]["events"] == 1
    assert all(
        result["risks"][name]["why_not"].startswith("unknown") for name in ("death_6h", "escalation_6h")
    )
    assert list(result["groups"]["age"]) == ["65 to 79"]
    assert "does not show death" in page.text and "out of fold" not in page.text


@pytest.mark.parametrize(
    ("model", "cases", "risk", "traits"),
    [
        ("deter", 25, "deterioration_24h", {"age", "sex", "unit type"}),
        ("theatre", 4, "hypotension_15min", {"age", "sex"}),
    ],
)
def test_the_shared_sets_are_scored_out_of_fold(
    model, cases, risk, traits, data, monkeypatch, capsys, tmp_path
):
    monkeypatch.setenv("VIGIL_DATA", str(data))
    result, page = evaluate(capsys, tmp_path, model, "--cases", cases)
    assert 0 < result["cases"] <= cases and set(result["groups"]) == traits
    assert result["risks"][risk]["auroc"] > 0.5 and "auroc" in result["risks"][risk]["baseline"]
    assert {"0.6", "0.85"} <= set(result["thresholds"]) and result["baselines"]
    assert "out of fold" in page.text and page.tags.count("svg") == 6


@pytest.mark.parametrize("model", ["deter", "theatre"])
def test_nothing_to_evaluate_is_one_line_and_no_report(model, tmp_path, capsys):
    path = tmp_path / "short.csv"
    path.write_text("t_s,hr\n0,80\n60,81\n")
    assert run(["evaluate", model, str(path), f"--out={tmp_path}/report.html"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "nothing to evaluate" in line and list(tmp_path.iterdir()) == [path]
