"""The tables in names.toml."""

import tomllib
from importlib.resources import files

from drivers.clinical.spellings import EVERYDAY, index

NAMES = tomllib.loads(files(__package__).joinpath("names.toml").read_text("utf-8"))
ABOUT = index(NAMES["about"])
MEANINGS = EVERYDAY | index(NAMES["signals"])
