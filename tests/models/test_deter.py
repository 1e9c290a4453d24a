import hashlib
import json
import shutil

import numpy as np
import pytest

from drivers.clinical.errors import Refused
from drivers.recordings.eicu import read_people, read_stays
from models.features.window import STEP_S
from models.runtime import provider
from models.runtime.deter import Deter
from models.runtime.deter_weights import FOLDS, fold_of, read_weights, write_weights
from models.runtime.ensemble import Ensemble
from models.runtime.forecast import HORIZONS_H, RISKS, Forecast
from models.runtime.locate import SHIPPED, weights_for
from models.training.calibration import held_out_parts, held_out_risks
from models.training.examples import examples_of, join, windows_at
from models.training.figures import measure
from tests.models.patients import window

WARD = {"every_s": 4 * 3600}


@pytest.fixture(scope="module")
def deter():
    return Deter()


@pytest.fixture(scope="module")
def stays(data):
    folder = data / "icu" / "eicu_demo"
    return list(read_stays(folder, list(read_people(folder))[::20]))


@pytest.mark.parametrize("without", [(), ("spo2", "rr", "art_sys", "art_dia")])
def test_risk_rises_as_pressure_falls_with_vitals_alone(deter, without):
    forecasts = deter.predict([window(drift=drift, without=without) for drift in (0, 0.5, 1)])
    steady, falling, low = (forecast.risks["deterioration_6h"] for forecast in forecasts)
    assert steady < 0.1
    assert steady < falling < low
    assert low > 0.4


def test_a_fast_feed_and_a_five_minute_feed_give_like_risks(deter):
    fast, slow = deter.predict([window(drift=0.5, every_s=every_s) for every_s in (1, STEP_S)])
    assert fast.risks == pytest.approx(slow.risks, abs=0.03)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"silent_min": 30}, "no heart rate in 30 minutes"),
        ({"silent_min": 400}, "no heart rate in 30 minutes"),
        ({"silent_min": 300, **WARD}, "no heart rate in 5 hours"),
        ({"without": ["hr"]}, "no heart rate"),
        ({"minutes": 240, **WARD}, "too little data"),
        ({"minutes": 25}, "too little data"),
        ({"without": ["art_mean", "art_sys"]}, "no mean pressure"),
        ({"age": 17}, "a child"),
    ],
)
def test_it_abstains_with_the_reason_and_keeps_the_batch_in_order(deter, settings, reason):
    abstained, answered = deter.predict([window(**settings), window()])
    assert reason in abstained.abstained
    assert abstained.risks == {}
    assert answered == deter.predict([window()])[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"minutes": 30},
        {"silent_min": 25},
        {"age": 18},
        {"silent_min": 295, **WARD},
        {"without": ["art_mean"]},
    ],
)
def test_it_answers_at_the_edge_of_abstaining(deter, settings):
    (forecast,) = deter.predict([window(**settings)])
    assert forecast.abstained is None
    assert tuple(forecast.risks) == RISKS


def test_a_ward_patient_is_scored_between_rounds_and_by_what_was_observed(deter):
    well, unwell = deter.predict([window(drift=drift, silent_min=200, **WARD) for drift in (0, 0.7)])
    assert well.risks["deterioration_6h"] < unwell.risks["deterioration_6h"]


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_non_finite_output_is_an_abstention(deter, monkeypatch, fault):
    monkeypatch.setattr(Ensemble, "parts", lambda *_: np.full((2, FOLDS, 1, len(RISKS)), fault))
    with np.errstate(invalid="ignore"):
        assert deter.predict([window()]) == [Forecast(abstained="the model's output was not finite")]


def test_explaining_changes_no_number(deter):
    windows = [window(drift=0.6, lactate=4.1), window(minutes=10), window()]
    plain = deter.predict(windows, explain=False)
    assert plain == [each.model_copy(update={"drivers": {}}) for each in deter.predict(windows)]
    assert deter.predict([]) == []


