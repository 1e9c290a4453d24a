"""The tables in codes.toml, and how a code is looked up in them."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files

from drivers.clinical.device_alarm import Event
from drivers.clinical.signals import SIGNALS, Kind
from drivers.clinical.spellings import Meaning

LOCAL_SYSTEM = "99VIGIL"
"""The coding system in which a code is one of our own signal names."""

LEGACY = "mindray-legacy"

_POWER_OF_TEN = re.compile(r"(?:[x×*] ?)?10", re.IGNORECASE)
_MDIL = re.compile(r"([0-9a-fA-F]{4})-([0-9a-fA-F]{4})")
_FIRST_PRIVATE_TERM = 0xF000
_SYSTEMS = {"LOINC": "LN"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    name: str
    sender: str = ".*"
    version: str | None = None
    system: str = "MDC"
    only_monitors: bool = False
    undated_cuff: bool = False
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
STANDARD = Dialect(name="MDC")
_MEANINGS = {
    _key(*code.split(":")): Meaning(signal, rank)
    for signal, codes in _TABLES["signals"].items()
    for rank, code in enumerate(codes)
} | {(LOCAL_SYSTEM, signal): Meaning(signal, 0) for signal in SIGNALS}

NO_VALUE: frozenset[float] = frozenset(_TABLES["no_value"])
EVENTS = {code: Event(name) for code, name in _TABLES["events"].items()}


def meaning(system: str, code: str) -> Meaning | None:
    return _MEANINGS.get(_key(system, code))


def identify(components: list[str], default_system: str) -> tuple[str, Meaning | None]:
    """The code in OBX-3, and what it or its alternative means."""
    code, name, system, other_code, _, other_system = (*components, "", "", "", "", "")[:6]
    code = name if code in ("", "0") else code
    system = system or default_system
    found = meaning(system, code) or meaning(other_system, other_code)
    return code, found or (meaning(system, name) if system == "MDC" and name.startswith("MDC_") else None)


def code_for(system: str, signal: str) -> str | None:
    """The signal's best code in a coding system."""
    listed = (entry.partition(":") for entry in _TABLES["signals"].get(signal, ()))
    return next((code for its_system, _, code in listed if its_system == system), None)


def unit(components: list[str]) -> str:
    """The unit in OBX-6 as text: from its code, else the name that came with the code, else as sent."""
    code, name, system = (*components, "", "")[:3]
    if _POWER_OF_TEN.fullmatch(code) and name[:1].isdigit():
        return f"10^{name}"  # Sent without its escape.
    system, number = _key(system, code)
    if number.lower() in _UNITS:
        return _UNITS[number.lower()]
    return name or code if system in ("MDC", "MDIL") or system.startswith("99") else code or name


def unit_of_test(code: str, sent: str) -> str:
    """The unit as the unit table knows it, where that depends on the LOINC code."""
    return f"{sent} BUN" if code in _TABLES["urea_nitrogen"] and sent.lower() == "mg/dl" else sent


def needs_unit(signal: str) -> bool:
    """Laboratories differ in their units by factors that leave a wrong value plausible."""
    return SIGNALS[signal].kind is Kind.LABORATORY and SIGNALS[signal].unit != ""


def dialect(sender: str, version: str) -> Dialect:
    for known in _DIALECTS:
        if re.fullmatch(known.sender, sender, re.IGNORECASE) and known.version in (None, version):
            return known
    return STANDARD
