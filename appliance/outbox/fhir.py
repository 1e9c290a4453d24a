"""A signed observation as a FHIR R4 resource."""

from pydantic import JsonValue

from appliance.gate.statement import Statement
from appliance.tools.observation import Quantity, WriteObservation

Resource = dict[str, JsonValue]

_LOINC = {"hr": "8867-4", "rr": "9279-1", "spo2": "59408-5", "temp": "8310-5"} | dict.fromkeys(
    ("art_mean", "nibp_mean"), "8478-0"
)
_UCUM = {
    "/min": "/min",
    "%": "%",
    "mmHg": "mm[Hg]",
    "°C": "Cel",
    "L/min": "L/min",
    "mmol/L": "mmol/L",
    "g/L": "g/L",
}
_TEST_DATA: Resource = {
    "system": "http://terminology.hl7.org/CodeSystem/v3-ActReason",
    "code": "HTEST",
    "display": "test health data",
}


def observation(action: WriteObservation, statement: Statement) -> Resource:
    subject, clinician = statement.subject, statement.clinician
    if subject is None:
        raise ValueError("an observation needs a patient")
    stay: Resource = {"system": "urn:vigil:stay", "value": subject.stay}
    resource: Resource = {
        "resourceType": "Observation",
        "id": statement.proposal,
        "identifier": [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{statement.proposal}"}],
        "status": "final",
        "code": {
            "coding": [{"system": "urn:vigil:code", "code": "assessment"}],
            "text": "SIMULATED assessment" if subject.simulated else "Signed assessment",
        },
        "subject": {"type": "Patient", "identifier": {"value": subject.patient} if subject.patient else stay},
        "encounter": {"identifier": stay, "display": f"Bed {subject.bed}"},
        "effectiveDateTime": action.effective,
        "issued": statement.signed,
        "performer": [
            {
                "type": "Practitioner",
                "identifier": {"system": "urn:vigil:user", "value": clinician.user},
                "display": clinician.name,
            }
        ],
        "valueString": action.assessment,
    }
    if subject.simulated:
        resource["meta"] = {"security": [_TEST_DATA]}
    if action.note:
        resource["note"] = [{"authorString": clinician.name, "time": statement.signed, "text": action.note}]
    if action.values:
        resource["component"] = [_component(value) for value in action.values]
    return resource


def _component(quantity: Quantity) -> Resource:
    coding: list[JsonValue] = [{"system": "urn:vigil:code", "code": quantity.name}]
    if quantity.name in _LOINC:
        coding.append({"system": "http://loinc.org", "code": _LOINC[quantity.name]})
    value: Resource = {"value": quantity.value}
    if quantity.unit in _UCUM:
        value |= {"unit": quantity.unit, "system": "http://unitsofmeasure.org", "code": _UCUM[quantity.unit]}
    # A component has no time of its own, so one that is older than the observation says so.
    text = str(quantity) if quantity.age_s >= 60 else quantity.label
    return {"code": {"coding": coding, "text": text}, "valueQuantity": value}
