"""Reading JSON whose shape nothing guarantees. A member of the wrong type counts as absent."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime

from drivers.protocols.values import MAX_TEXT, Unreadable

MAX_BUNDLE_DEPTH = 4

Node = dict[str, object]

# Numbers stay text, as half of all publishers send them, and so a long id keeps every digit.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)

_MISSING_PARTS = {4: "-01-01", 7: "-01"}


def find(node: object, path: str) -> list[object]:
    """Everything at a dotted path, through any arrays on the way."""
    found = [node]
    for key in path.split("."):
        members = [each[key] for each in found if isinstance(each, dict) and key in each]
        found = [each for member in members for each in (member if isinstance(member, list) else [member])]
    return found


def nodes(node: object, path: str) -> list[Node]:
    return [each for each in find(node, path) if isinstance(each, dict)]


def texts(node: object, path: str) -> list[str]:
    stripped = (each.strip() for each in find(node, path) if isinstance(each, str))
    return [whole_characters(each[:MAX_TEXT]) for each in stripped if each]


def text(node: object, *paths: str) -> str:
    """The first text at any of these paths, or ""."""
    return next((each for path in paths for each in texts(node, path)), "")


def wording(node: object, path: str) -> str:
    """What a CodeableConcept is called."""
    return text(node, f"{path}.text", f"{path}.coding.display")


def instant(stamp: str) -> float | None:
    """Seconds since 1970. A year, month or day stands for its start, and a time with no zone is UTC."""
    try:
        moment = datetime.fromisoformat(stamp + _MISSING_PARTS.get(len(stamp), ""))
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def resources(document: Node, url: str = "", depth: int = 0) -> Iterator[tuple[str, Node]]:
    """A resource, or all that a Bundle holds, each with the `fullUrl` of its entry."""
    if document.get("resourceType") != "Bundle":
        yield url, document
        return
    if depth >= MAX_BUNDLE_DEPTH:
        raise Unreadable(f"bundles are nested more than {MAX_BUNDLE_DEPTH} deep")
    for entry in nodes(document, "entry"):
        for resource in nodes(entry, "resource"):
            yield from resources(resource, text(entry, "fullUrl"), depth + 1)


def whole_characters(sent: str) -> str:
    """JSON can spell half of a surrogate pair, which cannot be stored or shown."""
    return sent if sent.isascii() else sent.encode("utf-8", "replace").decode()