def test_a_held_out_score_owes_nothing_to_the_members_that_trained_on_the_person(deter, tmp_path):
    shipped, own = read_weights(SHIPPED), fold_of("someone")
    alike = shipped._replace(networks=[shipped.networks[own]] * FOLDS, trees=[shipped.trees[own]] * FOLDS)
    write_weights(tmp_path, alike, {})
    changed, windows = Deter(tmp_path), [window(drift=0.5)]
    assert changed.predict_held_out(windows, "someone") == deter.predict_held_out(windows, "someone")
    assert changed.predict(windows) != deter.predict(windows)
    assert changed.version != deter.version == json.loads((SHIPPED / "deter.json").read_text())["version"]


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_gpu_that_does_not_work_is_logged_and_not_claimed(deter, monkeypatch, caplog):
    monkeypatch.setattr(provider, "_has_gpu", lambda: True)
    monkeypatch.setattr(provider, "CUDA", "AbsentExecutionProvider")
    fallen = Deter()
    assert fallen.provider == "CPUExecutionProvider"
    assert "CUDA does not work" in caplog.text
    assert fallen.predict([window()])[0].risks == pytest.approx(deter.predict([window()])[0].risks, abs=1e-3)


def test_a_sites_weights_are_preferred_once_they_exist(tmp_path):
    assert weights_for("deter", tmp_path) == SHIPPED
    (tmp_path / "deter").mkdir()
    assert weights_for("deter", tmp_path) == tmp_path / "deter"
    assert weights_for("theatre", tmp_path) == SHIPPED


@pytest.mark.parametrize("name", ["deter-network-2.onnx", "deter-trees-4.onnx", "deter-calibration.json"])
@pytest.mark.parametrize("fault", ["missing", "flipped", "no record", "bad record", "not a model"])
def test_missing_or_damaged_weights_are_refused_in_one_line(tmp_path, fault, name):
    shutil.copytree(SHIPPED, tmp_path, dirs_exist_ok=True)
    file, record = tmp_path / name, tmp_path / "deter.json"
    if fault == "missing":
        file.unlink()
    elif fault == "flipped":
        content = bytearray(file.read_bytes())
        content[len(content) // 2] ^= 1
        file.write_bytes(content)
    elif fault == "no record":
        record.unlink()
    elif fault == "bad record":
        record.write_text("[]")
    else:
        file.write_bytes(b"not a model")
        hashes = json.loads(record.read_text())["sha256"] | {name: hashlib.sha256(b"not a model").hexdigest()}
        record.write_text(json.dumps({"sha256": hashes}))
    with pytest.raises(Refused) as refusal:
        Deter(tmp_path)
    assert str(refusal.value).startswith(str(tmp_path))
    assert "\n" not in str(refusal.value)


def test_the_shipped_weights_still_fit_the_features_on_real_stays(stays):
    examples = join([examples_of(stay.case, stay.person, stay) for stay in stays])
    weights = read_weights(SHIPPED)
    logits = held_out_parts(Ensemble(weights.networks, weights.trees), examples).mean(axis=0)
    figures = measure(held_out_risks(logits, examples, weights.calibration), examples, seed=0)
    assert figures["deterioration_6h"].auroc > 0.8
    assert figures["deterioration_24h"].auroc > 0.76
    assert figures["deterioration_6h"].calibration_error < 0.04


def test_real_risks_lie_in_their_intervals_and_never_fall_with_the_horizon(deter, stays):
    windows = [w for stay in stays[:60] for _, w in windows_at(stay.case, range(3600, 86_400, 7200))]
    answers = [forecast for forecast in deter.predict(windows, explain=False) if forecast.risks]
    assert len(answers) > 300
    for risks, intervals in ((answer.risks, answer.intervals) for answer in answers):
        assert all(0 <= intervals[name][0] <= risks[name] <= intervals[name][1] <= 1 for name in RISKS)
        for outcome, horizons in HORIZONS_H.items():
            rows = [(risks[f"{outcome}_{each}"], *intervals[f"{outcome}_{each}"]) for each in horizons]
            assert (np.diff(rows, axis=0) >= 0).all()
        assert risks["deterioration_6h"] >= max(risks["hypotension_6h"], risks["death_6h"])
