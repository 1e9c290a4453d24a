"""From the name that a person or a program gives a signal to ours."""

import tomllib
import unicodedata
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import NamedTuple

from drivers.clinical.signals import SIGNALS


class Meaning(NamedTuple):
    """The signal that a name or code stands for. Of two sources for a signal, the lower rank is better."""

    signal: str
    rank: int


def fold(name: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def index(spellings: Mapping[str, Iterable[str]]) -> dict[str, Meaning]:
    """Meanings by folded name, from each signal's names listed best first."""
    return {
        fold(name): Meaning(signal, rank)
        for signal, names in spellings.items()
        for rank, name in enumerate(names, start=1)
    }


_TABLES = tomllib.loads(files(__package__).joinpath("spellings.toml").read_text("utf-8"))
_NAMES = {
    signal: [name for table in _TABLES.values() for name in table.get(signal, ())] for signal in SIGNALS
}

EVERYDAY = index(_NAMES) | {fold(signal): Meaning(signal, 0) for signal in SIGNALS}
