import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.reading import make_reading
from drivers.recordings.case import Case, Moment
from models.features.theatre import TheatreHistory, TheatreWindow
from models.features.theatre_tensors import encode, stack
from models.training.theatre_examples import once_a_minute, training_points, windows_of
from models.training.theatre_outcomes import TheatreCourse

LEVELS = {"art_mean": 78, "art_sys": 115, "art_dia": 58, "hr": 70, "etco2": 35, "bis": 45, "mac": 1}


def wandering(seconds=1800, every_s=10):
    random = np.random.default_rng(0)
    return [
        (signal, round(level * random.uniform(0.95, 1.05), 2), float(t))
        for t in range(0, seconds + 1, every_s)
        for signal, level in LEVELS.items()
    ]


EVERY_7_S = wandering(3600, every_s=7)


def history_of(feed, origin=0.0):
    history = TheatreHistory(origin)
    for signal, value, at in feed:
        history.add(signal, value, origin + at)
    return history


def features(feed, now):
    stacked, reasons = stack(windows_of(feed, [now]))
    assert reasons == [None]
    return encode(stacked)


def course(pressures, every_s=10):
    """None is a reading that never came."""
    moments = [
        Moment(i * every_s, (make_reading("art_mean", value, source="", device_time=None, arrival_time=0),))
        for i, value in enumerate(pressures)
        if value is not None
    ]
    return TheatreCourse.of(Case(None, moments))


@given(now=st.floats(0, 3000), origin=st.sampled_from([0.0, 0.1, 1e6 / 3]))
def test_later_readings_change_no_window(now, origin):
    feed = [reading for reading in EVERY_7_S if reading[2] <= now + 600]
    past = [reading for reading in feed if origin + reading[2] <= origin + now]
    assert history_of(feed, origin).window(origin + now) == history_of(past, origin).window(origin + now)


def test_a_history_carries_on_after_a_trip_through_json():
    feed = wandering(5000)
    restored = TheatreHistory.load(json.loads(json.dumps(history_of(feed[:2000]).dump())))
    for reading in feed[2000:]:
        restored.add(*reading)
    window = history_of(feed).window(5000)
    assert window.mean[-1] == feed[-len(LEVELS)][1]
    assert TheatreWindow.model_validate_json(restored.window(5000).model_dump_json()) == window


def test_a_long_case_takes_bounded_memory_and_still_has_whole_windows():
    history = history_of(wandering(12 * 3600))
    assert len(json.dumps(history.dump())) < 30_000
    window = history.window(12 * 3600 - 600)
    assert None not in [*window.mean, *window.minutes, *window.others["hr"]]


def test_words_unused_signals_and_non_numbers_are_ignored():
    history = history_of([("art_mean", "high", 10), ("art_mean", float("nan"), 10), ("temp", 36, 10)])
    assert history.dump() == TheatreHistory(0.0).dump()


def test_the_history_loads_no_numerical_library():
    code = "import sys, models.features.theatre; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("signal", LEVELS)
def test_a_gap_that_has_just_begun_is_invisible(signal):
    """In the cleaned table such a gap foretells a jump."""
    feed = wandering()
    cut = [reading for reading in feed if reading[0] != signal or reading[2] <= 1770]
    assert np.array_equal(features(cut, 1800), features(feed, 1770 if signal == "art_mean" else 1800))


@pytest.mark.parametrize("signals", ["art_mean", "art_sys art_dia", "hr", "etco2", "bis", "mac"])
def test_an_older_gap_cannot_be_told_from_a_repeated_value(signals):
    feed = wandering()
    before = {name: value for name, value, at in feed if at == 1500}
    gap = {(name, at) for name, _, at in feed if name in signals.split() and 1500 < at < 1700}
    cut = [(name, value, at) for name, value, at in feed if (name, at) not in gap]
    repeated = [(name, before[name] if (name, at) in gap else value, at) for name, value, at in feed]
    assert np.array_equal(features(cut, 1800), features(repeated, 1800))
    assert not np.array_equal(features(cut, 1800), features(feed, 1800))


def test_an_absent_signal_cannot_be_told_from_a_typical_one():
    feed = [reading for reading in wandering() if reading[0] != "hr"]
    typical = sorted(feed + [("hr", 74, t) for t in range(0, 1801, 10)], key=lambda reading: reading[2])
    assert np.array_equal(features(feed, 1800), features(typical, 1800))


@pytest.mark.parametrize(
    ("pressures", "every_s", "starts"),
    [
        ([70, *[64] * 6, 70], 10, [10]),
        ([70, *[64] * 5, 70], 10, []),
        ([70, *[65] * 9, 70], 10, []),
        ([70, 64, 64, 64, None, 64, 64, 64, 70], 10, []),
        ([70, *[0] * 9, 70], 10, []),
        ([70, *[64] * 60, 70], 1, [1]),
        ([70, *[64] * 59, 70], 1, []),
        ([70, 64, 70], 60, [60]),
        ([], 10, []),
    ],
)
def test_an_episode_is_a_full_minute_under_65_at_any_feed_rate(pressures, every_s, starts):
    assert [episode.start for episode in course(pressures, every_s).episodes] == starts


@pytest.mark.parametrize(
    ("now", "events", "scored", "known"),
    [
        (90, [False, False], True, True),
        (100, [False, True], True, True),
        (690, [False, True], True, True),
        (700, [True, True], True, True),
        (1020, [True, True], False, True),
        (1060, [False, False], True, True),
        (1080, [False, False], False, False),
    ],
)
def test_labels_look_ahead_by_their_horizon_and_score_every_point_from_65(now, events, scored, known):
    labels = course([65] * 100 + [60] * 6 + [74, 74]).labels(now)
    assert list(labels) == ["hypotension_5min", "hypotension_15min"]
    assert list(labels.values()) == [(event, scored, known) for event in events]


def test_a_once_a_minute_copy_sends_only_what_had_been_measured():
    feed = [("hr", t, t) for t in range(0, 130, 4)]
    assert once_a_minute(feed, 10) == [("hr", 8, 10), ("hr", 68, 70), ("hr", 128, 130)]


def test_training_points_carry_the_pressure_and_the_wait_of_their_own_time():
    pressures = [80 - i / 10 for i in range(200)]
    feed = [("art_mean", value, i * 10.0) for i, value in enumerate(pressures)]
    points = training_points(feed, course(pressures), np.random.default_rng(0))
    assert len(points.features) > 60 and np.isfinite(points.features).all()
    assert points.wait_s == pytest.approx((points.pressure - 64.9) * 100, abs=0.01)
    assert points.ahead[0] == pytest.approx(points.pressure[0] - np.array([0.6, 1.2, 3, 6, 9]))
