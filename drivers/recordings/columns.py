"""What the columns of a table mean, from their headers."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

from drivers.clinical.errors import InputError
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import EVERYDAY, fold, index
from drivers.clinical.units import conversion

MAX_COLUMNS = 2000

_TABLES = tomllib.loads(files(__package__).joinpath("columns.toml").read_text("utf-8"))
_MONITORS = frozenset(map(fold, _TABLES["monitors"]))
_ROLES = index(_TABLES["roles"])
_TRACKS = index(_TABLES["tracks"])

_MAX_HEADER = 100
_BRACKETED = re.compile(r"(.+?)\s*[\[(](.*)[\])]")
_GAP = re.compile(r"[\s_,]+")
_SECONDS_IN = {
    "ms": 0.001, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0,
    "min": 60.0, "mins": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0,
}  # fmt: skip


class SignalColumn(NamedTuple):
    """Of two columns for one signal, the lower `rank` is better."""

    rank: tuple[int, int]
    place: int
    signal: str
    unit: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """Columns by their place in the header. `signals` are best first.

    `tick_s` is the unit of the time column if that counts, and None if it is a clock.
    """

    headers: Sequence[str]
    time: int
    tick_s: float | None
    signals: Sequence[SignalColumn]
    date: int | None = None
    case: int | None = None
    phase: int | None = None
    bis_quality: int | None = None
    traits: Sequence[tuple[str, int]] = ()

    @property
    def used(self) -> list[int]:
        places = (self.time, self.date, self.case, self.phase, self.bis_quality, *dict(self.traits).values())
        return [place for place in places if place is not None] + [column.place for column in self.signals]

    @property
    def unknown(self) -> list[str]:
        used = set(self.used)
        return [header for place, header in enumerate(self.headers) if header and place not in used]

    @property
    def spare(self) -> list[str]:
        best = {column.signal: column for column in reversed(self.signals)}
        return [self.headers[column.place] for column in self.signals if column != best[column.signal]]


def header_likeness(cells: Sequence[str]) -> int:
    """0 if these cells name no time column, 1 if they name one, and 2 if they name a signal too."""
    if not any(_role(cell)[0] in ("count", "time", "date") for cell in cells[:MAX_COLUMNS]):
        return 0
    return 1 + any(signal_column(place, cell) for place, cell in enumerate(cells[:MAX_COLUMNS]))


def read_layout(cells: Sequence[str], where: str) -> Layout:
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"{where}: more than {MAX_COLUMNS} columns")
    headers = [cell.strip() for cell in cells]
    roles: dict[str, tuple[int, float | None]] = {}
    for (role, _, unit), place in sorted((_role(header), place) for place, header in enumerate(headers)):
        roles.setdefault(role, (place, _SECONDS_IN.get(unit)))
    time = roles.get("count") or roles.get("time") or roles.get("date")
    if time is None:
        raise InputError(f"{where}: no column is called t_s or time")
    signals = sorted(filter(None, (signal_column(place, header) for place, header in enumerate(headers))))
    if not signals:
        raise InputError(f"{where}: no column is a signal that Vigil knows, such as hr or art_mean")
    _check(signals, headers, where)
    return Layout(
        headers=headers,
        time=time[0],
        tick_s=time[1],
        date=roles["date"][0] if "date" in roles and time == roles.get("time") else None,
        case=roles["case"][0] if "case" in roles else None,
        phase=roles["phase"][0] if "phase" in roles else None,
        bis_quality=bis_quality(headers),
        traits=[(role.replace("_", " "), roles[role][0]) for role in ("sex", "unit_type") if role in roles],
        signals=signals,
    )


def bis_quality(headers: Sequence[str]) -> int | None:
    """The place of the BIS monitor's signal quality index."""
    return next((place for place, header in enumerate(headers) if _role(header)[0] == "bis_quality"), None)


def _check(signals: list[SignalColumn], headers: list[str], where: str) -> None:
    seen: dict[object, int] = {}
    for column in signals:
        header, factors = headers[column.place], conversion(column.signal, column.unit)
        if factors is None:
            own = SIGNALS[column.signal].unit or "a plain number"
            raise InputError(f"{where}, column {header!r}: cannot convert {column.unit!r} to {own}")
        first = seen.setdefault((fold(header), factors), column.place)
        if first != column.place:
            raise InputError(
                f"{where}: columns {first + 1} and {column.place + 1} are both {header!r}; remove one"
            )


def _role(header: str) -> tuple[str, int, str]:
    """A column's role, its rank, and for a `count` of time its unit."""
    header = header.strip()[:_MAX_HEADER]
    bracketed = _BRACKETED.fullmatch(header)
    name, unit = (fold(bracketed[1]), fold(bracketed[2])) if bracketed else (fold(header), "")
    role, rank = _ROLES.get(name, ("", 0))
    if role in ("seconds", "milliseconds", "time") and unit in _SECONDS_IN:
        return "count", rank, unit
    if role in ("seconds", "milliseconds"):
        return ("", 0, "") if unit else ("count", rank, "s" if role == "seconds" else "ms")
    return role, rank, ""


def signal_column(place: int, header: str) -> SignalColumn | None:
    header = header.strip()[:_MAX_HEADER]
    if named := _named(header):
        return SignalColumn(named[1], place, named[0], "")
    if (bracketed := _BRACKETED.fullmatch(header)) and (named := _named(bracketed[1])):
        return SignalColumn(named[1], place, named[0], bracketed[2].strip())
    # A unit with no brackets, as in "temp_f" or "creatinine_mg_dl", counts only if it fits the signal.
    for gap in _GAP.finditer(header):
        unit = header[gap.end() :].replace("_", "/")
        if (named := _named(header[: gap.start()])) and conversion(named[0], unit):
            return SignalColumn(named[1], place, named[0], unit)
    return None


def _named(name: str) -> tuple[str, tuple[int, int]] | None:
    device, slash, track = name.partition("/")
    if slash and (meaning := _TRACKS.get(fold(track))):
        return meaning.signal, (1 if fold(device) in _MONITORS else 2, meaning.rank)
    meaning = EVERYDAY.get(fold(name))
    return (meaning.signal, (0, meaning.rank)) if meaning else None
