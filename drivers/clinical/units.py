"""The one unit table: every conversion into a signal's own unit."""

import re
from functools import lru_cache

from drivers.clinical.signals import SIGNALS

# Each unit, and the other ways that devices and people write it once folded by `_fold`.
_SPELLINGS = {
    "/min": ("1/min", "bpm", "rpm", "beat/min", "beats/min", "breaths/min"),
    "/s": ("1/s", "hz"),
    "%": ("percent", "/100"),
    "fraction": ("/",),
    "mmHg": ("mm[hg]", "torr"),
    "kPa": (),
    "Pa": (),
    "mbar": ("hpa",),
    "cmH2O": ("cm[h2o]",),
    "°C": ("c", "cel", "degc", "celsius", "℃"),
    "°F": ("f", "degf", "[degf]", "fahrenheit", "℉"),
    "K": ("kelvin",),
    "mL": ("cc",),
    "L": (),
    "L/min": ("lpm",),
    "mL/min": (),
    "L/s": (),
    "m3/s": (),
    "mmol/L": (),
    "mEq/L": (),
    "µmol/L": (),
    "mg/dL": (),
    "g/dL": (),
    "g/L": (),
    "ng/L": ("pg/ml",),
    "µg/L": ("ng/ml",),
    "10^9/L": ("10*9/l", "x10^9/l", "10^3/ul", "10*3/ul", "k/ul", "k/mcl", "/nl"),
    "years": ("a", "y", "yr", "year"),
    "kg": (),
    "g": (),
    "pH": ("[ph]",),
    "lb": ("lbs", "[lb_av]"),
    "s": ("sec", "seconds"),
    "": ("1", "none", "ratio"),
}

# (from, to): (scale, offset), for any signal.
_GENERAL = {
    ("/s", "/min"): (60.0, 0.0),
    ("fraction", "%"): (100.0, 0.0),
    ("kPa", "mmHg"): (7.50062, 0.0),
    ("Pa", "mmHg"): (0.00750062, 0.0),
    ("mbar", "mmHg"): (0.750062, 0.0),
    ("K", "°C"): (1.0, -273.15),
    ("L/s", "L/min"): (60.0, 0.0),
    ("m3/s", "L/min"): (60_000.0, 0.0),
    ("g", "kg"): (0.001, 0.0),
    ("cmH2O", "mmHg"): (0.735559, 0.0),
    ("°F", "°C"): (5 / 9, -32 * 5 / 9),
    ("L", "mL"): (1000.0, 0.0),
    ("mL/min", "L/min"): (0.001, 0.0),
    ("g/dL", "g/L"): (10.0, 0.0),
    ("µg/L", "ng/L"): (1000.0, 0.0),
    ("mmol/L", "µmol/L"): (1000.0, 0.0),
    ("lb", "kg"): (0.45359237, 0.0),
}

# (signal, from): scale, where it depends on the substance's molar mass or charge.
# Urea in mg/dL is absent on purpose: it means urea nitrogen in some countries and urea in others.
_BY_SUBSTANCE = {
    ("creatinine", "mg/dL"): 88.4,
    ("bilirubin", "mg/dL"): 17.1,
    ("glucose", "mg/dL"): 1 / 18.016,
    ("lactate", "mg/dL"): 1 / 9.008,
    ("calcium_ionised", "mg/dL"): 1 / 4.008,
    ("calcium_ionised", "mEq/L"): 0.5,
    ("potassium", "mEq/L"): 1.0,
    ("sodium", "mEq/L"): 1.0,
    ("bicarbonate", "mEq/L"): 1.0,
    ("lactate", "mEq/L"): 1.0,
    ("urea", "mg/dL BUN"): 1 / 2.801,
    ("ph", "pH"): 1.0,
}


_ANNOTATION = re.compile(r"\{[^{}]*\}")  # UCUM's remarks, as in "{beats}/min", change nothing.


def _fold(text: str) -> str:
    return (
        _ANNOTATION.sub("", text)
        .replace(" ", "")
        .lower()
        .replace("µ", "u")
        .replace("\u03bc", "u")
        .replace("º", "°")
    )


_BY_SPELLING = {_fold(unit): unit for _, unit in _BY_SUBSTANCE} | {
    _fold(spelling): unit for unit, others in _SPELLINGS.items() for spelling in (unit, *others)
}


@lru_cache(maxsize=1024)
def conversion(signal: str, unit: str) -> tuple[float, float] | None:
    """Scale and offset from `unit` to the signal's own, or None if unknown. No unit means its own."""
    own = SIGNALS[signal].unit
    given = _BY_SPELLING.get(_fold(unit))
    if given is None:
        return None
    if given in (own, ""):
        return 1.0, 0.0
    if (signal, given) in _BY_SUBSTANCE:
        return _BY_SUBSTANCE[signal, given], 0.0
    return _GENERAL.get((given, own))
