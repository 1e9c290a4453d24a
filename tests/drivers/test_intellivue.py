import json
import struct
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.clinical.reading import Validity
from drivers.protocols.intellivue import codes, requests
from drivers.protocols.intellivue.clock import Clock
from drivers.protocols.intellivue.frames import crc, frame, unframe
from drivers.protocols.intellivue.messages import decimal
from drivers.simulators.intellivue import absolute_time, alarm_lists, result
from tests.drivers.devices import MEASURED, Conversation, decoded, known, outcomes, recorded
from tests.drivers.feeds import NOW, by_signal, values

PHILIPS = "philips-intellivue"
MMHG, KPA, PER_MINUTE = 0x0F20, 0x0F03, 0x0AA0
MESSAGES = unframe(recorded(PHILIPS))


def numeric(physio, raw, unit=MMHG, state=0, measured=None):
    stamp = {} if measured is None else {codes.MEASURED_AT: absolute_time(measured)}
    return {codes.VALUE: struct.pack(">3HI", physio, state, unit, raw), **stamp}


def poll(*objects, ticks=0, stated=None):
    return b"".join(result(codes.NUMERICS, list(objects), ticks, stated=stated))


def read(*objects):
    (report,) = decoded(PHILIPS, poll(*objects))
    return report


def test_requests_are_those_of_other_clients(data):
    listed = json.loads((data / "feeds/philips-intellivue/requests.json").read_text())
    ours = {
        "association_request": requests.associate(),
        "mds_create_result": requests.confirm_created(1, 1950208),
        "single_poll_numerics": requests.poll(0, 1, codes.NUMERICS),
        "extended_poll_numerics_600s": requests.poll(3, 2, codes.NUMERICS, for_s=600),
        "keep_alive": requests.poll(8, 7, codes.ALARMS, 0x0811),
        "release_request": requests.release(),
    }
    assert {
        name: {"message": each.hex(" "), "serial_frame": frame(each).hex(" ")} for name, each in ours.items()
    } == listed


def test_crc_and_float_examples():
    assert crc(b"123456789") == b"\x6e\x90"
    assert [decimal(raw) for raw in (0x3C, 0xFFFFFFF1, 0x02000003)] == [60, -1.5, 300]


@pytest.mark.parametrize("mantissa", [0x7FFFFF, 0x800000, 0x7FFFFE, 0x800002])
def test_reserved_codes_are_no_value_even_when_marked_valid(mantissa):
    assert values(read(numeric(0x4A17, mantissa), numeric(0x4AFF, 0xFE << 24 | mantissa))) == {
        "art_mean": None,
        "4AFF": None,
    }


@pytest.mark.parametrize(
    ("state", "validity"),
    [
        (0x0002, "valid"),
        (0x00E3, "valid"),
        (0x4000, "questionable"),
        (0x1000, "calibrating"),
        (0x2000, "invalid"),
        (0x0800, "invalid"),
        (0x0400, "invalid"),
    ],
)
def test_state_decides_validity(state, validity):
    report = read(numeric(0x4A17, 50, state=state))
    assert (report.readings[0].validity, report.simulated) == (validity, state == 0x0400)


def test_either_arterial_label_any_unit_and_a_pressure_in_no_list():
    assert values(read(numeric(0x4A13, 70), numeric(0x4A0F, 66), numeric(0x4A0F, 67))) == {
        "art_mean": 70,
        "4A0F": 66,
        "4A0F@0002": 67,
    }
    assert known(read(numeric(0x4A17, 10, KPA), numeric(0x4A47, 10, 0x0123))) == {
        "art_mean": 75.0062,
        "cvp": None,
    }


@given(start=st.integers(0, (1 << 32) - 1), steps=st.lists(st.integers(0, 86400 * 8000), max_size=40))
def test_time_runs_on_through_any_number_of_wraps(start, steps):
    clock, elapsed = Clock(), 0
    clock.at(start, NOW)
    for step in steps:
        elapsed += step
        assert clock.at((start + elapsed) % (1 << 32)) == NOW + elapsed / 8000


