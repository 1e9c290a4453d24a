"""The values in one Observation."""

from typing import NamedTuple

from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import Meaning
from drivers.protocols.fhir.terms import TERMS, time_of
from drivers.protocols.fhir.tree import Node, find, nodes, text, texts, wording
from drivers.protocols.hl7 import codes
from drivers.protocols.values import Candidate, number

_UCUM = "http://unitsofmeasure.org"
_VALUES = ("valueQuantity", "valueInteger", "valueBoolean", "valueString", "valueCodeableConcept")


class Measurement(NamedTuple):
    """With a `comparator`, the candidate's value is only a bound."""

    candidate: Candidate
    comparator: str


def status(observation: Node) -> str:
    return str(TERMS["results"].get(text(observation, "status"), "preliminary"))


def is_simulated(resource: Node) -> bool:
    labels = texts(resource, "meta.security.code") + texts(resource, "interpretation.coding.code")
    return any(label in TERMS["simulated"] for label in labels)


def measurements(observation: Node) -> list[Measurement]:
    """Its own value, or a panel's components. Those beside a value, and status bits, measure nothing."""
    time = time_of(observation)
    components = [] if _has_value(observation) else nodes(observation, "component")
    validity = _validity(observation, Validity.VALID)
    parts = [part for part in components if "valueBoolean" not in part] if components else [observation]
    found = (_measurement(part, _validity(part, validity), time) for part in parts)
    return [each for each in found if each is not None]


def _has_value(part: Node) -> bool:
    return any(name in part for name in _VALUES)


def _validity(part: Node, otherwise: Validity) -> Validity:
    flagged = map(TERMS["validity"].get, texts(part, "interpretation.coding.code"))
    return Validity(next(filter(None, flagged), otherwise))


def _measurement(part: Node, validity: Validity, time: float | None) -> Measurement | None:
    code, meaning = _code(part)
    if not code or not (meaning or _has_value(part) or "dataAbsentReason" in part):
        return None
    is_ucum = text(part, "valueQuantity.system") in ("", _UCUM)
    unit = text(part, "valueQuantity.code" if is_ucum else "valueQuantity.unit")
    unit = unit or text(part, "valueQuantity.unit", "valueQuantity.code")
    unit = codes.unit_of_test(code, unit)
    lacks_unit = meaning is not None and not unit and codes.needs_unit(meaning.signal)
    value = None if lacks_unit or "dataAbsentReason" in part else _value(part, meaning)
    return Measurement(
        Candidate(code, meaning, value, unit, validity, time), text(part, "valueQuantity.comparator")
    )


def _code(part: Node) -> tuple[str, Meaning | None]:
    """MDC comes before LOINC, which gives an oximeter's pulse and the heart rate one code."""
    sent = [(text(coding, "system"), text(coding, "code")) for coding in nodes(part, "code.coding")]
    standard = [(name, code) for url, name in TERMS["systems"].items() for at, code in sent if at == url]
    for system, code in standard:
        if meaning := codes.meaning(system, code):
            return code, meaning
    return next((code for _, code in standard + sent if code), text(part, "code.text")), None


def _value(part: Node, meaning: Meaning | None) -> float | str | None:
    if "valueQuantity" in part or "valueInteger" in part:
        return number(text(part, "valueQuantity.value", "valueInteger"))
    if flags := [flag for flag in find(part, "valueBoolean") if isinstance(flag, bool)]:
        return float(flags[0]) if meaning is None or SIGNALS[meaning.signal].high == 1 else None
    words = wording(part, "valueCodeableConcept")
    words = words or text(part, "valueString", "valueCodeableConcept.coding.code")
    is_numeric = meaning is not None and not SIGNALS[meaning.signal].is_word
    # A number sent as text has no unit, and the usual unit differs between countries.
    return None if is_numeric else words or None
