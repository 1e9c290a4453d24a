import numpy as np
import pytest

from drivers.clinical.reading import make_reading
from drivers.recordings.case import Case, Moment
from drivers.recordings.eicu import Stay
from models.runtime.forecast import RISKS
from models.training.examples import examples_of, thinned
from models.training.figures import areas, calibration_error
from models.training.outcomes import HOUR, Course, Episode, hypotension_episodes, mean_pressures


def stay_of(entries, hours=48, death_h=None):
    """Entries are (hour, signal, value)."""
    moments = [
        Moment(h * HOUR, (make_reading(signal, value, source="test", device_time=None, arrival_time=0),))
        for h, signal, value in sorted(entries)
    ]
    death_s = None if death_h is None else death_h * HOUR
    return Stay(1, "someone", hours * HOUR, death_s, death_h == hours, Case(None, moments))


def cuffs(low=(), hours=48):
    return [(q / 4, "nibp_mean", 55 if low and low[0] <= q / 4 <= low[1] else 80) for q in range(4 * hours)]


def label(stay, hour, name):
    return Course.of(stay).labels(hour * HOUR)[name]


@pytest.mark.parametrize(
    ("pressures", "episodes"),
    [
        ({0: 64, 30: 64}, [(0, 30)]),
        ({0: 64, 29: 64, 35: 80}, []),
        ({0: 60, 15: 65, 30: 60}, []),
        ({0: 60, 65: 60}, [(0, 65)]),
        ({0: 60, 66: 60}, []),
        ({0: 60, 40: 60, 45: 70, 50: 60, 90: 60}, [(0, 40), (50, 90)]),
    ],
)
def test_an_episode_is_thirty_minutes_all_under_65_with_no_long_gap(pressures, episodes):
    found = hypotension_episodes([(minute * 60, value) for minute, value in pressures.items()])
    assert found == [Episode(start * 60, end * 60) for start, end in episodes]


def test_the_cuff_counts_only_where_the_line_gives_no_pressure():
    line = [(0, 80), (300, 81), (600, 0), (900, 250)]
    assert mean_pressures(line, [(200, 50), (800, 70)]) == [(0, 80), (300, 81), (800, 70)]


def test_hypotension_is_an_event_when_it_starts_within_the_horizon():
    stay = stay_of(cuffs(low=(20, 21.5)))
    assert [label(stay, h, "hypotension_6h").event for h in (13, 14, 19, 23)] == [False, True, True, False]
    assert label(stay, 13, "hypotension_24h").event
    assert label(stay, 14, "deterioration_6h").event


def test_hypotension_is_not_scored_while_low_just_after_or_without_pressures():
    stay = stay_of(cuffs(low=(20, 21.5), hours=30))
    for name in ("hypotension_6h", "deterioration_7d"):
        assert [h for h in (19, 20, 21, 22, 23, 31, 32) if label(stay, h, name).scored] == [19, 23, 31]
        assert label(stay, 21, name) == (True, False, True)
        assert not label(stay, 32, name).known


def test_only_the_first_of_each_support_is_an_escalation():
    support = [(2, "vasopressor", 0), (10, "vasopressor", 1), (30, "vasopressor", 1), (45, "ventilated", 1)]
    stay = stay_of(cuffs() + support)
    assert label(stay, 5, "escalation_6h") == (True, True, True)
    assert not label(stay, 21, "escalation_6h").scored
    assert label(stay, 25, "escalation_6h") == (False, True, True)
    assert label(stay, 43, "deterioration_6h").event
    assert label(stay, 41, "escalation_6h") == (True, False, True)
    assert not label(stay, 41, "deterioration_6h").event


def test_death_on_the_ward_is_death_but_not_escalation():
    ward, unit = stay_of(cuffs(), death_h=60), stay_of(cuffs(), death_h=48)
    events = [name for name in RISKS if label(ward, 47, name).event]
    assert events == ["deterioration_24h", "deterioration_72h", "deterioration_7d", "death_24h"]
    assert label(unit, 47, "escalation_6h").event
    assert not any(label(stay_of(cuffs()), 47, name).event for name in RISKS)


def test_examples_need_an_adult_with_a_heart_rate_and_are_scored_from_hour_four():
    entries = cuffs(hours=10) + [(q / 4, "hr", 80) for q in range(25)]
    examples = examples_of(stay_of(entries, hours=10))
    assert examples.scored.all(axis=1).tolist() == [False] * 4 + [True] * 3
    assert len(examples_of(stay_of([*entries, (0, "age", 16)], hours=10)).vitals) == 0


def test_a_fall_in_pressure_adds_training_windows_that_are_never_scored():
    heart_rate = [(q / 4, "hr", 80) for q in range(4 * 48)]
    steady, falling = (examples_of(stay_of(cuffs(low) + heart_rate)) for low in ((), (20.25, 20.75)))
    assert len(falling.vitals) == len(steady.vitals) + 3
    assert falling.scored.any(axis=1).sum() == steady.scored.any(axis=1).sum()


def test_thinning_only_removes_and_spares_the_last_half_hour_of_heart_rate():
    entries = cuffs() + [(step / 12, "hr", 80) for step in range(12 * 48)] + [(0, "age", 60)]
    full = examples_of(stay_of(entries)).stacked
    thin = thinned(full, np.random.default_rng(0))
    for before, after in zip(full, thin, strict=True):
        assert ((before == after) | np.isnan(after)).all()
        assert np.isnan(after).sum() > np.isnan(before).sum()
    np.testing.assert_array_equal(thin.vitals[:, 0, -6:], full.vitals[:, 0, -6:])


def test_figures_match_a_worked_example():
    risk, event = np.float32([0.15, 0.45, 0.35, 0.85]), np.array([False, False, True, True])
    np.testing.assert_allclose(
        areas(risk, event, np.array([[1, 1, 1, 1], [2, 0, 1, 1]])), [[0.75, 5 / 6], [1, 1]]
    )
    np.testing.assert_allclose(areas(np.zeros(4), event, np.ones((1, 4))), [[0.5, 0.5]])
    assert calibration_error(risk, event) == pytest.approx((0.15 + 0.45 + 0.65 + 0.15) / 4)
