import json
import struct
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.protocols.ge_s5.dialogue import S5Dialogue
from drivers.protocols.ge_s5.frames import (
    ALARMS,
    AUXILIARY,
    DISPLAYED,
    NUMERICS,
    ON_CHANGE,
    Framer,
    Record,
    alarm_request,
    frame,
    request,
)
from drivers.protocols.ge_s5.numerics import Decoder, displayed_classes, modules
from drivers.protocols.values import Unreadable
from drivers.simulators.ge_s5 import GeS5Monitor, encode, encode_alarms
from tests.drivers.feeds import CUTS, NOW, by_signal, report, split, values

CAPTURES = ["level10-numerics-and-waves.raw", "level10-cut-and-repeated.raw", "level9-no-ext2.raw"]
NONE = -32767
T = int(NOW)


def records(pieces):
    framer = Framer()
    found = [item for piece in pieces for item in framer.feed(piece)] + framer.finish()
    return [str(item) if isinstance(item, Unreadable) else item for item in found]


def basic(groups, *, time=T, cuff_time=None):
    """A record with each group's (status, label, values…) at its offset in the basic class."""
    subrecord = bytearray(278)
    for offset, (status, label, *raw) in groups.items():
        struct.pack_into(f"<IH{len(raw)}h", subrecord, 4 + offset, status, label, *raw)
    auxiliary = [] if cuff_time is None else [(AUXILIARY, struct.pack("<I", cuff_time))]
    return Record(NUMERICS, [(DISPLAYED, bytes(subrecord)), *auxiliary], time)


def decode(record):
    return Decoder("feed").report(record, NOW)


def known(read):
    return {name: value for name, value in values(read).items() if name in SIGNALS}


def as_listed(module):
    scaled = {
        f.name: f"special {raw}" if raw <= -32001 else raw / f.divisor for f, raw in module.values.items()
    }
    return {"status": hex(module.status), "label": module.label, **scaled}


@pytest.mark.parametrize("name", CAPTURES)
def test_real_captures_decode_as_listed(data, name):
    expected = json.loads((data / "feeds/ge-datex-s5/expected.json").read_text())[name]
    stream = (data / "feeds/ge-datex-s5" / name).read_bytes()
    found = records([stream])
    assert found == records(split(stream, range(0, len(stream), 61)))
    good = [item for item in found if isinstance(item, Record)]
    decoder = Decoder("feed")
    numeric = [(record, read) for record in good if (read := decoder.report(record, NOW))]
    assert (len(good), len(found) - len(good)) == (expected["good_frames"], expected["rejected_fragments"])
    assert len(numeric) == expected["numeric_records"]
    assert len({read.device_time for _, read in numeric}) == expected["distinct_numeric_times"]
    assert sum(record.main_type == 1 for record in good) == expected["waveform_records"]
    for listed in expected["records"]:
        record, read = numeric[listed["index"]]
        classes = displayed_classes(record)
        assert datetime.fromtimestamp(read.device_time, UTC).isoformat()[:19] == listed["monitor_time"]
        assert sorted(classes) == listed["classes"]
        assert {m.group.name: as_listed(m) for m in modules(classes) if m.group.record_class == 0} == listed[
            "basic"
        ]
        by_code = {reading.code: reading.value for reading in read.readings}
        for group, fields in {**listed["basic"], "entropy": listed.get("entropy", {})}.items():
            for field in fields.keys() - {"status", "label"}:
                assert by_code[f"{group}.{field}"] == (
                    None if isinstance(fields[field], str) else fields[field]
                )
        assert values(read)["hr"] == listed["basic"]["ecg"]["hr"]
        assert "bis" not in values(read)
        assert not read.simulated
    assert not any(read.alarms for _, read in numeric)


def test_requests_are_ge_s_own_examples(data):
    listed = json.loads((data / "feeds/ge-datex-s5/requests.json").read_text())
    for name, interval in (("displayed_every_10s", 10), ("displayed_every_5s", 5), ("displayed_stop", 0)):
        assert request(DISPLAYED, interval).hex(" ") == listed[name]
    assert alarm_request(ON_CHANGE).hex(" ") == listed["alarms_on_change"]


