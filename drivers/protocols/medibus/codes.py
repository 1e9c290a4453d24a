"""Commands, and the signal that each data code stands for."""

from drivers.clinical.spellings import Meaning

NAK, NOP, INITIALISE, IDENTIFY, CURVES_OFFERED, STOP = 0x15, 0x30, 0x51, 0x52, 0x53, 0x55
CLOCK, MEASURED, MEASURED_2 = 0x28, 0x24, 0x2B
ALARM_PAGES = (0x27, 0x2E, 0x23)

FIRST_X_REVISION = "06.00"
SIMULATED = "DEMO"
"""Our simulator's name."""

MONTHS = ("JAN", "FEB", "MAR", "APR", "MAI", "JUN", "JUL", "AUG", "SEP", "OKT", "NOV", "DEZ")

END_TIDAL_PERCENT, AMBIENT, END_TIDAL_DERIVED = "DB", "6B", "DB*6B"

# Each signal's codes on page 1, best first. The second table holds only for MEDIBUS.X.
SOURCES = {
    "spo2": ("EB",),
    "pulse": ("E1",),
    "rr": ("D5", "D6", "D7", "D9", "B4"),
    "etco2": ("E6", "E3", END_TIDAL_DERIVED),
    "fio2": ("F0",),
    "mac": ("AD",),
}
X_SOURCES = {
    "hr": ("DC",),
    "art_sys": ("D2",),
    "art_dia": ("C8",),
    "art_mean": ("CD",),
    "nibp_sys": ("96",),
    "nibp_dia": ("8C",),
    "nibp_mean": ("91",),
    "cvp": ("A5",),
    "temp": ("C3", "BE"),
}
CUFF = ("96", "8C", "91")


def _meanings(sources: dict[str, tuple[str, ...]]) -> dict[str, Meaning]:
    return {code: Meaning(signal, rank) for signal, row in sources.items() for rank, code in enumerate(row)}


MEANINGS = _meanings(SOURCES)
X_MEANINGS = _meanings(SOURCES | X_SOURCES)

# A code on page 2 is written after its page's command, since the pages reuse codes.
_CODES_BY_UNIT = {
    "mbar": "7D 74 73 78 6B",
    "mL": "88 2B.21 2B.22",
    "L": "82",
    "L/min": "B9 B8",
    "/min": "D6 D7 D9 D5 B4 B5 E1",
    "mL/mbar": "07",
    "mbar/L/s": "08",
    "s": "BD",
    "mL/min": "B2 E2 DE DD",
    "%": "EB DB DA F0 EF FB FC B0 B1 AE AF F8 F9 E9 EA",
    "mmHg": "E6 E5",
    "kPa": f"E3 FF 58 59 56 57 54 55 {END_TIDAL_DERIVED}",
}
UNITS = {code: unit for unit, row in _CODES_BY_UNIT.items() for code in row.split()}
