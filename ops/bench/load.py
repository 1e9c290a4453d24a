"""The alarm benchmark's unit: its configuration, and what its monitors send."""

import json
import random
from pathlib import Path

from drivers.clinical.reading import Report, make_reading
from drivers.protocols.hl7 import mllp
from drivers.simulators.hl7 import encode

HOST = "127.0.0.1"
RULE = "map_low"

_NORMAL = {"art_sys": 124, "art_dia": 73, "art_mean": 90}
_LOW = {"art_sys": 88, "art_dia": 46, "art_mean": 60}
_STEADY = {
    **{"hr": 76, "pulse": 76, "rr": 14, "spo2": 97, "temp": 36.8, "etco2": 36, "fio2": 40, "mac": 0.8},
    **{"cvp": 8, "pa_mean": 18, "cardiac_output": 5.2, "bis": 48},
    # Half of what a monitor sends has no name in Vigil, and passes through under its own.
    **{"tidal_volume": 480, "peep": 5, "peak_pressure": 19},
    **{f"st_lead_{lead}": 0.4 for lead in range(1, 13)},
}
SIGNALS_A_MESSAGE = len(_NORMAL) + len(_STEADY)


def bed_names(count: int) -> list[str]:
    return [f"ICU-{number}" for number in range(1, count + 1)]


def configuration(beds: list[str], port: int, model: Path | None) -> str:
    """A site's own, except that one rule has no delays, so that a single message raises or clears it."""
    tables = [
        f"[rules.{RULE}]\nfor_s = 0\nclear_for_s = 0",
        "[language_model]\n"
        + (f"model = {json.dumps(str(model), ensure_ascii=False)}" if model else "enabled = false"),
        f'[[feeds]]\nprotocol = "hl7"\nlisten = "{HOST}:{port}"',
        *(f'[[beds]]\nname = "{bed}"\nsetting = "icu"' for bed in beds),
    ]
    return "\n".join(tables) + "\n"


def is_alarming(second: int) -> bool:
    return second % 2 == 1


def message(bed: str, second: int, when: float) -> bytes:
    """One framed PCD-01 message. Every value wanders by up to 1%."""
    chance = random.Random(f"{bed} {second}")
    readings = tuple(
        make_reading(
            name,
            round(value * chance.uniform(0.99, 1.01), 2),
            source="bench",
            device_time=when,
            arrival_time=when,
        )
        for name, value in (_STEADY | (_LOW if is_alarming(second) else _NORMAL)).items()
    )
    report = Report(source="bench", readings=readings, device_time=when, bed=bed, patient=f"BENCH-{bed}")
    return mllp.frame(encode(report, str(second)))
