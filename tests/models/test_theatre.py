import hashlib
import json
import shutil

import numpy as np
import pytest

from drivers.clinical.errors import Refused
from drivers.recordings.table import read_recording
from models.features.theatre_tensors import encode, stack
from models.runtime.forecast import THEATRE_RISKS
from models.runtime.locate import SHIPPED
from models.runtime.theatre import Theatre
from models.training.figures import areas
from models.training.theatre_examples import course_of, feed_of, once_a_minute, windows_of
from models.training.theatre_figures import measure

SOON, LATER = THEATRE_RISKS
NOW = 1800


@pytest.fixture(scope="module")
def theatre():
    return Theatre()


@pytest.fixture(scope="module")
def raw(data):
    (case,) = read_recording(data / "theatre" / "raw_case_1s.parquet").cases
    return feed_of(case)


@pytest.fixture(scope="module")
def cleaned(data):
    return {case.name: case for case in read_recording(data / "theatre" / "numerics_10s.parquet").cases}


@pytest.fixture
def copied(tmp_path):
    for name in ("theatre.onnx", "theatre.json"):
        shutil.copy(SHIPPED / name, tmp_path)
    return tmp_path


def line(pressures, every_s=10, start=0, end=NOW):
    """A line whose mean passes through {second: mmHg}, with a little ripple."""
    feed = []
    for t in range(start, end + 1, every_s):
        mean = float(np.interp(t, list(pressures), list(pressures.values())) + np.sin((t - NOW) / 37))
        feed += [("art_mean", mean, t), ("art_sys", mean + 36, t), ("art_dia", mean - 18, t), ("hr", 72, t)]
    return feed


def forecast(theatre, feed, now=NOW):
    return theatre.predict(windows_of(feed, [now]))[0]


def risks(forecasts):
    return np.array([[one.risks.get(name, np.nan) for name in THEATRE_RISKS] for one in forecasts])


def test_risk_rises_as_the_pressure_nears_65_and_is_high_below_it(theatre):
    soon = [forecast(theatre, line({1200: 90, NOW: last})).risks[SOON] for last in (90, 75, 67, 58)]
    assert soon == sorted(soon)
    assert soon[0] < 0.02 and soon[-1] > 0.8


@pytest.mark.parametrize("every_s", [1, 10, 60])
@pytest.mark.parametrize("mean", [25, 40, 55])
def test_a_pressure_that_is_already_low_gets_a_high_risk(theatre, mean, every_s):
    assert forecast(theatre, line({1200: 80, 1680: mean}, every_s)).risks[SOON] > 0.8


@pytest.mark.parametrize(
    ("feed", "reason"),
    [
        ([], "no current arterial pressure"),
        ([("nibp_mean", 70, t) for t in range(0, NOW + 1, 10)], "no current arterial pressure"),
        (line({0: 80}, end=NOW - 90), "no current arterial pressure"),
        (line({0: 80}, start=NOW - 110), "too little data"),
        ([*line({0: 80}), ("art_mean", 0, NOW)], "open line"),
        ([*line({0: 80}), ("art_mean", 150, NOW)], "flush"),
        ([*line({0: 80}), ("art_sys", 82, NOW), ("art_dia", 79, NOW)], "no believable pulse"),
    ],
)
def test_it_abstains_without_a_believable_pressure(theatre, feed, reason):
    answer = forecast(theatre, feed)
    assert reason in answer.abstained and not answer.risks


def test_a_flush_leaves_no_mark_once_the_line_has_settled(theatre):
    clean = line({0: 72})
    flush = {1700: 190, 1710: 30}
    flushed = [(name, flush.get(t, value) if name == "art_mean" else value, t) for name, value, t in clean]
    assert forecast(theatre, flushed).risks == pytest.approx(forecast(theatre, clean).risks, abs=0.03)


def test_a_named_driver_is_true_and_removing_it_lowers_the_risk(theatre):
    falling = forecast(theatre, line({1680: 88, NOW: 68}))
    assert set(falling.drivers[SOON]) >= {"mean pressure 68 mmHg", "mean pressure down 20 mmHg in 2 min"}
    assert forecast(theatre, line({1680: 100, NOW: 80})).risks[SOON] < 0.9 * falling.risks[SOON]
    assert forecast(theatre, line({1670: 88, 1680: 68})).risks[SOON] < 0.9 * falling.risks[SOON]

    again = forecast(theatre, line({600: 72, 660: 58, 1200: 58, 1260: 72}))
    assert "mean pressure under 65 for about 10 min in the last 3 h" in again.drivers[LATER]
    assert forecast(theatre, line({0: 72})).risks[LATER] < 0.9 * again.risks[LATER]


def test_a_steady_patient_has_no_drivers_and_explaining_changes_no_risk(theatre):
    windows = windows_of(line({0: 90}), [NOW]) + windows_of(line({1500: 90, NOW: 68}), [NOW])
    explained, plain = theatre.predict(windows), theatre.predict(windows, explain=False)
    assert explained[0].drivers == {SOON: [], LATER: []}
    assert [one.model_copy(update={"drivers": {}}) for one in explained] == plain


