import numpy as np
import pytest

from drivers.clinical.reading import make_reading
from drivers.recordings.case import Case, Moment
from drivers.recordings.eicu import Stay
from models.features.tensors import HR, stack
from models.runtime.abstention import answered
from models.runtime.forecast import RISKS
from models.training.calibration import UNCHANGED, calibrate, folds_of
from models.training.examples import Examples, examples_of
from models.training.feeds import CONDITIONS, thinned
from models.training.figures import areas, calibration_error
from models.training.outcomes import HOUR, Course, Episode, hypotension_episodes, mean_pressures
from tests.models.patients import window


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
    return Course.of(stay.case, stay).labels(hour * HOUR)[name]


def examples_from(stay):
    return examples_of(stay.case, stay.person, stay)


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
    entries = cuffs(hours=10) + [(step / 12, "hr", 80) for step in range(73)]
    examples = examples_from(stay_of(entries, hours=10))
    assert examples.scored.all(axis=1).tolist() == [False] * 4 + [True] * 3
    assert len(examples_from(stay_of([*entries, (0, "age", 16)], hours=10)).vitals) == 0


def test_a_fall_in_pressure_adds_training_windows_that_are_never_scored():
    heart_rate = [(q / 4, "hr", 80) for q in range(4 * 48)]
    steady, falling = (examples_from(stay_of(cuffs(low) + heart_rate)) for low in ((), (20.25, 20.75)))
    assert len(falling.vitals) == len(steady.vitals) + 3
    assert falling.scored.any(axis=1).sum() == steady.scored.any(axis=1).sum()


def test_a_recording_alone_says_nothing_of_death_nor_of_support_that_it_lacks():
    plain, supported = (stay_of(cuffs((20, 21)) + more).case for more in ([], [(21, "vasopressor", 1)]))
    labels = Course.of(plain).labels(18 * HOUR)
    assert all(labels["hypotension_6h"])
    assert not any(labels["death_6h"] + labels["escalation_6h"])
    assert all(Course.of(supported).labels(18 * HOUR)["escalation_6h"])


def test_thinning_invents_nothing_and_leaves_windows_that_are_answered():
    full = stack([window(age=60, lactate=2)] * 200)
    thin = thinned(full, np.random.default_rng(0))
    for before, after in zip(full, thin, strict=True):
        assert ((before == after) | np.isnan(after)).all()
        assert np.isnan(after).sum() > np.isnan(before).sum()
    assert answered(thin).all()


def test_the_ward_condition_has_three_rounds_four_hours_apart():
    ward = CONDITIONS["observations every four hours"](stack([window()] * 20), np.random.default_rng(0))
    rounds = np.array([np.flatnonzero(~np.isnan(rates)) for rates in ward.vitals[:, HR]])
    assert np.diff(rounds).tolist() == [[48, 48]] * 20
    assert len(set(rounds[:, -1])) > 5


def test_calibration_finds_the_true_scale_without_reading_its_own_fold():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, (8000, len(RISKS)))
    event = random.random(logits.shape) < 1 / (1 + np.exp(1 - logits / 2))
    event[:, -1] = False
    everywhere, person = np.ones_like(event), (np.arange(8000) % 200).astype(str)
    examples = Examples(None, None, event, everywhere, everywhere, person)
    fitted = calibrate(logits, examples)
    np.testing.assert_allclose(fitted[:, :, 0], [[0.5, -1]] * 5, atol=0.1)
    np.testing.assert_array_equal(fitted[..., -1], UNCHANGED[..., -1])

    flipped = calibrate(logits, examples._replace(event=event ^ (folds_of(person) == 0)[:, None]))
    np.testing.assert_array_equal(flipped[0, :, 0], fitted[0, :, 0])
    assert (flipped[1:, 0, 0] != fitted[1:, 0, 0]).all()
    assert (calibrate(-logits, examples)[:, 0] > 0).all()


def test_figures_match_a_worked_example():
    risk, event = np.float32([0.15, 0.45, 0.35, 0.85]), np.array([False, False, True, True])
    np.testing.assert_allclose(
        areas(risk, event, np.array([[1, 1, 1, 1], [2, 0, 1, 1]])), [[0.75, 5 / 6], [1, 1]]
    )
    np.testing.assert_allclose(areas(np.zeros(4), event, np.ones((1, 4))), [[0.5, 0.5]])
    assert calibration_error(risk, event) == pytest.approx((0.15 + 0.45 + 0.65 + 0.15) / 4)
