import hashlib
import json
import shutil

import numpy as np
import pytest

from drivers.clinical.errors import Refused
from drivers.recordings.eicu import read_people, read_stays
from models.features.history import STEP_S, History
from models.runtime.deter import WEIGHTS, Deter
from models.runtime.forecast import HORIZONS_H, RISKS, Forecast
from models.training.examples import Split, examples_of, join, split_of, windows_at
from models.training.figures import measure


@pytest.fixture(scope="module")
def deter():
    return Deter()


@pytest.fixture(scope="module")
def held_out(data):
    folder = data / "icu" / "eicu_demo"
    ids = [stay for stay, person in read_people(folder).items() if split_of(person) is Split.TEST]
    return list(read_stays(folder, ids))


def window(minutes=720, drift=0.0, every_s=60, silent_min=0, without=(), **slow):
    """A steady patient whose last 90 minutes go `drift` of the way to MAP 60 and a heart rate of 115."""
    history, end = History(0.0), minutes * 60
    for signal, value in slow.items():
        history.add(signal, value, 0.0)
    for t in range(every_s, end + 1, every_s):
        part = drift * max(0, 1 - (end - t) / 5400)
        mean = 82 - 22 * part
        vitals = {"hr": 78 + 37 * part, "spo2": 97, "rr": 15}
        vitals |= {"art_mean": mean, "art_sys": 1.45 * mean, "art_dia": 0.78 * mean}
        for signal in vitals.keys() - set(without):
            history.add(signal, vitals[signal], t)
    return history.window(end + silent_min * 60)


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
        ({"without": ["hr"]}, "no heart rate in 30 minutes"),
        ({"minutes": 25}, "too little data"),
        ({"without": ["art_mean"]}, "no mean pressure"),
        ({"age": 17}, "a child"),
    ],
)
def test_it_abstains_with_the_reason_and_keeps_the_batch_in_order(deter, settings, reason):
    abstained, answered = deter.predict([window(**settings), window()])
    assert reason in abstained.abstained
    assert abstained.risks == {}
    assert answered == deter.predict([window()])[0]


@pytest.mark.parametrize("settings", [{"minutes": 30}, {"silent_min": 25}, {"age": 18}])
def test_it_answers_at_the_edge_of_abstaining(deter, settings):
    (forecast,) = deter.predict([window(**settings)])
    assert forecast.abstained is None
    assert tuple(forecast.risks) == RISKS


def test_non_finite_output_is_an_abstention(deter, monkeypatch):
    monkeypatch.setattr(deter, "score", lambda _: np.full((1, len(RISKS)), np.nan))
    assert deter.predict([window()]) == [Forecast(abstained="the model's output was not finite")]


def test_it_names_its_weights_and_provider(deter):
    assert deter.version == f"deter-{hashlib.sha256(WEIGHTS.read_bytes()).hexdigest()[:8]}"
    assert deter.provider == "CPUExecutionProvider"
    assert deter.predict([]) == []


@pytest.mark.parametrize("fault", ["missing", "flipped", "no record", "bad record", "not a model"])
def test_missing_or_damaged_weights_are_refused_in_one_line(tmp_path, fault):
    weights, record = tmp_path / "deter.onnx", tmp_path / "deter.json"
    shutil.copy(WEIGHTS.with_suffix(".json"), record)
    model = bytearray(WEIGHTS.read_bytes())
    if fault == "flipped":
        model[len(model) // 2] ^= 1
    elif fault == "no record":
        record.unlink()
    elif fault == "bad record":
        record.write_text("[]")
    elif fault == "not a model":
        model = b"not a model"
        record.write_text(json.dumps({"sha256": hashlib.sha256(model).hexdigest()}))
    if fault != "missing":
        weights.write_bytes(model)
    with pytest.raises(Refused) as refusal:
        Deter(weights)
    assert str(refusal.value).startswith(str(tmp_path))
    assert "\n" not in str(refusal.value)


def test_the_shipped_weights_earn_their_recorded_figures_on_held_out_stays(deter, held_out):
    examples = join([examples_of(stay) for stay in held_out])
    figures = measure(deter.score(examples.stacked), examples, seed=0)
    assert figures["deterioration_6h"].auroc > 0.8
    assert figures["deterioration_24h"].auroc > 0.78
    assert figures["deterioration_6h"].calibration_error < 0.03
    recorded = json.loads(WEIGHTS.with_suffix(".json").read_text())["held_out"]["all inputs"]
    for name in RISKS:
        assert figures[name].points == recorded[name]["points"]
        assert figures[name].auroc == pytest.approx(recorded[name]["auroc"], abs=0.002)


def test_real_risks_never_fall_with_the_horizon_or_under_their_parts(deter, held_out):
    windows = [w for stay in held_out[:60] for _, w in windows_at(stay.case, range(3600, 86_400, 7200))]
    answers = [forecast.risks for forecast in deter.predict(windows) if forecast.risks]
    assert len(answers) > 300
    for risks in answers:
        for outcome, horizons in HORIZONS_H.items():
            by_horizon = [risks[f"{outcome}_{horizon}"] for horizon in horizons]
            assert by_horizon == sorted(by_horizon)
        assert risks["deterioration_6h"] >= max(risks["hypotension_6h"], risks["death_6h"])
