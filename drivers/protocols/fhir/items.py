"""From one resource to the items that it adds to a patient's record."""

import hashlib
import json
import math
from collections.abc import Sequence
from typing import Any

from drivers.clinical.reading import Validity
from drivers.clinical.record import MAX_TEXT, Allergy, Item, Medication, Result
from drivers.clinical.units import conversion
from drivers.protocols.fhir import observation
from drivers.protocols.fhir.references import Entry, Index
from drivers.protocols.fhir.terms import PARTS, TERMS, time_of
from drivers.protocols.fhir.tree import Node, nodes, text, texts, wording
from drivers.protocols.values import choose, number

SOURCE = "fhir"

_STATUS_PATHS = ("verificationStatus.coding.code", "clinicalStatus.coding.code", "status")
_DOSAGES = ("dosageInstruction", "dosage")
_MAX_MIXTURE_DEPTH = 2
_MAX_INGREDIENTS = 10


def items(entry: Entry, index: Index, now: float) -> Sequence[Item | Result]:
    """Nothing for a drafted request, an undated result, or a statement that there are no allergies."""
    resource, part = entry.resource, PARTS[entry.kind]
    if part == "results":
        return _results(entry, now)
    if {text(resource, "status"), text(resource, "intent")} & set(TERMS["not_ordered"]):
        return []
    common: dict[str, Any] = {"id": _id(entry), "status": _status(resource), "time": time_of(resource)}
    if part in ("prescriptions", "administrations"):
        return [Medication(**common, **_medicine(entry, index), **_dosage(resource))]
    code = text(resource, "code.coding.code", "reaction.substance.coding.code")
    common |= {
        "code": code,
        "text": wording(resource, "code") or wording(resource, "reaction.substance") or code,
    }
    if part != "allergies":
        return [Item(**common)]
    if code in TERMS["no_allergy"]:
        return []
    reactions = (text(each, "text", "coding.display") for each in nodes(resource, "reaction.manifestation"))
    severities = texts(resource, "reaction.severity")
    worst = next((each for each in ("severe", "moderate", "mild") if each in severities), "")
    reaction = ", ".join(filter(None, reactions))[:MAX_TEXT]
    return [Allergy(**common, reaction=reaction, severity=worst or text(resource, "criticality"))]


def _id(entry: Entry) -> str:
    """The same each time the resource is read, so that a second import updates the first."""
    if own := text(entry.resource, "id"):
        return f"{entry.kind}/{own[:128]}"
    content = json.dumps(entry.resource, sort_keys=True).encode()
    return f"{entry.kind}/{hashlib.sha256(content).hexdigest()[:32]}"


def _status(resource: Node) -> str:
    if resource.get("doNotPerform") is True:
        return "withdrawn"
    said = (TERMS["statuses"].get(each) for path in _STATUS_PATHS for each in texts(resource, path))
    return str(next(filter(None, said), "active"))


def _medicine(entry: Entry, index: Index) -> dict[str, Any]:
    """A medicine is named in place, or by a reference, or by a code that identifies a Medication."""
    resource = entry.resource
    codings = nodes(resource, "medicationCodeableConcept.coding")
    by_code: list[Node] = [{"identifier": {**each, "value": each.get("code")}} for each in codings]
    references = nodes(resource, "medicationReference") + by_code
    found = next(filter(None, (index.medicine(entry, each) for each in references)), None)
    code = text(resource, "medicationCodeableConcept.coding.code")
    code = code or text(found and found.resource, "code.coding.code")
    name = wording(resource, "medicationCodeableConcept") or (found and _name(found, index, 0))
    fallback = text(resource, "medicationReference.display") or code
    return {
        "code": code,
        "text": (name or fallback or text(resource, "medicationReference.reference"))[:MAX_TEXT],
    }


def _name(medicine: Entry, index: Index, depth: int) -> str:
    """Its own name, else an identifier that is a name, else its ingredients."""
    resource = medicine.resource
    named = (each for each in nodes(resource, "identifier") if text(each, "system").endswith("name"))
    if name := wording(resource, "code") or text(next(named, None), "value"):
        return name
    parts = []
    for ingredient in nodes(resource, "ingredient")[:_MAX_INGREDIENTS] if depth < _MAX_MIXTURE_DEPTH else ():
        inner = filter(None, (index.medicine(medicine, each) for each in nodes(ingredient, "itemReference")))
        parts.append(
            wording(ingredient, "itemCodeableConcept")
            or next((_name(each, index, depth + 1) for each in inner), "")
            or text(ingredient, "itemReference.display")
        )
    return " + ".join(filter(None, parts))


def _dosage(resource: Node) -> dict[str, Any]:
    """The first dosage's amount, or its rate if it gives no amount."""
    dosage = next((each for path in _DOSAGES for each in nodes(resource, path)), None)
    paths = ("doseAndRate.doseQuantity", "dose", "doseAndRate.rateQuantity", "rateQuantity")
    quantity = next((each for path in paths for each in nodes(dosage, path)), None)
    dose = number(text(quantity, "value"))
    return {
        "dose": dose if dose is not None and math.isfinite(dose) else None,
        "unit": text(quantity, "unit", "code"),
        "route": wording(dosage, "route") or text(dosage, "route.coding.code"),
    }


def _results(entry: Entry, now: float) -> list[Result]:
    results = []
    status: Any = observation.status(entry.resource)
    if status != "withdrawn" and time_of(entry.resource) is None:
        return []  # With no date it would pass for today's.
    own_id = _id(entry)
    for candidate, comparator in observation.measurements(entry.resource):
        bound: Any = None
        if comparator:
            factors = (
                conversion(candidate.meaning.signal, candidate.unit) if candidate.meaning else (1.0, 0.0)
            )
            if factors and comparator[0] in "<>" and isinstance(candidate.value, float):
                limit = round(candidate.value * factors[0] + factors[1], 4)
                bound = (comparator[0], limit) if math.isfinite(limit) else None
            candidate = candidate._replace(validity=Validity.QUESTIONABLE)
        (reading,) = choose([candidate], SOURCE, now)
        results.append(
            Result(id=f"{own_id}/{candidate.code}"[:MAX_TEXT], status=status, reading=reading, bound=bound)
        )
    return results
