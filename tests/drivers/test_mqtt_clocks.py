from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.protocols.mqtt.clocks import LATE_S, Clocks
from tests.drivers.feeds import NOW, report

YEARS = 3e8


def ages(messages, clocks=None, topic="t"):
    """How old each message looks, from its stamp and its arrival, both counted from NOW."""
    clocks = clocks or Clocks()
    dated = (clocks.dated(topic, [report(at=NOW + at, hr=60)], NOW + now, 0)[0] for at, now in messages)
    return [each.device_time - each.readings[0].device_time for each in dated]


def live(start, count, every=1, behind=0):
    return [(now - behind, now) for now in range(start, start + count * every, every)]


@pytest.mark.parametrize("behind", [2, -3600, -YEARS])
def test_a_clock_that_is_right_or_fast_is_current_at_once(behind):
    assert ages(live(0, 9, behind=behind)) == [0] * 9


@pytest.mark.parametrize(("every", "stale"), [(1, 4), (5, 2), (60, 2)])
@pytest.mark.parametrize("behind", [30, YEARS])
def test_a_slow_clock_is_current_after_a_few_messages(behind, every, stale):
    assert ages(live(0, 20, every, behind)) == [behind] * stale + [0] * (20 - stale)


@given(st.floats(2, 1000), st.integers(1, 60))
def test_a_backlog_is_as_old_as_it_is(speed, every):
    backlog = [(n * every - 10_000, n * every / speed) for n in range(60)]
    assert ages(backlog) == pytest.approx([now - at for at, now in backlog])


def test_a_stamp_that_stands_still_is_never_current():
    assert ages([(-600, now) for now in range(30)]) == list(range(600, 630))


@pytest.mark.parametrize("behind", [YEARS, -YEARS])
def test_a_backlog_from_a_wrong_clock_is_still_old(behind):
    backlog = [(at - behind, 300) for at in (100, 200, 299)]
    assert ages(live(0, 10, behind=behind) + backlog)[-3:] == [200, 100, 0]


def test_a_resent_cuff_pressure_does_not_keep_a_slow_clock_stale():
    mixed = [message for beat in live(0, 10, behind=3600) for message in (beat, (-4000, beat[1]))]
    assert ages(mixed)[-2:] == [0, 409]


def test_a_clock_that_is_set_right_is_believed_at_once_and_one_set_back_soon():
    messages = [*live(0, 10, behind=3600), (10, 10), (-589, 11), *live(12, 10, behind=7200)]
    seen = ages(messages)
    assert (seen[10], seen[11], seen[12], seen[-1]) == (0, 600, 7200, 0)


def test_one_wild_stamp_does_not_age_the_rest():
    assert ages([(0, 0), (YEARS, 1), (2, 2)]) == [0, 0, 0]


def test_a_replay_at_real_speed_beside_live_messages_stays_old():
    mixed = [message for at, now in live(0, 20) for message in ((at, now), (at - 600, now))]
    assert ages(mixed) == [0, 600] * 20


def test_one_publisher_s_clock_does_not_vouch_for_another_s():
    clocks = Clocks()
    assert ages(live(0, 10, behind=600), clocks)[-1] == 0
    assert ages(live(10, 1, behind=600), clocks, "other") == [600]


def test_a_batch_and_a_wait_in_our_queue_keep_their_ages():
    def seen(queued_s, *reports):
        dated = Clocks().dated("t", reports, NOW, queued_s)
        return [each.device_time - each.readings[0].device_time for each in dated]

    assert seen(0, report(at=NOW - 60, hr=1), report(at=NOW - LATE_S, hr=1)) == [60 - LATE_S, 0]
    assert seen(30, report(at=None, hr=1), report(at=NOW - 30, hr=1)) == [30, 30]
    assert seen(0, replace(report(at=NOW - 600, hr=60), simulated=True)) == [0]
