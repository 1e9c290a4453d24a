"""The tables in terms.toml."""

import tomllib
from importlib.resources import files

from drivers.protocols.fhir.tree import Node, text

TERMS = tomllib.loads(files(__package__).joinpath("terms.toml").read_text("utf-8"))
PARTS: dict[str, str] = {kind: row["part"] for kind, row in TERMS["kinds"].items()}
"""The field of `PatientRecord` that each kind of resource joins."""


def stamp(resource: Node) -> str:
    """When a resource of one of those kinds says that it happened, as written."""
    return text(resource, *TERMS["kinds"][text(resource, "resourceType")]["time"])
