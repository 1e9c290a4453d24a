import json

import pytest

from drivers.simulators.broker import find_mosquitto, mosquitto
from ops.commands.main import run
from tests.conftest import unavailable
from tests.drivers.test_fhir_records import RESOURCES, about, patient
from tests.drivers.test_mqtt_decoding import observation
from tests.drivers.test_mqtt_feed import send
from tests.end_to_end.site import Site, eventually


@pytest.fixture
def source(tmp_path):
    """Two patients. The first has a record that takes several requests."""
    history = [about("Condition", f"{number} " + "é" * 200) for number in range(300)]
    folder = tmp_path / "export"
    folder.mkdir()
    (folder / "a.ndjson").write_text("\n".join(map(json.dumps, RESOURCES + history)))
    (folder / "b.json").write_text(json.dumps(patient("4712", "p2")))
    (folder / "README.md").write_text("Not FHIR.")
    return folder


def test_show_needs_no_daemon_and_writes_nothing(source, tmp_path, capsys):
    command = ["record", "show", str(source), "--state", str(tmp_path / "state")]
    assert run([*command, "--json"]) == 0
    first, second = json.loads(capsys.readouterr().out)["patients"]
    assert (first["results"][1]["signal"], first["results"][1]["value"]) == ("haemoglobin", 90)
    assert (second["patient"], second["allergies"]) == ("4712", [])
    assert run([*command, "--patient", "p1"]) == 0
    shown = capsys.readouterr().out
    for line in ("penicillin, rash, severe", "morphine + saline, 0.5 mg, IV", "creatinine: >176.8 µmol/L"):
        assert line in shown
    assert "4712" not in shown
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "choose one patient with --patient; it has 4711, 4712"),
        (["--patient", "9"], 2, "no patient has the id '9'"),
        (["--patient", "N1"], 2, "2 different patients"),
        (["--patient", "4711"], 1, "no daemon is running"),
    ],
)
def test_import_refuses_in_one_line(source, tmp_path, capsys, arguments, status, message):
    assert run(["record", "import", str(source), "--state", str(tmp_path), *arguments]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_import_reaches_the_patient_s_stay_and_no_other(source, tmp_path):
    if find_mosquitto() is None:
        unavailable("Mosquitto is not installed")
    feed = '[[feeds]]\nprotocol = "mqtt"\nconnect = "127.0.0.1:{}"\nbed = "ICU-1"\n'
    with mosquitto() as port, Site(tmp_path, more=feed.format(port)).serving() as site:
        eventually(lambda: site.status()["feeds"][-1]["connected"])
        send(port, observation("8867-4", 60, None))
        eventually(lambda: site.bed("ICU-1")["patient"] == "p1")
        filed = json.loads(site.run("record", "import", source, "--patient", "4711", "--json").stdout)
        assert (filed["bed"], filed["conditions"]) == ("ICU-1", 301)
        assert site.bed("ICU-1")["signals"]["age"]["value"] >= 75
        refused = site.run("record", "import", source, "--patient", "4712", status=1)
        assert refused.stderr == "vigil: patient 4712 has no stay here\n"
