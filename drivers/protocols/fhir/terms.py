"""The tables in terms.toml."""

import tomllib
from importlib.resources import files

from drivers.protocols.fhir.tree import Node, instant, text
from drivers.protocols.values import Unreadable

TERMS = tomllib.loads(files(__package__).joinpath("terms.toml").read_text("utf-8"))
PARTS: dict[str, str] = {kind: row["part"] for kind, row in TERMS["kinds"].items()}
"""The field of `PatientRecord` that each kind of resource joins."""


def time_of(resource: Node) -> float | None:
    """When a resource of one of those kinds says that it happened."""
    written = text(resource, *TERMS["kinds"][text(resource, "resourceType")]["time"])
    time = instant(written)
    if written and time is None:
        raise Unreadable("a resource's time is not like 2024-03-25T14:30:00Z")
    return time
