"""Reports from a SenML pack (RFC 8428)."""

import re
from dataclasses import replace

from drivers.clinical.reading import Report
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import fold
from drivers.protocols.fhir.tree import Node, text
from drivers.protocols.mqtt.assembly import Origin, by_time, named
from drivers.protocols.mqtt.names import ABOUT
from drivers.protocols.values import Candidate, Unreadable, identifier, number

_BASES = ("bn", "bt", "bu", "bv")
_VALUES = ("v", "vs", "vb")
_RELATIVE_BELOW = 2**28
_LAST_PART = re.compile(r"[^:/]*\Z")


def is_pack(records: list[Node]) -> bool:
    keys = {key for record in records for key in record}
    return bool(keys & {"n", "bn"} and keys & {*_VALUES, "vd", "s"})


def read(records: list[Node], source: str, arrival_time: float) -> list[Report]:
    """Text records named like flat JSON's `bed` and `patient_id` describe their device's other records."""
    about: dict[str, Node] = {}
    found: list[tuple[str, Candidate]] = []
    has_clock = False
    for record in _resolved(records):
        device, name = _split(text(record, "bn"), text(record, "n"))
        if name in ABOUT:
            about.setdefault(device, {})[ABOUT[name].signal] = next(record[k] for k in _VALUES if k in record)
            continue
        time = _sum(record, "bt", "t")
        if time is None:
            raise Unreadable("a SenML time is not a number")
        has_clock |= time >= _RELATIVE_BELOW
        if candidate := _candidate(name, record, time if time >= _RELATIVE_BELOW else arrival_time + time):
            found.append((device, candidate))
    origins = ((_origin(device, about.get(device, {})), candidate) for device, candidate in found)
    reports = by_time(origins, source, arrival_time)
    # Relative times say nothing of the publisher's clock.
    return reports if has_clock else [replace(report, device_time=None) for report in reports]


def _resolved(records: list[Node]) -> list[Node]:
    """The records that have a value, each with the bases that apply to it."""
    bases: Node = {}
    resolved = []
    for record in records:
        if any(key.endswith("_") for key in record):
            raise Unreadable("a SenML record has an extension that must be understood")
        bases |= {key: record[key] for key in _BASES if key in record}
        if any(key in record for key in _VALUES):
            resolved.append(bases | record)
    return resolved


def _split(base: str, name: str) -> tuple[str, str]:
    """The device, and the folded name of what it measured."""
    if not name:
        device = _LAST_PART.sub("", base)
        name = base[len(device) :]
    else:
        prefix, _, name = name.rpartition(":")
        device = base + prefix
    return device.rstrip(":/"), fold(name)


def _sum(record: Node, base: str, own: str) -> float | None:
    parts = [number(text(record, key)) for key in (base, own) if key in record]
    return None if None in parts else sum(part or 0.0 for part in parts)


def _candidate(name: str, record: Node, time: float) -> Candidate | None:
    code, unit = text(record, "bn") + text(record, "n"), text(record, "u", "bu")
    candidate = named(name, code, None if "v" in record else record.get("vs", ""), unit, time)
    if candidate is None:
        return None
    signal = SIGNALS[candidate.meaning.signal] if candidate.meaning else None
    if "v" in record:
        value = _sum(record, "bv", "v")
        # The RFC makes % a ratio, but publishers send 97 too. None of our percentages can be as low as 1.
        is_ratio = unit == "%" and signal is not None and value is not None and value <= 1
        return candidate._replace(value=value, unit="/" if is_ratio else unit)
    if signal is not None and signal.high == 1 and isinstance(flag := record.get("vb"), bool):
        return candidate._replace(value=float(flag))
    return candidate


def _origin(device: str, about: Node) -> Origin:
    return Origin(
        bed=identifier(text(about, "bed"), "bed"),
        patient=identifier(text(about, "patient"), "patient id"),
        device=identifier(device, "device id") or "",
        simulated=about.get("simulated") is True,
    )
