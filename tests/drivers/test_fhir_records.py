import gzip
import json
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.errors import InputError
from drivers.clinical.record import PatientRecord
from drivers.protocols.fhir import files
from drivers.protocols.fhir.files import open_records
from drivers.protocols.fhir.records import FIELDS, pieces
from tests.drivers.damage import damaged
from tests.drivers.feeds import NOW
from tests.drivers.test_mqtt_decoding import bundle, observation


def coded(code, **more):
    return {"coding": [{"code": code, **more}]}


def patient(number, resource_id="p1"):
    return {
        "resourceType": "Patient",
        "id": resource_id,
        "identifier": [
            {"type": coded("SS"), "value": "999"},
            {"value": "N1"},
            {"type": coded("MR"), "value": number},
        ],
        "name": [{"use": "maiden", "family": "Roe"}, {"use": "official", "given": ["Zoë"], "family": "Doe"}],
        "birthDate": "1950-02-03",
        "gender": "female",
    }


def about(kind, name="", **more):
    subject = "patient" if kind == "AllergyIntolerance" else "subject"
    return {"resourceType": kind, subject: {"reference": "Patient/p1"}, "code": {"text": name}} | more


RESOURCES = [
    about(
        "AllergyIntolerance",
        "penicillin",
        reaction=[{"manifestation": [{"text": "rash"}], "severity": "mild"}, {"severity": "severe"}],
    ),
    about("AllergyIntolerance", "latex", verificationStatus=coded("refuted"), clinicalStatus=coded("active")),
    about("AllergyIntolerance", code=coded("716186003", display="No known allergy")),
    about("Condition", "angina", onsetDateTime="2019", clinicalStatus=coded("resolved")),
    about("Procedure", "CABG", status="completed", performedPeriod={"start": "2025-06-15T17:06:40+02:00"}),
    about("ServiceRequest", "echo", status="active", intent="order"),
    about("ServiceRequest", "CT", status="draft"),
    about(
        "MedicationRequest",
        medicationReference={"reference": "https://ehr.example/fhir/Medication/mix/_history/2"},
        dosageInstruction=[
            {"route": {"text": "IV"}, "doseAndRate": [{"doseQuantity": {"value": 0.5, "unit": "mg"}}]}
        ],
    ),
    about(
        "MedicationAdministration",
        status="not-done",
        medicationReference={"reference": "#m"},
        contained=[{"resourceType": "Medication", "id": "m", "code": {"text": "heparin"}}],
    ),
    {
        "resourceType": "Medication",
        "id": "mix",
        "ingredient": [
            {"itemReference": {"reference": "Medication/m1"}},
            {"itemCodeableConcept": {"text": "saline"}},
        ],
    },
    {"resourceType": "Medication", "id": "m1", "code": coded("1", display="morphine")},
    observation(
        "2160-0", 0, status="amended", valueQuantity={"value": 2, "code": "mg/dL", "comparator": ">"}
    ),
    observation("718-7", 0, "2025-06-14", valueQuantity={"value": 9, "unit": "g per 100 mL", "code": "g/dL"}),
    observation("2345-7", 100, "2025-06-13"),
    observation("2823-3", 7, None),
    patient("4711"),
    {"resourceType": "Encounter"},
]
BUNDLE = json.dumps(bundle(*RESOURCES), indent=1, ensure_ascii=False)
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in RESOURCES)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("fhir") / "record.json"

    def read(content):
        content = json.dumps(content) if isinstance(content, dict | list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_records(path, NOW)

    return read


def test_every_part_of_a_record(read):
    (record,), unused = read(BUNDLE)
    assert (record.patient, record.other_ids) == ("4711", ("N1", "p1"))
    assert (record.name, record.birth_date, record.sex) == ("Zoë Doe", date(1950, 2, 3), "female")
    assert [(each.text, each.status, each.reaction, each.severity) for each in record.allergies] == [
        ("penicillin", "active", "rash", "severe"),
        ("latex", "withdrawn", "", ""),
    ]
    assert [
        (each.text, each.status, each.time) for each in record.conditions + record.procedures + record.orders
    ] == [
        ("angina", "completed", 1546300800),
        ("CABG", "completed", NOW),
        ("echo", "active", None),
    ]
    medicines = record.prescriptions + record.administrations
    assert [(each.text, each.status, each.dose, each.unit, each.route) for each in medicines] == [
        ("morphine + saline", "active", 0.5, "mg", "IV"),
        ("heparin", "withdrawn", None, "", ""),
    ]
    assert [
        (each.reading.signal, each.reading.value, each.status, each.bound) for each in record.results
    ] == [
        ("glucose", None, "final", None),
        ("haemoglobin", 90, "final", None),
        ("creatinine", None, "corrected", (">", 176.8)),
    ]
    assert unused == {"AllergyIntolerance": 1, "ServiceRequest": 1, "Observation": 1, "Encounter": 1}


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        RESOURCES,
        f"{LINES}\n\n{LINES}\n".replace("\n", "\r\n"),
        gzip.compress(LINES.encode()),
        *(BUNDLE.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
    ],
    ids=range(7),
)
def test_a_record_reads_the_same_however_it_was_saved(read, content):
    assert read(content).patients == read(BUNDLE).patients


