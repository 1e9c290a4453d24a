import json
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from drivers.protocols.mqtt.delivery import Repeats, aged
from drivers.protocols.mqtt.flat_json import read_report
from drivers.protocols.values import Unreadable
from drivers.simulators.mqtt import encode
from tests.drivers.feeds import NOW, essence, every_signal, report, reports, values


def decode(body):
    return read_report(body if isinstance(body, bytes) else json.dumps(body).encode(), "feed", NOW)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"heart_rate": 70, "SPO2": "97", "PR": 71}, {"hr": 70, "spo2": 97, "pulse": 71}),
        ({"data": {"heartrate": 70, "oxygen": 97}}, {"hr": 70, "spo2": 97}),
        (
            {"data": {"value": {"HR": 70, "NBPS": 120, "NBPM": 90}}},
            {"hr": 70, "nibp_sys": 120, "nibp_mean": 90},
        ),
        ({"blood_pressure": {"systolic": 120, "diastolic": 80}}, {"nibp_sys": 120, "nibp_dia": 80}),
        (
            {"bp": {"sys": 120}, "bp_low": 80, "art": {"mean": 61}},
            {"nibp_sys": 120, "nibp_dia": 80, "art_mean": 61},
        ),
        ({"temp": {"value": 98.6, "unit": "°F"}}, {"temp": 37}),
        (
            {"temperature": "36,8", "cpb_flow": 4.5, "rhythm": "AF"},
            {"temp": 36.8, "cpb_flow": 4.5, "rhythm": "AF"},
        ),
        ({"heart_rate": 70, "hr": 71}, {"heart_rate": 70, "hr": 71}),
        ({"limits": {"hr": 40}, "battery": 80, "name": "Mrs Doe"}, {"limits.hr": 40, "battery": 80}),
        (
            b'{"hr": NaN, "rr": true, "cvp": 1e999, "bis": [1], "spo2": 97}',
            {"spo2": 97} | dict.fromkeys(["hr", "rr", "cvp", "bis"]),
        ),
    ],
)
def test_names_nestings_and_values(body, expected):
    assert values(decode(body)) == expected


def test_identity_comes_from_the_body():
    read = decode(
        {"bed": 3, "patient": {"id": 12345678901234567890123}, "data": {"deviceId": "m1", "hr": 60}}
    )
    assert (read.bed, read.patient, read.device, read.simulated) == (
        "3",
        "12345678901234567890123",
        "m1",
        False,
    )


@pytest.mark.parametrize(
    "time", [NOW, NOW * 1000, str(NOW), "2025-06-15T15:06:40Z", "2025-06-15 17:06:40+02:00"]
)
def test_time_forms(time):
    read = decode({"timestamp": time, "hr": 60})
    assert read.device_time == read.readings[0].device_time == NOW


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\xfe\xfd",
        b"[1]",
        b"{}",
        b'{"resourceType": "Observation", "valueQuantity": {"value": 1}}',
        b'{"hr": 60, "time": "yesterday"}',
        b'{"hr": 60, "time": 1e300}',
        b'{"hr": 60, "patient": "\\ud800"}',
        b'{"hr": 60, "bed": true}',
        b'{"a":' * 20 + b"1" + b"}" * 20,
        b"[" * 60_000,
        b'{"hr": 60' + b" " * 70_000 + b"}",
    ],
    ids=lambda payload: repr(payload[:24]),
)
def test_unreadable_payloads(payload):
    with pytest.raises(Unreadable):
        decode(payload)


def ages(read):
    return [read.device_time - reading.device_time for reading in read.readings]


def test_late_values_look_as_old_as_they_are():
    assert ages(aged(report(at=NOW - 600, hr=60), NOW, 0)) == [600]
    assert ages(aged(report(at=None, hr=60), NOW, 30)) == [30]
    assert ages(aged(report(at=NOW - 2, hr=60), NOW, 0)) == [0]
    assert ages(aged(report(at=NOW + 3600, hr=60), NOW, 0)) == [0]
    assert ages(aged(replace(report(at=NOW - 600, hr=60), simulated=True), NOW, 0)) == [0]


def test_an_unchanged_value_with_no_time_is_a_repeat_only_when_the_broker_says_so():
    repeats = Repeats()
    flags = (True, False, True)
    assert [repeats.is_repeat("t", b"{}", timed=False, redelivered=flag) for flag in flags] == [
        False,
        False,
        True,
    ]


_KEYS = st.sampled_from(
    ["hr", "rhythm", "data", "value", "unit", "validity", "time", "bed", "simulated", ""]
) | st.text(max_size=3)
_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=4),
)


@given(st.dictionaries(_KEYS, _JSON, max_size=5) | st.binary())
def test_any_payload_is_read_or_refused(body):
    with suppress(Unreadable):
        read = decode(body)
        assert len(values(read)) == len(read.readings)
        json.dumps(values(read), allow_nan=False, ensure_ascii=False).encode()


@given(reports())
@example(every_signal())
def test_nothing_is_lost_between_simulator_and_decoder(sent):
    received = decode(encode(sent))
    assert essence(received) == essence(sent)
    assert received.simulated