def test_channels_mean_what_their_labels_say():
    pressures = {
        16: (3, 2, NONE, NONE, 800, NONE),
        30: (3, 7, 1500, 900, 1200, 70),
        240: (3, 16, 12000, 6000, 8000, 71),
    }
    temperatures = {86: (3, 7, 3300), 94: (3, 9, 2100), 102: (3, 1, 3650)}
    read = decode(basic(pressures | temperatures))
    assert known(read) == {"cvp": 8, "art_sys": 120, "art_dia": 60, "art_mean": 80, "pulse": 71, "temp": 36.5}
    assert (values(read)["p2.mean"], values(read)["t1.temp"]) == (12, 33)


def test_a_line_being_zeroed_has_no_value():
    mean = by_signal(decode(basic({16: (0b111, 1, 0, 0, 0, 0)})))["art_mean"]
    assert (mean.value, mean.validity) == (None, Validity.CALIBRATING)


def test_end_tidal_co2_is_in_mmhg_and_its_rate_comes_first():
    read = decode(basic({0: (0x0B, 0, 80, 0, 0, 0, 30), 132: (3, 0, 487, 0, 12, 7598)}))
    assert known(read) == {"hr": 80, "etco2": 37, "rr": 12}


def test_a_heart_rate_from_the_oximeter_is_a_pulse():
    ecg_only = (0, NONE & 0xFFFF)  # Ends at offset 228, where the heart rate from the ECG alone ends.
    read = decode(basic({0: (3 | 6 << 3, 0, 80, 0, 0, 0, 12), 222: ecg_only}))
    assert known(read) == {"pulse": 80, "rr": 12, "hr": None}


def cuff_times(*steps):
    """For each (seconds, systolic, old, announced seconds), when the decoder says that it was measured."""
    decoder = Decoder("feed")
    for at, systolic, old, announced in steps:
        group = {72: (3, old << 8, systolic * 100, 6000, 8000, NONE)}
        read = decoder.report(
            basic(group, time=T + at, cuff_time=None if announced is None else T + announced), NOW
        )
        cuff = by_signal(read)["nibp_sys"]
        yield cuff.validity if cuff.value is None else cuff.device_time - T


def test_a_repeated_cuff_value_keeps_its_time_until_it_is_measured_again():
    steps = (0, 120, False, None), (30, 120, False, None), (90, 120, True, None), (300, 120, False, None)
    assert list(cuff_times(*steps, (310, 99, False, None))) == [0, 0, 0, 300, 310]


def test_an_old_cuff_value_has_no_value_until_its_time_is_known():
    assert list(cuff_times((0, 120, True, None), (5, 120, True, -900))) == [Validity.QUESTIONABLE, -900]


def test_a_new_cuff_value_does_not_take_the_time_of_the_one_before():
    assert list(cuff_times((0, 120, False, -5), (30, 80, False, -5), (35, 80, False, 28))) == [-5, 30, 28]


def test_a_wrong_checksum_or_endless_noise_costs_one_frame():
    good = encode(report(hr=60))
    found = records([good[:50] + b"\x01" + good[51:], b"x" * 10_000, good])
    assert found[:2] == ["a frame's checksum is wrong", "a frame is longer than the protocol allows"]
    assert known(decode(found[2])) == {"hr": 60}


@given(
    st.lists(st.binary(max_size=60) | st.just(encode(report(hr=0x7E, rr=0x7D))), max_size=6).map(b"".join),
    CUTS,
)
def test_framing_ignores_how_bytes_are_split(stream, cuts):
    assert records(split(stream, cuts)) == records([stream])


@given(st.lists(st.tuples(st.sampled_from([1, 1, 2, 4]), st.binary(min_size=270, max_size=278)), max_size=4))
def test_any_sound_frame_is_read_or_refused(subrecords):
    (record,) = records([frame(Record(NUMERICS, subrecords, T))])
    with suppress(Unreadable):
        if read := decode(record):
            assert len(values(read)) == len(read.readings)


def test_the_simulator_carries_its_signals_and_invents_none():
    sent = dict.fromkeys(GeS5Monitor.carried, 21.0) | {
        "mac": 1.25,
        "temp": 36.65,
        "etco2": 37.4,
        "spo2": None,
    }
    assert known(decode(*records([encode(report(**sent))]))) == sent
    assert known(decode(*records([encode(report(art_mean=60, lactate=2))]))) == {"art_mean": 60}