def test_a_wrap_in_the_stream_and_a_restarted_monitor():
    beat = numeric(0x4182, 60, PER_MINUTE)
    stream = (
        poll(beat, ticks=(1 << 32) - 8000, stated=NOW)
        + poll(beat, ticks=0)
        + poll(beat, ticks=8000 * 7200)
        + poll(beat, ticks=8000)
    )
    assert [each.device_time for each in decoded(PHILIPS, stream)] == [NOW, NOW + 1, NOW + 7201, None]


def test_a_resent_cuff_pressure_keeps_its_own_time():
    cuff = numeric(0x4A05, 120, measured=NOW - 900)
    _, resent = decoded(PHILIPS, poll(cuff, stated=NOW), poll(cuff, ticks=8000))
    assert resent.device_time - by_signal(resent)["nibp_sys"].device_time == 901


def test_without_the_monitor_s_clock_a_cuff_pressure_counts_once_it_is_seen_to_be_new():
    polls = [poll(numeric(0x4A05, 120, measured=at)) for at in (NOW, NOW, NOW + 300, NOW + 300)]
    assert [each.readings[0].validity for each in decoded(PHILIPS, *polls)] == [Validity.QUESTIONABLE] * 2 + [
        Validity.VALID
    ] * 2


@pytest.mark.parametrize(("later_s", "rates"), [(1, [60, 61]), (30, [61])])
def test_a_result_that_lost_its_end_is_used_only_while_fresh(later_s, rates):
    first, _ = result(codes.NUMERICS, [numeric(0x4182, 60, PER_MINUTE)], 0)
    reports = decoded(PHILIPS, first, poll(numeric(0x4182, 61, PER_MINUTE), ticks=8000 * later_s))
    assert [known(each)["hr"] for each in reports] == rates


def test_alarms_are_never_vitals_and_a_lost_part_ends_none():
    shown = [
        DeviceAlarm(key="a", text="***Asystole", priority="high"),
        DeviceAlarm(key="b", text="** HR 130>120", priority="medium"),
        DeviceAlarm(key="c", text="ECG Leads Off", priority="low", technical=True),
    ]
    part, end = result(codes.ALARMS, [alarm_lists(shown)], 0)
    whole, only_the_end = decoded(PHILIPS, part, end, end)
    assert [(each.text, each.priority, each.technical, each.event) for each in whole.alarms] == [
        ("Asystole", "high", False, Event.ASYSTOLE),
        ("HR 130>120", "medium", False, None),
        ("ECG Leads Off", "low", True, Event.LEADS_OFF),
    ]
    assert (whole.readings, whole.all_alarms, only_the_end.all_alarms) == ((), True, False)


def test_a_latched_alarm_is_shown_but_is_no_event():
    info = requests.sized(bytes(10) + requests.sized("Asystole".encode("utf-16-be")))
    entry = struct.pack(">4H6xH", 1, 2, 0x0400, 0x2000, 0x0204) + info
    (report,) = decoded(PHILIPS, *result(codes.ALARMS, [{0x0902: requests.listed([entry])}], 0))
    assert [(each.key, each.text, each.event) for each in report.alarms] == [("0001.0002", "Asystole", None)]


def test_the_monitor_is_neither_flooded_nor_left_waiting():
    talk = Conversation(PHILIPS).run(130)
    times = [at for at, spoken in talk.sent for _ in unframe(spoken)]
    assert max(later - earlier for earlier, later in pairwise(times)) < 5
    assert min(later - earlier for earlier, later in zip(times, times[4:], strict=False)) > 0.128


def test_after_an_abort_it_associates_from_the_start():
    talk = Conversation(PHILIPS).run(1)
    talk.hear(frame(b"\x19\x00"))
    assert "aborted" in talk.dialogue.trouble
    talk.run(4).run(1, MEASURED)
    assert (talk.spoken.count(frame(requests.associate())), talk.dialogue.trouble) == (2, "")
    assert any(each.readings for each in talk.reports)


@given(st.sampled_from(MESSAGES), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=4))
def test_any_message_with_a_sound_crc_is_read_or_refused(message, changes):
    changed = bytearray(message)
    for at, byte in changes:
        changed[at % len(changed)] = byte
    assert len(outcomes(PHILIPS, frame(bytes(changed)), *map(frame, MESSAGES))) == 1 + len(MESSAGES)
