import json
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from drivers.clinical.site_map import Target, apply_map
from drivers.protocols.mqtt import capture
from drivers.protocols.mqtt.delivery import Repeats
from drivers.protocols.mqtt.names import NAMES
from drivers.protocols.mqtt.payload import MAX_PAYLOAD, read_payload
from drivers.protocols.values import Unreadable
from drivers.simulators.mqtt import encode
from drivers.simulators.mqtt_forms import FORMS
from ops.commands.main import run
from tests.drivers.damage import damaged
from tests.drivers.feeds import NOW, essence, every_signal, report, reports, values


def decode_all(body):
    return read_payload(body if isinstance(body, bytes) else json.dumps(body).encode(), "feed", NOW)


def decode(body):
    (only,) = decode_all(body)
    return only


def observation(code, value, at="2025-06-15T15:06:40Z", **more):
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": {"coding": [{"system": "http://loinc.org", "code": code}]},
        "subject": {"reference": "Patient/p1"},
        "effectiveDateTime": at,
        "valueQuantity": {"value": value},
    } | more


def bundle(*resources):
    return {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}


def vscapture(stamp="15-06-2025 15:06:40", **sent):
    return [{"Timestamp": stamp, "PhysioID": name, "Value": value} for name, value in sent.items()]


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
        b'{"resourceType": "Observation", "effectiveDateTime": "noon"}',
        b'[{"PhysioID": "ECG_HR", "Value": "60", "Timestamp": "06-15-2025 10:00:00"}]',
        b'[{"n": "hr", "v": 60, "t": 1e999}]',
        b'[{"n": "hr", "v": 60, "scale_": 2}]',
        b'[{"hr": 60}, 1]',
        b'{"hr": 60, "time": "yesterday"}',
        b'{"hr": 60, "time": 1e300}',
        b'{"hr": 60, "patient": "\\ud800"}',
        b'{"hr": 60, "bed": true}',
        b'{"a":' * 20 + b"1" + b"}" * 20,
        b"[" * 60_000,
        b'{"hr": 60' + b" " * MAX_PAYLOAD + b"}",
    ],
    ids=lambda payload: repr(payload[:24]),
)
def test_unreadable_payloads(payload):
    with pytest.raises(Unreadable):
        decode(payload)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"hr": -100, "spo2": 127, "flow": -100, "cvp": 32767, "x": 8388607}, [None] * 5),
        ({"hr": 70, "spo2": 0, "pulse": 0, "etco2": 0}, [70, None, None, 0]),
        ({"rr": 0, "temp": 0, "etco2": 0, "cvp": 0}, [None] * 4),
        ({"hr": 0, "art_mean": 0, "cpb_flow": 0, "spo2": 0, "rr": 0}, [0, 0, 0, None, None]),
        ({"pulse": 0, "rr": 0}, [0, 0]),
        (vscapture(BIS="0", BIS_SQI="0", ECG_HR="-"), [None, 0, None]),
        (vscapture(BIS="0", BIS_SQI="95", NOM_TEMP="36,800"), [0, 95, 36.8]),
        (observation("8867-4", 60, dataAbsentReason={}), [None]),
        (observation("8867-4", 60, interpretation=[{"coding": [{"code": "questionable"}]}]), [None]),
        (observation("8867-4", 0, valueQuantity={"value": 30, "comparator": "<"}), [None]),
    ],
)
def test_no_value_is_never_a_number_and_a_possible_arrest_is_never_hidden(body, expected):
    assert list(values(decode(body)).values()) == expected


def test_a_site_names_a_nested_value_by_its_path():
    read = decode({"data": {"pumps": [{"flow": 4500}, {"flow": 300}]}})
    site_map = {"data.pumps.0.flow": Target(signal="cpb_flow", unit="mL/min")}
    mapped = {reading.signal: reading.value for reading in apply_map(read.readings, site_map)}
    assert mapped == {"cpb_flow": 4.5, "data.pumps.1.flow": 300}


@pytest.mark.parametrize(
    "body",
    [
        [{"time": NOW, "hr": 61}, {"time": NOW - 10, "hr": 60}],
        bundle(observation("8867-4", 61), bundle(observation("8867-4", 60, "2025-06-15T17:06:30+02:00"))),
        vscapture(ECG_HR="61") + vscapture("15-06-2025 15:06:30.000", ECG_HR="60"),
        [{"bn": "dev:1:hr", "bt": NOW, "bv": 60, "v": 1}, {"t": -10, "v": 0}],
    ],
    ids=FORMS,
)
def test_several_times_give_several_reports_in_order(body):
    first, second = decode_all(body)
    assert (values(first), values(second)) == ({"hr": 60}, {"hr": 61})
    assert second.device_time - first.device_time == 10


