"""Reports from flat JSON: objects whose members are values."""

from collections.abc import Iterator
from datetime import datetime
from itertools import dropwhile

from drivers.clinical.reading import Report, Validity
from drivers.clinical.spellings import fold
from drivers.protocols.fhir.tree import Node, text, whole_characters
from drivers.protocols.mqtt.assembly import LATEST_EPOCH, Origin, named, report
from drivers.protocols.mqtt.names import ABOUT, NAMES
from drivers.protocols.values import MAX_NAME, Candidate, Unreadable, identifier, number

MAX_DEPTH = 8

_EARLIEST_EPOCH = 1e9  # Anything smaller counts from when the publisher was switched on.
_EARLIEST_EPOCH_MS = 1e11


def read(bodies: list[Node], source: str, arrival_time: float) -> list[Report]:
    reports = (_report(body, source, arrival_time) for body in bodies)
    return sorted(reports, key=lambda each: each.device_time or 0)


def _report(body: Node, source: str, arrival_time: float) -> Report:
    members = list(_members(body, (), 1))
    about: Node = {}
    for name, _, value in sorted((m for m in members if m[0] in ABOUT), key=lambda m: ABOUT[m[0]].rank):
        if value is not None:
            about.setdefault(ABOUT[name].signal, value)
    time = _time(about.get("time"))
    found = (_candidate(name, code, value, time) for name, code, value in members if name not in ABOUT)
    candidates = [candidate for candidate in found if candidate is not None]
    if not candidates and "patient" not in about:
        raise Unreadable("the payload holds no values")
    if time is None and all(candidate.device_time for candidate in candidates):
        time = max((candidate.device_time or 0 for candidate in candidates), default=None)
    origin = Origin(
        bed=_identifier(about.get("bed"), "bed"),
        patient=_identifier(about.get("patient"), "patient id"),
        device=_identifier(about.get("device"), "device id") or "",
        simulated=about.get("simulated") in (True, "true", "1"),
    )
    return report(origin, candidates, time, source, arrival_time)


def _members(body: Node, path: tuple[str, ...], depth: int) -> Iterator[tuple[str, str, object]]:
    """Each leaf's folded name, its dotted path as sent, and its value. Only the path has any wrappers."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"the payload is nested more than {MAX_DEPTH} deep")
    for key, value in body.items():
        here = (*path, key[:MAX_NAME])
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            value = {str(place): each for place, each in enumerate(value)}
        if isinstance(value, dict) and (
            "value" not in value or isinstance(value["value"], dict) or all(map(_is_wrapper, here))
        ):
            yield from _members(value, here, depth + 1)
        else:
            name = "".join([*dropwhile(_is_wrapper, path), here[-1]])
            yield fold(name), whole_characters(".".join(here)), value


def _is_wrapper(key: str) -> bool:
    return key.lower() in NAMES["wrappers"]


def _candidate(name: str, code: str, member: object, time: float | None) -> Candidate | None:
    """A member is a value, or an object with `value` and perhaps `unit`, `time` and `validity`."""
    detail: Node = member if isinstance(member, dict) else {"value": member}
    candidate = named(name, code, detail["value"], text(detail, "unit"), time)
    if candidate is None:
        return None
    measured = _time(detail.get("time", detail.get("timestamp")))
    return candidate._replace(
        validity=_validity(detail.get("validity", Validity.VALID)),
        device_time=time if measured is None else measured,
    )


def _validity(sent: object) -> Validity:
    known = (Validity.VALID, Validity.QUESTIONABLE, Validity.CALIBRATING)
    return next((validity for validity in known if validity == sent), Validity.INVALID)


def _time(sent: object) -> float | None:
    """A time with no zone is local to this machine, because its age is judged by this machine's clock."""
    if sent is None or sent == "":
        return None
    if isinstance(sent, str):
        seconds = number(sent)
        if seconds is None:
            seconds = _from_iso(sent)
        elif seconds < _EARLIEST_EPOCH:
            return None
        elif seconds >= _EARLIEST_EPOCH_MS:
            seconds /= 1000
        if seconds is not None and 0 <= seconds < LATEST_EPOCH:
            return seconds
    raise Unreadable("the time is not ISO 8601, nor seconds or milliseconds since 1970")


def _from_iso(stamp: str) -> float | None:
    try:
        return datetime.fromisoformat(stamp.strip().replace("/", "-")).timestamp()
    except (ValueError, OverflowError):
        return None


def _identifier(sent: object, what: str) -> str | None:
    if sent is not None and not isinstance(sent, str):
        raise Unreadable(f"the {what} is neither text nor a number")
    return identifier(sent or "", what)