def test_the_simulator_sends_a_cuff_s_own_time():
    old = replace(report(at=NOW - 600, nibp_sys=120), device_time=NOW)
    assert by_signal(decode(*records([encode(old)])))["nibp_sys"].device_time == NOW - 600


def breathing(*steps, status=0x107):
    """For each (seconds, rate by CO2, rate by impedance), the rate that is read."""
    decoder = Decoder("feed")
    for at, by_co2, by_impedance in steps:
        groups = {0: (0x0B, 0, 80, 0, 0, 0, by_impedance), 132: (status, 0, 40 * by_co2, 0, by_co2, 7600)}
        yield known(decoder.report(basic(groups, time=T + at), NOW))


def test_a_co2_module_with_no_patient_gives_way_to_impedance():
    assert list(breathing((0, 0, 16))) == [{"hr": 80, "rr": 16}]


def test_a_true_apnoea_reads_zero_even_while_the_chest_moves():
    assert [each["rr"] for each in breathing((0, 12, 14), (20, 0, 14), (290, 0, 14), (310, 0, 14))] == [
        12,
        0,
        0,
        14,
    ]
    assert [each["rr"] for each in breathing((0, 0, 14), (900, 0, 14), status=0x007)] == [0, 0]
    assert [each["rr"] for each in breathing((0, 0, 0), (5, 0, NONE))] == [0, 0]


@pytest.mark.parametrize(
    ("ecg", "co2", "events", "rate"),
    [
        (0x000F, 0x107, [Event.ASYSTOLE], 0),
        (0x380B, 0x107, [Event.LEADS_OFF], None),
        (0x300B, 0x007, [Event.APNOEA], 0),
    ],
)
def test_status_bits_are_alarms(ecg, co2, events, rate):
    read = decode(basic({0: (ecg, 0, 0, 0, 0, 0, NONE), 132: (co2, 0, 0, 0, 0, 7600)}))
    assert ([alarm.event for alarm in read.alarms], values(read)["hr"]) == (events, rate)
    assert [alarm.technical for alarm in read.alarms] == [rate is None]


def test_displayed_alarms_last_until_the_next_list_and_are_never_vitals():
    decoder = Decoder("feed")

    def shown(*texts):
        listed = [DeviceAlarm(key="", text=text, priority="high") for text in texts]
        return decoder.report(*records([encode_alarms(listed, T)]), NOW)

    first, second = shown("HR high\n152", "V Tach"), shown("HR high\n160", "V Tach")
    assert first.readings == ()
    assert [(a.text, a.priority, a.event) for a in first.alarms] == [
        ("HR high 152", "high", None),
        ("V Tach", "high", Event.VF_VT),
    ]
    assert [alarm.key for alarm in first.alarms] == [alarm.key for alarm in second.alarms]
    assert decoder.report(basic({}), NOW).alarms == second.alarms
    assert (shown().alarms, shown().all_alarms) == ((), True)


@given(st.binary(min_size=495, max_size=505))
def test_any_alarm_record_is_read_or_refused(body):
    with suppress(Unreadable):
        assert all(alarm.text.isprintable() for alarm in decode(Record(ALARMS, [(1, body)])).alarms)


@pytest.mark.parametrize(("level", "asks"), [(9, False), (10, True)])
def test_only_a_monitor_that_has_alarm_records_is_asked_for_them(level, asks):
    dialogue = S5Dialogue("feed")
    dialogue.speak(0)
    dialogue.read(basic({})._replace(level=level), NOW)
    assert dialogue.speak(1) == (alarm_request(ON_CHANGE) if asks else b"")


def test_bis_with_a_poor_signal_has_no_value():
    subrecord = bytearray(278)
    subrecord[-1] = 2
    for quality, index in ((14, None), (15, 40)):
        struct.pack_into("<IH2h", subrecord, 4 + 96, 3, 0, 40, quality)
        assert known(decode(Record(NUMERICS, [(DISPLAYED, bytes(subrecord))], T))) == {"bis": index}
