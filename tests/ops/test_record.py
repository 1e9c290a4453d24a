import json

import pytest

from ops.commands.main import run
from tests.drivers.test_fhir_records import RESOURCES, about, patient
from tests.end_to_end.site import Site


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
    recording = tmp_path / "vitals.csv"
    recording.write_text("t_s,hr\n0,60\n")
    with Site(tmp_path).serving() as site:
        site.simulate(recording, "ICU-1", "--patient", "4711")
        filed = json.loads(site.run("record", "import", source, "--patient", "4711", "--json").stdout)
        assert (filed["bed"], filed["conditions"]) == ("ICU-1", 301)
        assert site.bed("ICU-1")["signals"]["age"]["value"] >= 75
        refused = site.run("record", "import", source, "--patient", "4712", status=1)
        assert refused.stderr == "vigil: patient 4712 has no stay here\n"
