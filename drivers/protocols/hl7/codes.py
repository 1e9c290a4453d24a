"""The tables in codes.toml, and how a code is looked up in them."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import Meaning

LOCAL_SYSTEM = "99VIGIL"
"""The coding system in which a code is one of our own signal names."""

_MDIL = re.compile(r"([0-9a-fA-F]{4})-([0-9a-fA-F]{4})")
_FIRST_PRIVATE_TERM = 0xF000
_SYSTEMS = {"LOINC": "LN"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    name: str
    sender: str = ".*"
    version: str | None = None
    bed_subcomponent: int = 1
    kinds: Sequence[str] | None = None
    modules: Mapping[str, str] = field(default_factory=dict)


def _key(system: str, code: str) -> tuple[str, str]:
    system = _SYSTEMS.get(system, system)
    if system == "MDIL" and (pair := _MDIL.fullmatch(code)):
        partition, term = int(pair[1], 16), int(pair[2], 16)
        # Private terms mean different things to different makers.
        return "MDC" if term < _FIRST_PRIVATE_TERM else system, str(partition << 16 | term)
    return system, code


_TABLES = tomllib.loads(files(__package__).joinpath("codes.toml").read_text("utf-8"))
_UNITS: dict[str, str] = _TABLES["units"]
_DIALECTS = [Dialect(**row) for row in _TABLES["dialects"]]
_STANDARD = Dialect(name="MDC")
_MEANINGS = {
    _key(*code.split(":")): Meaning(signal, rank)
    for signal, codes in _TABLES["signals"].items()
    for rank, code in enumerate(codes)
} | {(LOCAL_SYSTEM, signal): Meaning(signal, 0) for signal in SIGNALS}


def meaning(system: str, code: str) -> Meaning | None:
    return _MEANINGS.get(_key(system, code))


def unit(components: list[str]) -> str:
    """The unit in OBX-6 as text: from its code, else the name that came with the code, else as sent."""
    code, name, system = (*components, "", "")[:3]
    system, number = _key(system, code)
    if number in _UNITS:
        return _UNITS[number]
    return name or code if system in ("MDC", "MDIL") or system.startswith("99") else code or name


def dialect(sender: str, version: str) -> Dialect:
    for known in _DIALECTS:
        if re.fullmatch(known.sender, sender, re.IGNORECASE) and known.version in (None, version):
            return known
    return _STANDARD
