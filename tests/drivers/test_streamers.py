"""BIS, Masimo and Nonin."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.simulators.streamers import BisMonitor, NoninOximeter
from tests.drivers.devices import Conversation, decoded, known, outcomes
from tests.drivers.feeds import CUTS, by_signal, report, split, values

BIS_ROW = BisMonitor().show(report(bis=41.5))


def masimo(spo2="098", pulse="123", alarm="0000", exc="000800", date="01/02/03"):
    return f"{date} 04:05:06 SN=1 SPO2={spo2}% BPM={pulse} PVI=014 ALARM={alarm} EXC={exc}\r\n".encode()


def nonin(data_format, *pairs):
    return b"".join(NoninOximeter(data_format).show(report(spo2=s, pulse=p)) for s, p in pairs)


@pytest.mark.parametrize(("quality", "index"), [(b" 15.0", 41.5), (b" 14.9", None), (b"     ", None)])
def test_bis_needs_signal_quality(quality, index):
    (read,) = decoded("bis", BIS_ROW.replace(b"100.0", quality))
    assert (known(read), [alarm.technical for alarm in read.alarms]) == (
        {"bis": index},
        [] if index else [True],
    )


def test_a_bis_row_that_lost_a_digit_is_rejected():
    assert outcomes("bis", BIS_ROW.replace(b"41.5", b"1.5")) == ["a row has lost or gained a character"]


def test_bis_limits_and_alarm_text_are_not_vitals():
    (read,) = decoded("bis", BIS_ROW.replace(b"    None|        |        |", b"     Low|      45|      60|"))
    assert (known(read), read.alarms[0].text) == ({"bis": 41.5}, "BIS alarm: Low")
    assert not {45, 60} & set(values(read).values())


def test_half_a_line_does_not_survive_a_silence():
    talk = Conversation("masimo")
    talk.hear(masimo()[:30])
    talk.dialogue.restart()
    talk.hear(masimo(spo2="077"))
    assert known(*talk.reports)["spo2"] == 77


@pytest.mark.parametrize(
    ("exc", "validity", "event"),
    [
        ("820", "invalid", Event.PROBE_OFF),
        ("001", "invalid", Event.PROBE_OFF),
        ("002", "invalid", None),
        ("810", "questionable", None),
        ("804", "valid", None),
    ],
)
def test_masimo_flags_come_before_numbers(exc, validity, event):
    (read,) = decoded("masimo", masimo(exc=exc))
    assert {each.validity for each in read.readings} == {validity}
    assert [(alarm.technical, alarm.event) for alarm in read.alarms] == [(True, event)]


def test_masimo_alarms_unknown_keys_and_an_unset_clock():
    (read,) = decoded("masimo", masimo(spo2="085", alarm="0012", date="00/00/00"))
    assert values(read) == {"spo2": 85, "pulse": 123, "PVI": 14}
    assert ([alarm.text for alarm in read.alarms], read.device_time) == (["SpO2 low"], None)


def test_a_masimo_number_that_lost_a_digit_has_no_value():
    reports = decoded("masimo", masimo(spo2="09"), masimo(pulse="12"), masimo())
    assert [tuple(known(each).values()) for each in reports] == [(None, 123), (98, None), (98, 123)]


def test_masimo_lines_that_ran_together_are_rejected():
    assert decoded("masimo", masimo()[:40] + masimo()[25:]) == []


@pytest.mark.parametrize("data_format", [2, 7, 8])
@given(
    spo2=st.none() | st.integers(1, 100),
    pulse=st.none() | st.integers(0, 321),
    at=st.integers(0, 124),
    cuts=CUTS,
)
def test_nonin_formats_are_told_apart_wherever_they_are_joined(data_format, spo2, pulse, at, cuts):
    packet = nonin(data_format, (spo2, pulse))
    stream = packet[at % len(packet) + 1 :] + packet * 5
    assert list(map(known, decoded("nonin", *split(stream, cuts)))) == [{"spo2": spo2, "pulse": pulse}] * 5


def test_nonin_s_high_pulse_byte_counts_128():
    assert known(decoded("nonin", bytes([0x81, 2, 97, 0]) * 4)[0]) == {"spo2": 97, "pulse": 130}


@pytest.mark.parametrize("data_format", [2, 7, 8])
def test_nonin_s_sensor_alarm_outranks_its_numbers(data_format):
    alarm = DeviceAlarm(key="", text="", priority="low", event=Event.PROBE_OFF)
    packet = NoninOximeter(data_format).show(replace(report(spo2=98, pulse=60), alarms=(alarm,)))
    read = decoded("nonin", packet * 4)[-1]
    assert (by_signal(read)["spo2"].validity, read.alarms[0].event) == ("invalid", Event.PROBE_OFF)


def test_format_8_follows_a_real_fall_but_not_a_stray_byte():
    steady = nonin(8, *[(98, 60)] * 4)
    assert known(decoded("nonin", steady + nonin(8, (70, 20), (68, 20)))[-2]) == {"spo2": 70, "pulse": 20}
    reports = decoded("nonin", steady + steady[:1] + b"\x05" + steady[1:] + steady)
    assert {tuple(known(each).values()) for each in reports} == {(98, 60)}
