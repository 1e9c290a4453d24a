"""Reports from one payload, whose form is recognised by its shape."""

import json

from drivers.clinical.reading import Report
from drivers.protocols.fhir.tree import DECODER
from drivers.protocols.mqtt import fhir, flat_json, senml, vscapture
from drivers.protocols.values import MAX_VALUES, Unreadable

MAX_PAYLOAD = 256 * 1024


def read_payload(payload: bytes, source: str, arrival_time: float) -> list[Report]:
    """The reports, oldest first. A payload about something else, such as a FHIR Device, gives none."""
    body = _load(payload)
    sent = body if isinstance(body, list) else [body]
    members = [member for member in sent if isinstance(member, dict)]
    if not members or len(members) < len(sent):
        raise Unreadable("the payload is neither a JSON object nor an array of them")
    if len(members) > MAX_VALUES:
        raise Unreadable(f"the message holds more than {MAX_VALUES} values")
    if "resourceType" in members[0]:
        return fhir.read(members, source, arrival_time)
    if "PhysioID" in members[0]:
        return vscapture.read(members, source, arrival_time)
    if isinstance(body, list) and senml.is_pack(members):
        return senml.read(members, source, arrival_time)
    return flat_json.read(members, source, arrival_time)


def _load(payload: bytes) -> object:
    if len(payload) > MAX_PAYLOAD:
        raise Unreadable(f"the payload is over {MAX_PAYLOAD // 1024} KiB")
    try:
        # A publisher written in C may send its string's final NUL.
        return DECODER.decode(payload.decode(json.detect_encoding(payload), "replace").rstrip("\0"))
    except RecursionError:
        raise Unreadable("the payload is nested too deeply") from None
    except ValueError:
        raise Unreadable("the payload is not JSON") from None
