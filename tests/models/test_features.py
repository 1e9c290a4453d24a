import json
import random
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from drivers.clinical.signals import SIGNALS
from models.features.history import PLAUSIBLE, STEP_S, STEPS, History, Window
from models.features.tensors import encode, stack
from models.features.window import CURRENT_FOR_S

origins = st.floats(0, 2e9)
readings = st.lists(
    st.tuples(
        st.sampled_from(["hr", "pulse", "art_mean", "nibp_mean", "lactate", "age", "vendor_7"]),
        st.floats(0, 250),
        st.floats(-600, 20 * STEP_S) | st.integers(0, 20).map(lambda step: step * STEP_S),
    ),
    max_size=150,
)


def history_of(entries, origin=0.0):
    history = History(origin)
    for signal, value, after in entries:
        history.add(signal, value, origin + after)
    return history


def test_every_input_is_a_known_signal():
    assert PLAUSIBLE.keys() | CURRENT_FOR_S.keys() <= SIGNALS.keys()


@given(origins, st.integers(1, 5000))
def test_steps_are_closed_on_the_right(origin, step):
    now = origin + step * STEP_S
    history = History(origin)
    history.add("hr", 70.0, now)
    history.add("hr", 120.0, float(np.nextafter(now, np.inf)))
    assert history.window(now).steps["hr"][-2:] == [None, 70]
    assert history.window(origin + (step + 1) * STEP_S).steps["hr"][-2:] == [70, 120]


@given(origins, readings, st.integers(0, 20), st.randoms(use_true_random=False))
def test_cutting_off_the_future_changes_no_window(origin, entries, step, chance):
    arriving = sorted(entries, key=lambda entry: entry[2] + chance.uniform(0, 600))
    now = origin + step * STEP_S
    past = [entry for entry in arriving if origin + entry[2] <= now]
    assert history_of(arriving, origin).window(now) == history_of(past, origin).window(now)


def test_a_reading_days_later_erases_nothing():
    entries = [(signal, 30.0 + t % 7, t) for t in range(0, 90_000, 60) for signal in ("hr", "fio2")]
    later = history_of([*entries, ("hr", 50.0, 900_000), ("fio2", 50.0, 900_000)])
    assert later.window(90_000) == history_of(entries).window(90_000)
    assert None not in later.window(90_000).steps["hr"]


@given(origins, readings, readings)
def test_a_loaded_history_goes_on_exactly_as_the_original(origin, before, after):
    original = history_of(before, origin)
    loaded = History.load(json.loads(json.dumps(original.dump(), allow_nan=False)))
    assert loaded.dump() == original.dump()
    for signal, value, offset in after:
        original.add(signal, value, origin + offset)
        loaded.add(signal, value, origin + offset)
    window = original.window(origin + 20 * STEP_S)
    assert loaded.window(origin + 20 * STEP_S) == window
    assert Window.model_validate_json(window.model_dump_json()) == window


def test_a_second_by_second_feed_gives_the_steps_of_its_five_minute_medians():
    chance = random.Random(1)
    seconds = [90 - t / 400 + chance.gauss(0, 2) for t in range(7200)]
    fast = history_of(("art_mean", value, t + 1) for t, value in enumerate(seconds))
    medians = np.median(np.reshape(seconds, (-1, STEP_S)), axis=1).tolist()
    slow = history_of(("art_mean", value, (step + 1) * STEP_S) for step, value in enumerate(medians))
    assert fast.window(7200).steps["map"] == pytest.approx(slow.window(7200).steps["map"], abs=1.5)


def test_memory_is_bounded_on_a_long_fast_feed():
    history = history_of((signal, 60.0, t) for t in range(0, 4 * 86_400, 2) for signal in ("hr", "fio2"))
    assert len(json.dumps(history.dump())) < 4000
    assert history.window(4 * 86_400).steps["hr"] == [60] * STEPS


def test_an_open_line_gives_way_to_the_cuff_and_a_flush_is_not_pressure():
    opening = [("art_mean", 0.0 if t < 240 else 35.0, t) for t in range(1, 301)]
    flushed = [("art_mean", 290.0 if t < 400 else 80.0, t) for t in range(301, 601)]
    cuffs = [("nibp_mean", 72.0, 100), ("nibp_mean", 60.0, 500)]
    assert history_of(opening + flushed).window(600).steps["map"][-2:] == [None, 80]
    assert history_of(opening + flushed + cuffs).window(600).steps["map"][-2:] == [72, 80]


def test_a_late_cuff_value_goes_to_its_own_step_and_a_repeat_counts_once():
    entries = [("hr", 80.0, 890), *[("nibp_mean", 50.0, 310)] * 9, ("nibp_mean", 70.0, 500)]
    assert history_of(entries).window(900).steps["map"][-3:] == [None, 60, None]


def test_a_slow_signal_keeps_its_latest_value_until_it_expires():
    history = history_of([("lactate", 4.0, 200), ("lactate", 2.0, 100), ("age", 70.0, 0)])
    assert history.window(300).latest["lactate"].model_dump() == {"value": 4, "age_s": 100}
    assert history.window(4 * 86_400).latest.keys() == {"age"}


def test_words_unknown_signals_and_non_finite_values_are_ignored():
    entries = [("rhythm", "af", 1), ("hr", "fast", 1), ("vendor_7", 3.0, 1), ("ph", float("nan"), 1)]
    assert history_of(entries).dump() == History(0.0).dump()


def test_a_series_ends_with_the_unfinished_step():
    history = history_of([("hr", 70.0, 300), ("pulse", 75.0, 600), ("hr", 90.0, 910)])
    assert history.series("hr", 920, 5) == [None, 70, 75, None, 90]
    assert history.series("vendor_7", 920, 2) == [None, None]


def test_a_window_must_end_on_a_step_and_have_every_step():
    with pytest.raises(ValueError, match="not a multiple"):
        History(0.0).window(450)
    with pytest.raises(ValidationError):
        Window(steps={"hr": [80.0]})


@given(readings)
def test_inputs_are_finite_and_do_not_depend_on_the_batch(entries):
    window = history_of(entries).window(20 * STEP_S)
    other = Window(steps={"hr": [130.0] * STEPS})
    for alone, together in zip(encode(stack([window])), encode(stack([other, window])), strict=True):
        assert np.isfinite(alone).all()
        np.testing.assert_allclose(alone[0], together[1], atol=1e-6)


def test_missing_is_not_the_same_input_as_typical():
    typical, missing = encode(stack([Window(steps={"hr": [85.0] * STEPS}), Window(steps={})])).steps
    assert (typical != missing).any(axis=1).all()


def test_what_the_core_imports_needs_no_numerical_library():
    code = "import sys, models.features.history, models.runtime.forecast; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "onnxruntime", "pyarrow", "torch"} & set(loaded.split())
