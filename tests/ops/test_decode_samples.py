"""Captures from real bedside devices, through `vigil decode`, against what their folders list."""

import json
from collections import defaultdict
from datetime import datetime

import pytest
from hypothesis import given, settings

from drivers.protocols.intellivue.codes import UNITS
from ops.commands.main import run
from tests.drivers.devices import outcomes
from tests.drivers.feeds import CUTS, split

S5_CAPTURES = ["level10-numerics-and-waves.raw", "level10-cut-and-repeated.raw", "level9-no-ext2.raw"]
CAPTURES = [
    *(("ge-s5", f"ge-datex-s5/{name}") for name in S5_CAPTURES),
    ("philips-intellivue", "philips-intellivue/mib-rs232-first-minute.raw"),
    ("draeger-medibus", "draeger-medibus/atlan-device-side.raw"),
    ("draeger-medibus", "draeger-medibus/worked-example-measured.raw"),
    ("bis", "simple-serial/bis-vista-rejoined.txt"),
    ("bis", "simple-serial/bis-vista-no-signal-damaged.txt"),
    ("masimo", "simple-serial/masimo-ascii1.txt"),
]


@pytest.fixture
def sample(data, capsys):
    """What is listed for a capture, its lines by kind, and its counts of frames."""

    def decode(protocol, name):
        path = data / "feeds" / name
        assert run(["decode", "--protocol", protocol, str(path), "--json", "--events"]) == 0
        out, err = capsys.readouterr()
        lines = defaultdict(list)
        for line in map(json.loads, out.splitlines()):
            lines[line.get("kind", "reading")].append(line)
        return json.loads((path.parent / "expected.json").read_text())[path.name], lines, err.splitlines()[0]

    return decode


def rows(readings, layout):
    """Values by code, for each time as `layout` writes it."""
    found = defaultdict(dict)
    for line in readings:
        found[datetime.fromisoformat(line["time"]).strftime(layout)][line["code"]] = line["value"]
    return found


@pytest.mark.parametrize(("protocol", "name"), CAPTURES)
def test_splitting_changes_nothing(data, protocol, name):
    stream = (data / "feeds" / name).read_bytes()
    whole = outcomes(protocol, stream)
    assert outcomes(protocol, *split(stream, range(0, len(stream), 1 + len(stream) // 6000))) == whole

    @settings(max_examples=5)
    @given(CUTS)
    def anywhere(cuts):
        assert outcomes(protocol, *split(stream, cuts)) == whole

    anywhere()


@pytest.mark.parametrize("name", S5_CAPTURES)
def test_ge_s5(sample, name):
    listed, lines, counts = sample("ge-s5", f"ge-datex-s5/{name}")
    assert counts == f"{listed['good_frames']} good frames, {listed['rejected_fragments']} rejected"
    rates = [(line["time"][:19], line["value"]) for line in lines["reading"] if line["signal"] == "hr"]
    assert len(rates) == listed["numeric_records"]
    for record in listed["records"]:
        assert rates[record["index"]] == (record["monitor_time"], record["basic"]["ecg"]["hr"])


def test_intellivue(sample):
    listed, lines, counts = sample("philips-intellivue", "philips-intellivue/mib-rs232-first-minute.raw")
    assert counts == f"{listed['good_frames']} good frames, {listed['crc_failures']} rejected"
    created, (granted,), (device,) = listed["mds_create_event"], lines["association"], lines["device"]
    assert granted | {"first_byte": "0E"} == listed["association"] | {"kind": "association"}
    assert device["model"] == f"{created['manufacturer']} {created['model']}"
    assert (device["mode"], device["bed_label"] or "") == (created["operating_mode"], created["bed_label"])
    size = len(listed["polls"][0]["values"])
    assert len(lines["reading"]) == size * listed["numeric_polls_with_values"]
    for poll, found in zip(listed["polls"], (lines["reading"][:size], lines["reading"][-size:]), strict=True):
        assert [(line["code"], line["value"], line["unit"]) for line in found] == [
            (each["physio"], None if each["value"] == "NaN" else each["value"], UNITS[int(each["unit"], 16)])
            for each in poll["values"]
        ]
        (rate,) = (line for line in found if line["signal"] == "hr")
        since = datetime.fromisoformat(rate["time"]) - datetime.fromisoformat(created["date_time"] + "Z")
        assert since.total_seconds() == (poll["relative_time"] - created["relative_time"]) / 8000


def test_intellivue_announcement(sample):
    listed, lines, _ = sample("philips-intellivue", "philips-intellivue/udp-connect-indication.bin")
    assert lines == {"announcement": [{"kind": "announcement", "event_type": listed["event_type"]}]}


def test_medibus_handshake_and_curves(sample):
    listed, lines, counts = sample("draeger-medibus", "draeger-medibus/atlan-device-side.raw")
    framed = len(listed["responses"]) + len(listed["commands_from_device"])
    assert counts == f"{framed + len(lines['samples'])} good frames, 0 rejected"
    assert lines["device"] == [{"kind": "device", **listed["device"]}]
    assert lines["curves"][0]["offered"] == listed["realtime_config"]
    samples = [
        list(line["in_order_offered"].values()) for line in lines["samples"] if line["in_order_offered"]
    ]
    assert (len(samples), samples[0], samples[-1]) == (
        listed["realtime_records"],
        listed["first"],
        listed["last"],
    )
    assert sum(line["inspiration"] for line in lines["samples"]) == listed["inspiration_marks"]
    assert not lines["reading"]


def test_medibus_values(sample):
    listed, lines, _ = sample("draeger-medibus", "draeger-medibus/worked-example-measured.raw")
    assert {line["code"]: line["value"] for line in lines["reading"]} == listed
    assert [line["signal"] for line in lines["reading"]] == ["spo2", "pulse"]


def bis_rows(lines):
    found = rows(lines["reading"], "%m/%d/%Y %H:%M:%S")
    return [
        {"time": time, **{name: row[name.upper()] for name in ("bis", "sqi", "emg", "sr", "sef")}}
        for time, row in found.items()
    ]


def test_bis(sample):
    listed, lines, _ = sample("bis", "simple-serial/bis-vista-rejoined.txt")
    assert bis_rows(lines) == listed


def test_bis_with_no_signal_and_damaged_rows(sample):
    listed, lines, _ = sample("bis", "simple-serial/bis-vista-no-signal-damaged.txt")
    assert bis_rows(lines) == [row | {"bis": None} for row in listed["intact_rows"]]


def test_masimo(sample):
    listed, lines, _ = sample("masimo", "simple-serial/masimo-ascii1.txt")
    found = rows(lines["reading"], "%m/%d/%y %H:%M:%S")
    assert [(time, row["SPO2"], row["BPM"], row.get("PI")) for time, row in found.items()] == [
        (row["time"], row["spo2"], row["pulse"], row["pi"]) for row in listed
    ]
    assert [line["key"] for line in lines["alarm"]] == [
        f"exc.{faults:03X}" for row in listed if (faults := int(row["exc"], 16) & ~0x800)
    ]
