import json
import subprocess
import sys

import pytest

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.record import Allergy, Notice, PatientRecord, Result
from drivers.protocols.captures import DECODERS
from drivers.protocols.hl7.mllp import frame
from drivers.protocols.medibus import frames as medibus
from drivers.simulators import ge_s5, hl7, mqtt
from drivers.transports.settings import PROTOCOLS
from ops.commands.main import run
from tests.conftest import ROOT
from tests.drivers.feeds import report

FIRST, SECOND = report(hr=60), report(hr=None)
HL7 = [hl7.encode(each, "1") for each in (FIRST, SECOND)]


@pytest.fixture
def decode(tmp_path, capsys):
    def command(protocol, content, *options):
        (tmp_path / "capture").write_bytes(content)
        status = run(["decode", "--protocol", protocol, str(tmp_path / "capture"), *options])
        return status, *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("protocol", "content"),
    [
        ("hl7", frame(HL7[0]) + b"noise" + frame(HL7[1])),
        ("hl7", b"noise\n" + b"".join(b"\xef\xbb\xbf" + each.replace(b"\r", b"\n") for each in HL7)),
        ("mqtt", mqtt.encode(FIRST) + b"\nnoise\n\n" + mqtt.encode(SECOND)),
        ("ge-s5", ge_s5.encode(FIRST) + b"noise" + ge_s5.encode(SECOND)),
    ],
    ids=["framed", "unframed", "mqtt", "ge-s5"],
)
def test_json_lines_and_counts(decode, protocol, content):
    status, out, err = decode(protocol, content, "--json", "--state", "unused")
    first, second = map(json.loads, out.splitlines())
    assert (
        first.items()
        >= {"signal": "hr", "value": 60, "unit": "/min", "time": "2025-06-15T15:06:40+00:00"}.items()
    )
    assert (first["bed"], first["patient"]) == ((None, None) if protocol == "ge-s5" else ("ICU-1", "P1"))
    assert first["code"]
    assert (status, second["value"], err.splitlines()[0]) == (0, None, "2 good frames, 1 rejected")


def test_readable_output_cannot_move_the_cursor(decode):
    status, out, _ = decode(
        "mqtt", json.dumps({"bed": "B1", "hr": 60, "rhythm": "\x1b[2J"}, indent=2).encode()
    )
    assert status == 0
    assert "bed B1" in out
    assert "60 /min" in out
    assert "\x1b" not in out


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("content", [b"", bytes(range(256))], ids=["empty", "noise"])
def test_nothing_decodable_is_one_line_and_status_2(decode, protocol, content):
    status, out, err = decode(protocol, content, "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "capture: nothing decodes" in err


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


def test_alarms_are_shown_but_are_json_lines_only_on_request(decode):
    capture = ge_s5.encode_alarms([DeviceAlarm(key="", text="Asystole", priority="high")], 0)
    assert decode("ge-s5", capture, "--json")[:2] == (0, "")
    (line,) = lines(decode("ge-s5", capture, "--json", "--events")[1])
    assert line.items() >= {"kind": "alarm", "text": "Asystole", "event": "asystole", "active": True}.items()
    assert "Asystole (high, asystole)" in decode("ge-s5", capture)[1]


def test_a_notice_gives_its_results_as_readings(decode, monkeypatch):
    (reading,) = report(lactate=4.5).readings
    results = [Result(id="1", status=status, reading=reading) for status in ("final", "withdrawn")]
    record = PatientRecord(patient="P1", results=results, allergies=[Allergy(id="a", text="penicillin")])
    notice = Notice(kind="admit", source="hl7", record=record, beds=("ICU^^1", "1"))
    monkeypatch.setitem(DECODERS, "hl7", lambda *_: [[notice]])
    plain = lines(decode("hl7", b"", "--json")[1])
    assert [(each["signal"], each["value"], each["bed"], each["patient"]) for each in plain] == [
        ("lactate", 4.5, "1", "P1"),
        ("lactate", None, "1", "P1"),
    ]
    first, *rest = lines(decode("hl7", b"", "--json", "--events")[1])
    assert (first["kind"], first["notice"], rest) == ("notice", "admit", plain)
    text = decode("hl7", b"")[1]
    assert all(part in text for part in ("patient P1, admit", "penicillin (active)", "4.5 mmol/L"))


def test_a_feed_s_site_map_is_applied(decode, tmp_path):
    feed = (
        '[[feeds]]\nprotocol = "draeger-medibus"\nname = "{0}"\nport = "/{0}"\nbed = "1"\nmap = {{ {1} }}\n'
    )
    config = tmp_path / "site.toml"
    config.write_text(
        '[[beds]]\nname = "1"\nsetting = "icu"\n' + feed.format("a", 'B9 = "cpb_flow"') + feed.format("b", "")
    )
    capture, options = medibus.frame(medibus.RESPONSE, 0x24, b"B9 4.5"), ("--json", "--config", str(config))
    for name, signal in (("a", "cpb_flow"), ("b", "B9")):
        (line,) = lines(decode("draeger-medibus", capture, *options, "--feed", name)[1])
        assert (line["signal"], line["value"]) == (signal, 4.5)
    for protocol, given, message in (
        ("draeger-medibus", options, "with --feed; it has a, b"),
        ("bis", options, "no feed speaks bis"),
        ("bis", ("--feed", "a"), "--feed needs --config"),
    ):
        status, _, err = decode(protocol, capture, *given)
        assert (status, message in err) == (2, True)


def test_feeds_and_commands_import_nothing_heavy():
    modules = "drivers.transports.catalogue, ops.commands.simulate"
    script = f"import sys, {modules}; print(sorted({{'numpy', 'pyarrow', 'hl7'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"
