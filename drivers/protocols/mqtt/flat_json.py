"""A report from one flat JSON payload."""

import json
import tomllib
from collections.abc import Iterator
from datetime import datetime
from importlib.resources import files

from drivers.clinical.reading import Report, Validity
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import EVERYDAY, fold, index
from drivers.protocols.values import MAX_NAME, Candidate, Unreadable, choose, identifier, number

MAX_PAYLOAD = 64 * 1024
MAX_DEPTH = 8

_NAMES = tomllib.loads(files(__package__).joinpath("names.toml").read_text("utf-8"))
_WRAPPERS = frozenset(_NAMES["wrappers"])
_ABOUT = index(_NAMES["about"])
_MEANINGS = EVERYDAY | index(_NAMES["signals"])

_EARLIEST_EPOCH = 1e9  # Anything smaller counts from when the publisher was switched on.
_EARLIEST_EPOCH_MS = 1e11
_LATEST_EPOCH = 32e9

Members = dict[str, object]


def read_report(payload: bytes, source: str, arrival_time: float) -> Report:
    members = list(_members(_load(payload), (), 1))
    about: Members = {}
    for name, _, value in sorted((m for m in members if m[0] in _ABOUT), key=lambda m: _ABOUT[m[0]].rank):
        if value is not None:
            about.setdefault(_ABOUT[name].signal, value)
    time = _time(about.get("time"))
    found = (_candidate(name, code, value, time) for name, code, value in members if name not in _ABOUT)
    candidates = [candidate for candidate in found if candidate is not None]
    if not candidates and "patient" not in about:
        raise Unreadable("the payload holds no values")
    return Report(
        source=source,
        readings=choose(candidates, source, arrival_time),
        device_time=time,
        bed=_identifier(about.get("bed"), "bed"),
        patient=_identifier(about.get("patient"), "patient id"),
        device=_identifier(about.get("device"), "device id") or "",
        simulated=about.get("simulated") in (True, "true", "1"),
    )


def _load(payload: bytes) -> Members:
    if len(payload) > MAX_PAYLOAD:
        raise Unreadable(f"the payload is over {MAX_PAYLOAD // 1024} KiB")
    try:
        # Numbers stay text, as half of all publishers send them, and so a long id keeps every digit.
        body = json.loads(payload, parse_int=str, parse_float=str, parse_constant=lambda _: None)
    except RecursionError:
        raise Unreadable(f"the payload is nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise Unreadable("the payload is not JSON") from None
    if not isinstance(body, dict) or "resourceType" in body:
        raise Unreadable("the payload is not a flat JSON object")
    return body


def _members(body: Members, path: tuple[str, ...], depth: int) -> Iterator[tuple[str, str, object]]:
    """Each leaf's folded name, its name as sent, and its value."""
    if depth > MAX_DEPTH:
        raise Unreadable(f"the payload is nested more than {MAX_DEPTH} deep")
    for key, value in body.items():
        here = (*path, key[:MAX_NAME])
        if isinstance(value, dict) and not path and key.lower() in _WRAPPERS:
            yield from _members(value, (), depth + 1)
        elif isinstance(value, dict) and ("value" not in value or isinstance(value["value"], dict)):
            yield from _members(value, here, depth + 1)
        else:
            code = ".".join(here)
            yield fold(code), _whole_characters(code), value


def _candidate(name: str, code: str, member: object, time: float | None) -> Candidate | None:
    """A member is a value, or an object with `value` and perhaps `unit`, `time` and `validity`."""
    detail: Members = member if isinstance(member, dict) else {"value": member}
    meaning = _MEANINGS.get(name)
    sent = detail["value"]
    value: float | str | None = None
    if isinstance(sent, str):
        is_word = meaning is not None and SIGNALS[meaning.signal].is_word
        value = _whole_characters(sent) or None if is_word else number(sent)
    # Text under a name that we do not know may be anything, such as the patient's name.
    if meaning is None and (not name or (value is None and sent is not None)):
        return None
    unit = detail.get("unit")
    measured = _time(detail.get("time", detail.get("timestamp")))
    return Candidate(
        code,
        meaning,
        value,
        _whole_characters(unit) if isinstance(unit, str) else "",
        _validity(detail.get("validity", Validity.VALID)),
        time if measured is None else measured,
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
        if seconds is not None and 0 <= seconds < _LATEST_EPOCH:
            return seconds
    raise Unreadable("the time is not ISO 8601, nor seconds or milliseconds since 1970")


def _from_iso(text: str) -> float | None:
    try:
        return datetime.fromisoformat(text.strip().replace("/", "-")).timestamp()
    except (ValueError, OverflowError):
        return None


def _identifier(sent: object, what: str) -> str | None:
    if sent is not None and not isinstance(sent, str):
        raise Unreadable(f"the {what} is neither text nor a number")
    return identifier(sent or "", what)


def _whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which cannot be stored or shown."""
    return text.encode("utf-8", "replace").decode()
