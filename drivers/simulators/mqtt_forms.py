"""A report in each form of MQTT payload, marked as simulated."""

from collections.abc import Callable
from datetime import UTC, datetime

from drivers.clinical.reading import Reading, Report, Validity
from drivers.clinical.signals import SIGNALS
from drivers.protocols.fhir.terms import TERMS
from drivers.protocols.hl7.codes import code_for

_OUR_SYSTEM = "urn:vigil:signal"
_TEST_DATA = {"system": "http://terminology.hl7.org/CodeSystem/v3-ActReason", "code": "HTEST"}


def _flat(report: Report) -> object:
    about = {
        "timestamp": _iso(report.device_time),
        "bed": report.bed,
        "patient_id": report.patient,
        "device_id": report.device or None,
    }
    return {
        "simulated": True,
        **{name: value for name, value in about.items() if value is not None},
        **{reading.signal: _member(reading, report) for reading in report.readings},
    }


def _member(reading: Reading, report: Report) -> object:
    """The bare value, or an object when there is more to say."""
    more = {
        "unit": reading.signal not in SIGNALS and reading.unit,
        "time": reading.device_time != report.device_time and _iso(reading.device_time),
        "validity": reading.validity not in (Validity.VALID, Validity.INVALID) and reading.validity,
    }
    said = {name: value for name, value in more.items() if value}
    return {"value": reading.value, **said} if said else reading.value


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()


def _fhir(report: Report) -> object:
    """FHIR names no bed, so the topic must."""
    entries = [{"resource": _observation(reading, report)} for reading in report.readings]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def _observation(reading: Reading, report: Report) -> object:
    members = {
        "resourceType": "Observation",
        "meta": {"security": [_TEST_DATA]},
        "status": "final",
        "code": {"coding": _codings(reading.signal)},
        "subject": report.patient and {"identifier": {"value": report.patient}},
        "effectiveDateTime": _iso(reading.device_time),
        "valueQuantity": isinstance(reading.value, float)
        and {"value": reading.value, "unit": reading.unit or "1"},
        "valueString": isinstance(reading.value, str) and reading.value,
        "dataAbsentReason": reading.value is None and {"text": reading.validity},
    }
    return {name: member for name, member in members.items() if member}


def _codings(signal: str) -> list[dict[str, str]]:
    """Standard codes where there are any, else our own name."""
    codes = {url: code for url, system in TERMS["systems"].items() if (code := code_for(system, signal))}
    standard = [{"system": url, "code": code} for url, code in codes.items() if url != _OUR_SYSTEM]
    return standard or [{"system": _OUR_SYSTEM, "code": signal}]


def _vscapture(report: Report) -> object:
    """VSCapture names no patient, and has only its device id for a bed."""
    return [
        {
            "Timestamp": _local(reading.device_time),
            "PhysioID": reading.signal,
            "Value": "-" if reading.value is None else str(reading.value),
            "DeviceID": report.bed or report.device,
            "Simulated": "true",
        }
        for reading in report.readings
    ]


def _local(seconds: float | None) -> str:
    moment = datetime.now(UTC) if seconds is None else datetime.fromtimestamp(seconds, UTC)
    return f"{moment.astimezone():%d-%m-%Y %H:%M:%S.%f}"[:-3]


def _senml(report: Report) -> object:
    """SenML cannot say "no value", so an invalid reading is left out."""
    about = (("bed", report.bed), ("patient_id", report.patient))
    return [
        {"bn": "urn:vigil:simulator:", "n": "simulated", "vb": True},
        *({"n": name, "vs": value} for name, value in about if value is not None),
        *(_record(reading) for reading in report.readings if reading.value is not None),
    ]


def _record(reading: Reading) -> object:
    unit = "/100" if reading.unit == "%" else reading.unit
    value = {"vs" if isinstance(reading.value, str) else "v": reading.value}
    return {"n": reading.signal, "t": reading.device_time or 0, **value, **({"u": unit} if unit else {})}


FORMS: dict[str, Callable[[Report], object]] = {
    "flat": _flat,
    "fhir": _fhir,
    "vscapture": _vscapture,
    "senml": _senml,
}