def test_patients_are_kept_apart_even_when_bundles_reuse_an_id(read):
    first, second = (bundle(patient(number), about("Condition", number)) for number in "AB")
    stranger = about("Condition", "C", subject={"reference": "Patient?identifier=urn:mrn|C"})
    group = about("Condition", "D", subject={"reference": "Group/p1"})
    records = read([first, second, stranger, group]).patients
    assert [(each.patient, [item.text for item in each.conditions]) for each in records] == [
        (number, [number]) for number in "ABC"
    ]
    with pytest.raises(InputError, match="either of two patients"):
        read([first, second, about("Condition", "whose?")])


def test_a_server_s_row_number_is_not_taken_for_a_hospital_number(read):
    assert read(patient("4711", "12")).patients[0].other_ids == ("N1",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no FHIR resource here is about a patient"),
        (LINES + '\n{"resourceType": oops}', f"line {len(RESOURCES) + 1}: not valid JSON"),
        ('\n{"hr": 60}', "line 2: not a FHIR resource"),
        (LINES.replace("1950-02-03", "03/02/1950"), "patient 4711: birthDate is not like"),
        (
            about("Condition", id="c1", onsetDateTime="03/02/2019"),
            "Condition/c1: .* time is not like",
        ),
        ("[" * 100_000, "nested too deeply"),
        (bundle(bundle(bundle(bundle(bundle())))), "nested more than 4 deep"),
        (gzip.compress(LINES.encode())[:-20], "damaged or cut short"),
    ],
    ids=range(8),
)
def test_a_fault_names_its_place(read, content, message):
    with pytest.raises(InputError, match=f"record.json.*{message}"):
        read(content)


@pytest.mark.parametrize(("limit", "size"), [("MAX_BYTES", len(LINES) - 1), ("MAX_RESOURCES", 5)])
def test_limits_apply_after_unpacking(read, monkeypatch, limit, size):
    monkeypatch.setattr(files, limit, size)
    with pytest.raises(InputError, match="export fewer patients"):
        read(gzip.compress(LINES.encode()))


@given(damaged(RESOURCES) | st.binary())
def test_anything_is_read_or_refused(read, content):
    with suppress(InputError):
        for record in read(content).patients:
            assert PatientRecord.model_validate_json(record.model_dump_json()) == record


def test_the_mimic_folder(data):
    records = open_records(data / "fhir/mimic4_demo", NOW).patients
    assert sorted(each.patient for each in records) == [
        "10006580",
        "10007058",
        "10009049",
        "10015272",
        "10022281",
    ]
    orders = [order for each in records for order in each.prescriptions]
    assert any("Nitroglycerin" in order.text for order in orders)
    assert not any(order.text.startswith("Medication/") for order in orders)
    readings = [result.reading for each in records for result in each.results]
    temperatures = [each.value for each in readings if each.signal == "temp" and each.value]
    assert temperatures and all(35 < value < 41 for value in temperatures)


@pytest.mark.parametrize(
    "name", ["atrial_fibrillation", "cardiac_arrest", "heart_failure", "myocardial_infarction"]
)
def test_a_synthea_bundle_is_cut_into_small_pieces_newest_last(data, name):
    (record,) = open_records(data / f"fhir/synthea/{name}.json.gz", NOW).patients
    assert any(name.replace("_", " ") in each.text.lower() for each in record.conditions)
    cut = list(pieces(record, 4096))
    assert len(cut) > 1 and all(len(each.model_dump_json().encode()) <= 4096 for each in cut)
    for field in FIELDS:
        assert tuple(item for each in cut for item in getattr(each, field)) == getattr(record, field)
    times = [result.reading.device_time for each in cut for result in each.results]
    assert times == sorted(times)