def test_the_raw_case_gets_ordered_risks_inside_intervals_and_none_from_artefacts(theatre, raw):
    times = range(0, 20_340, 10)
    answers = dict(zip(times, theatre.predict_held_out(windows_of(raw, times), "17"), strict=True))
    assert all(answers[t].abstained for t in (100, 290, 1420, 8620, 12_530, 16_120, 20_300))
    given = [one for one in answers.values() if one.abstained is None]
    assert len(given) > 0.9 * len(times)
    for one in given:
        assert one.risks[SOON] <= one.risks[LATER]
        assert all(low <= one.risks[name] <= high for name, (low, high) in one.intervals.items())


def test_cutting_off_the_future_changes_no_earlier_score(theatre, raw):
    times = range(0, 9000, 45)
    whole = risks(theatre.predict(windows_of(raw, times), explain=False))
    cut = risks(
        theatre.predict(windows_of([r for r in raw if r[2] <= times[99]], times[:100]), explain=False)
    )
    assert np.isfinite(cut).mean() > 0.8
    assert cut == pytest.approx(whole[:100], abs=2e-4, nan_ok=True)


def test_feed_rates_agree(theatre, raw):
    times = range(600, 19_800, 60)
    ten_s = [(name, value, -(-at // 10) * 10) for name, value, at in raw]
    full, each_slot, each_minute = (
        risks(theatre.predict_held_out(windows_of(feed, times), "17"))
        for feed in (raw, ten_s, once_a_minute(raw))
    )
    assert np.array_equal(full, each_slot, equal_nan=True)
    assert np.isfinite(each_minute).mean() > 0.95
    assert np.nanmean(np.abs(full - each_minute)) < 0.06


def test_the_raw_case_scores_like_its_cleaned_copy(theatre, raw, cleaned):
    """The copy has no MAC, and its clock is about 15 s behind."""
    aligned = [(name, value, at - 15) for name, value, at in raw if name != "mac"]
    as_sent, as_cleaned = (
        risks(theatre.predict_held_out(windows_of(feed, range(600, 19_800, 30)), "17"))
        for feed in (aligned, feed_of(cleaned["17"]))
    )
    assert np.isfinite(as_sent - as_cleaned).mean() > 0.8
    assert np.nanmean(np.abs(as_sent - as_cleaned)) < 0.05


def test_it_beats_pressure_alone_on_held_out_cases_with_full_and_poor_feeds(theatre, cleaned):
    rows = {"full": [], "poor": []}
    for name in list(cleaned)[::17]:
        feed = feed_of(cleaned[name])
        course = course_of(feed)
        times = [t for t, mean in course.pressures if t % 120 == 0 and mean >= 65]
        poor = once_a_minute([reading for reading in feed if reading[0] == "art_mean"])
        for kind, copy in (("full", feed), ("poor", poor)):
            scores = risks(theatre.predict_held_out(windows_of(copy, times), name))
            known = [(course.pressure(t), course.onset(t) - t) for t in times]
            rows[kind].append(np.hstack([scores, known])[np.isfinite(scores[:, 0])])
    for parts in rows.values():
        soon, later, pressure, wait_s = np.concatenate(parts).T
        for risk, event in ((soon, wait_s <= 300), (later, wait_s <= 900)):
            ours, plain = (areas(score, event, np.ones((1, len(event))))[0, 0] for score in (risk, -pressure))
            assert event.sum() > 100 and ours > plain + 0.02


def test_figures_count_the_points_the_events_and_the_abstentions(theatre):
    feed = [("art_mean", 90 - t / 60, t) for t in range(0, NOW + 1, 10)]
    figures = measure(theatre, [("a", 1, 0, feed), ("b", 2, 1, feed)], 0, print)
    row = figures["conditions"]["every point"][SOON]
    assert (figures["abstained"], row["points"], row["events"], row["pressure_auroc"]) == (24, 278, 60, 1)
    assert figures["conditions"]["every point outside the development fold"][SOON]["points"] == 139
    assert figures["intervals_95"][SOON]["auroc"] == [row["auroc"]] * 2


def test_a_known_case_is_scored_by_its_own_fold_and_any_other_by_all(theatre):
    record = json.loads((SHIPPED / "theatre.json").read_text())
    (fold,) = (fold for fold, cases in enumerate(record["held_out_cases"]) if "17" in cases.split())
    windows = windows_of(line({1500: 85, NOW: 69}), [NOW])
    own = theatre.score(encode(stack(windows)[0]))[np.array(record["fold_of_member"]) == fold]
    assert risks(theatre.predict_held_out(windows, "17")) == pytest.approx(own.mean(0), abs=1e-4)
    assert theatre.predict_held_out(windows, "a stranger") == theatre.predict(windows, explain=False)


def test_damaged_weights_are_refused(copied):
    (copied / "theatre.onnx").write_bytes(b"not a model")
    with pytest.raises(Refused, match="SHA-256"):
        Theatre(copied)


def test_output_that_is_not_finite_is_refused(copied):
    model, record = copied / "theatre.onnx", copied / "theatre.json"
    one, nan = (b"oneJ\x04" + np.float32(value).tobytes() for value in (1, np.nan))
    model.write_bytes(model.read_bytes().replace(one, nan))
    digest = hashlib.sha256(model.read_bytes()).hexdigest()
    record.write_text(json.dumps(json.loads(record.read_text()) | {"sha256": digest}))
    assert "not finite" in forecast(Theatre(copied), line({0: 70})).abstained
