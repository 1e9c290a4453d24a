import json
import subprocess
import sys

import pytest

from drivers.protocols.hl7.mllp import frame
from drivers.simulators import ge_s5, hl7, mqtt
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


@pytest.mark.parametrize("protocol", ["hl7", "mqtt", "ge-s5"])
@pytest.mark.parametrize("content", [b"", bytes(range(256))], ids=["empty", "noise"])
def test_nothing_decodable_is_one_line_and_status_2(decode, protocol, content):
    status, out, err = decode(protocol, content, "--json")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "capture: nothing decodes" in err


def test_feeds_and_commands_import_nothing_heavy():
    modules = (
        "drivers.transports.hl7, drivers.transports.mqtt, drivers.transports.ge_s5, ops.commands.simulate"
    )
    script = f"import sys, {modules}; print(sorted({{'numpy', 'pyarrow', 'hl7'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) == "[]\n"