def test_senml_units_and_relative_times():
    earlier, latest = decode_all(
        [
            {"bn": "m1/", "bu": "%", "n": "spo2", "v": 0.97},
            {"n": "fio2", "v": 40},
            {"n": "cvp", "u": "Pa", "v": 1000},
            {"n": "limits/hr", "u": "1/min", "v": 40},
            {"n": "temp", "u": "K", "v": 310.15, "t": -30},
        ]
    )
    assert values(latest) == {"spo2": 97, "fio2": 40, "cvp": 7.5006, "m1/limits/hr": 40}
    assert (values(earlier), earlier.readings[0].device_time) == ({"temp": 37}, NOW - 30)
    assert (latest.device, latest.device_time) == ("m1", None)


def test_fhir_patients_and_withdrawn_values():
    patient = {"resourceType": "Patient", "id": "p1", "identifier": [{"value": "4711"}]}
    assert decode(observation("8867-4", 60)).patient == "p1"
    assert decode(bundle(patient, observation("8867-4", 60))).patient == "4711"
    assert decode_all(bundle(patient, observation("8867-4", 60, status="entered-in-error"))) == []
    with pytest.raises(Unreadable, match="several patients"):
        decode(
            bundle(observation("8867-4", 60), observation("9279-1", 9, subject={"reference": "Patient/p2"}))
        )


def test_a_capture_holds_payloads_of_any_form_and_survives_noise():
    indented = json.dumps(observation("8867-4", 60), indent=1).encode()
    back_to_back = json.dumps(vscapture(ECG_HR="61")).encode() * 2
    data = indented + back_to_back + b"\n" + b"".join(map(capture.as_line, (b'{"hr":\n\xff', indented)))
    outcomes = capture.decode(data, "feed", NOW)
    assert [isinstance(each, list) and values(each[0])["hr"] for each in outcomes] == [60, 61, 61, False, 60]


def test_every_sample_decodes_as_expected(data, capsys):
    folder = data / "feeds/mqtt"
    expected = json.loads((folder / "expected.json").read_text())
    samples = [path for path in folder.glob("*.json") if path.name != "expected.json"]
    assert samples
    for path in samples:
        assert run(["decode", "--protocol", "mqtt", str(path), "--json"]) == 0
        lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
        wanted = expected[path.name]
        if isinstance(wanted, dict):
            if time := wanted.pop("time", None):
                assert {seconds(line["time"]) for line in lines} == {seconds(time)}
            wanted |= dict.fromkeys(wanted.pop("absent"))
            assert {line["code"]: line["value"] for line in lines} == wanted
        else:
            got = {(line["code"], seconds(line["time"])): (line["value"], line["unit"]) for line in lines}
            assert len(got) == len(lines) == len(wanted)
            for code, value, unit, time in wanted:
                number, own = got[code, seconds(time)]
                assert number == value
                assert unit is None or own == {"mm[Hg]": "mmHg", "Cel": "°C"}.get(unit, unit)


def seconds(time):
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time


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
    check(body)


@pytest.mark.parametrize("form", FORMS)
@given(st.data())
def test_a_damaged_payload_is_read_or_refused(form, draws):
    check(draws.draw(damaged(json.loads(encode(report(hr=60, rhythm="AF", spo2=None, paced=1), form)))))


def check(body):
    with suppress(Unreadable):
        for read in decode_all(body):
            assert len(values(read)) == len(read.readings)
            json.dumps([read.readings, read.patient], allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize("form", FORMS)
def test_every_signal_crosses_in_every_form(form):
    received = decode(encode(every_signal(), form))
    assert (values(received), received.device_time, received.simulated) == (values(every_signal()), NOW, True)


@given(reports())
@example(every_signal())
def test_nothing_is_lost_between_simulator_and_decoder(sent):
    assume(all(reading.value not in NAMES["no_value"] and reading.value != 0 for reading in sent.readings))
    received = decode(encode(sent))
    assert essence(received) == essence(sent)
    assert received.simulated
