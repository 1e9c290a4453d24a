"""Messages that other people's monitors and hospital systems wrote."""

import json

import hl7
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import Event
from drivers.clinical.record import Notice
from drivers.protocols.hl7 import capture
from drivers.protocols.hl7.message import first, parse
from drivers.protocols.hl7.mllp import Framer, frame
from drivers.protocols.values import Unreadable, number
from tests.drivers.feeds import CUTS, NOW, by_signal, split, values
from tests.drivers.hl7_messages import sample


@pytest.fixture(scope="module")
def listed(data):
    """Each file's name, its bytes as a stream, and the messages listed for it."""
    folder = data / "feeds/hl7"
    expected = json.loads((folder / "expected.json").read_text())
    paths = sorted([*folder.glob("*.mllp"), *folder.glob("*.hl7")])
    assert paths
    streams = [path.read_bytes() if path.suffix == ".mllp" else frame(path.read_bytes()) for path in paths]
    return [(path.name, stream, expected[path.name]) for path, stream in zip(paths, streams, strict=True)]


def unframed(pieces):
    framer = Framer()
    return [item for piece in pieces for item in framer.feed(piece)] + framer.finish()


def field(segment, place):
    return segment[place] if place < len(segment) else ""


def test_every_sample_splits_as_listed_and_as_python_hl7_does(listed):
    for name, stream, messages in listed:
        for raw, expected in zip(unframed(split(stream, range(len(stream)))), messages, strict=True):
            ours = parse(raw)
            header = [field(ours.header, place) for place in (9, 10, 12, 7)]
            assert header == [expected[key] for key in ("type", "control_id", "version", "sent")], name
            assert ours.text(first(ours.segments, "PID"), 3) == (expected["patient_id"] or "")
            assert field(first(ours.segments, "PV1"), 3) == (expected["location"] or "")
            rows = [segment for segment in ours.segments if segment[0] == "OBX"]
            for row, (code, _, sub_id, value, *_) in zip(rows, expected["obx"], strict=True):
                sent = field(row, 5)
                assert (ours.text(row, 3), field(row, 4)) == (code, sub_id)
                assert value in (sent or None, number(sent))
            text = raw.decode("utf-8-sig").replace("\r\n", "\r").replace("\n", "\r")
            theirs = [segment for segment in hl7.parse(text) if str(segment[0]) == "OBX"]
            assert [row[5] for row in rows] == [str(row[5]) for row in theirs]


@given(cuts=CUTS)
def test_no_sample_depends_on_how_it_is_split(listed, cuts):
    for _, stream, _ in listed:
        assert unframed(split(stream, cuts)) == unframed([stream])


def test_every_number_that_a_monitor_measured_is_a_reading(listed):
    for name, stream, messages in listed:
        for outcome, expected in zip(capture.decode(stream, "feed", NOW), messages, strict=True):
            assert all(isinstance(each, Notice) == name.endswith(".hl7") for each in outcome)
            if name.endswith(".hl7") or not any(report.readings for report in outcome):
                continue
            read = [(reading.code, reading.value) for reading in outcome[0].readings]
            for code, text, _, value, unit, *_ in expected["obx"]:
                if (
                    isinstance(value, int | float) and value != -100 and unit != "266560"
                ):  # Not in Fahrenheit.
                    assert {(text if code == "0" else code, each) for each in (value, str(value))} & set(read)


@given(st.lists(st.tuples(st.integers(0, 9000), st.sampled_from([*b"|^~\\&\r\n09.-<eX", 0xFF])), max_size=40))
def test_a_damaged_sample_is_read_or_refused(listed, edits):
    for _, stream, _ in listed:
        damaged = bytearray(stream)
        for place, byte in edits:
            damaged[place % len(damaged)] = byte
        for outcome in capture.decode(bytes(damaged), "feed", NOW):
            for each in [] if isinstance(outcome, Unreadable) else outcome:
                assert isinstance(each, Notice) or len(values(each)) == len(each.readings)


def measured(data, name):
    return [report for report in sample(data, name) if report.readings]


@pytest.mark.parametrize(
    ("name", "index", "expected"),
    [
        (
            "nihon-kohden-bsm3562.mllp",
            0,
            {"hr": 80, "spo2": 98, "art_mean": 91, "cvp": 8, "nibp_sys": 136, "temp": 37},
        ),
        (
            "mindray-n-series.mllp",
            0,
            {"hr": 78, "rr": 16, "art_sys": 95, "art_dia": 37, "art_mean": 56, "spo2": 100},
        ),
        ("mindray-egateway-demo.mllp", 0, {"hr": 87, "art_mean": 93, "rr": 20, "temp": 37}),
        ("mindray-umec10.mllp", 1, {"nibp_sys": None, "nibp_mean": None}),
        ("mindray-umec10.mllp", 2, {"nibp_sys": 120, "nibp_dia": 80, "nibp_mean": 93}),
        ("philips-efficia.mllp", 0, {"hr": 60, "spo2": 96, "pulse": 59, "rr": 20}),
        ("philips-efficia.mllp", 3, {"hr": 60, "spo2": None, "pulse": None}),
        ("philips-information-center.mllp", 0, {"hr": 87, "rr": None}),
        ("ge-b40.mllp", 0, {"hr": 68, "pulse": 67, "spo2": 97}),
    ],
)
def test_real_monitors(data, name, index, expected):
    assert values(measured(data, name)[index]).items() >= expected.items()


def test_a_real_demo_message_is_simulated_and_its_cuff_is_old(data):
    (report,) = sample(data, "mindray-vs900-demo.mllp")
    assert report.simulated
    assert report.device_time - by_signal(report)["nibp_sys"].device_time == 333


def test_real_alarms(data):
    (lead_off,) = sample(data, "mindray-pcd04-lead-off.mllp")
    (alarm,) = lead_off.alarms
    assert (alarm.event, alarm.priority, alarm.technical, alarm.active) == (
        Event.LEADS_OFF,
        "low",
        True,
        True,
    )
    assert (lead_off.bed_names[0], lead_off.readings) == ("HDU^507^3", ())
    late = sample(data, "philips-efficia.mllp")[0]
    assert (late.patient, late.readings, late.alarms[0].priority) == (None, (), "medium")
    last = sample(data, "mindray-umec10.mllp")[-1]
    assert last.all_alarms
    assert sorted((each.priority, each.technical) for each in last.alarms) == [
        ("high", False),
        ("low", True),
        ("low", True),
    ]


def test_hospital_samples(data):
    admit, transfer, merge, pending, glucose, order, drug = (
        sample(data, f"{name}.hl7")[0]
        for name in ("adt-a01", "adt-a02", "adt-a40", "lab-oru-pending", "lab-oru-sn", "orm-o01", "rde-o11")
    )
    assert (admit.kind, admit.beds[0], admit.record.name) == ("admit", "PREOP^101^1", "DONALD DUCK")
    assert (transfer.kind, transfer.beds[-1], transfer.record.results) == ("transfer", "Bed 03", ())
    assert (merge.kind, merge.record.patient, merge.other_patient) == ("merge", "12345", "56789")
    assert [result.status for result in pending.record.results[:2]] == ["pending", "preliminary"]
    assert len({result.id for result in pending.record.results}) == 10
    assert glucose.record.results[0].reading[:2] == ("glucose", pytest.approx(10.1, abs=0.01))
    assert [(each.id, each.code) for each in order.record.orders] == [("88502218", "24317-0")]
    assert [(each.dose, each.unit, each.route) for each in drug.record.prescriptions] == [(5, "mg/hr", "IV")]
