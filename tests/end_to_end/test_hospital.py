"""A hospital's messages, a monitor and a FHIR record, into a real daemon."""

import json
import time

from drivers.clinical.reading import make_reading
from drivers.clinical.record import Allergy, Notice, PatientRecord, Result
from drivers.simulators.hl7 import Hl7Sender
from drivers.simulators.hospital import HospitalSender
from tests.appliance.rig import NORMAL, report
from tests.end_to_end.site import Site


def notice(kind, bed=None, **record):
    record = PatientRecord(patient="4711", **record)
    return Notice(kind=kind, source="his", record=record, beds=(bed,) if bed else (), sent=time.time())


def potassium(value, status, collected):
    reading = make_reading("potassium", value, source="his", device_time=collected, arrival_time=0)
    return notice("update", results=(Result(id="k", status=status, reading=reading),))


async def test_a_patient_goes_from_theatre_to_icu_with_results_and_allergies(tmp_path):
    patient = {"resourceType": "Patient", "id": "p", "identifier": [{"value": "4711"}]}
    condition = {
        "resourceType": "Condition",
        "id": "c",
        "subject": {"reference": "Patient/p"},
        "code": {"text": "Gout"},
    }
    (tmp_path / "record.ndjson").write_text(f"{json.dumps(patient)}\n{json.dumps(condition)}\n")
    collected = int(time.time()) - 600
    with Site(tmp_path).serving() as site:
        hospital, monitor = HospitalSender("127.0.0.1", site.port), Hl7Sender("127.0.0.1", site.port)
        await hospital.open()
        await monitor.open()
        await hospital.send(notice("admit", "OR-1", allergies=(Allergy(id="1", text="latex"),)))
        await monitor.send(report(NORMAL, bed="OR-1", patient="4711", sent=time.time()))
        await hospital.send(potassium(7.2, "final", collected))
        site.run("record", "import", tmp_path / "record.ndjson")
        theatre = site.bed("OR-1")
        await hospital.send(potassium(4.2, "corrected", collected))
        await hospital.send(notice("transfer", "ICU-1"))
        await monitor.send(report(NORMAL, bed="ICU-1", patient="4711", sent=time.time()))
        icu = site.bed("ICU-1")
        await hospital.send(notice("discharge"))
        assert [bed["patient"] for bed in site.status()["beds"]] == [None, None]
        await hospital.close()
        await monitor.close()
    assert [alarm["rule"] for alarm in theatre["alarms"]] == ["potassium_high"]
    assert (icu["stay"], icu["phase"], icu["alarms"]) == (theatre["stay"], "icu", [])
    assert icu["signals"]["potassium"]["value"] == 4.2
    assert (icu["record"]["allergies"], icu["record"]["conditions"]) == (["latex"], ["Gout"])
    site.run("audit", "verify")
