"""The signals Vigil knows. A new signal is a new row."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    """How a signal is measured, which decides how long a value stays current."""

    CONTINUOUS = "continuous"
    CUFF = "cuff"
    SPOT = "spot"
    CHARTED = "charted"
    LABORATORY = "laboratory"
    FIXED = "fixed"


@dataclass(frozen=True, slots=True)
class Signal:
    """`low` and `high` bound what an instrument can report, not what is healthy: zero may be an arrest."""

    name: str
    label: str
    unit: str
    kind: Kind
    low: float = 0
    high: float = 0
    is_word: bool = False


SIGNALS: dict[str, Signal] = {
    signal.name: signal
    for signal in (
        Signal("hr", "heart rate", "/min", Kind.CONTINUOUS, 0, 350),
        Signal("pulse", "pulse", "/min", Kind.CONTINUOUS, 0, 350),
        Signal("rr", "respiratory rate", "/min", Kind.CONTINUOUS, 0, 200),
        Signal("spo2", "SpO2", "%", Kind.CONTINUOUS, 1, 100),
        Signal("art_sys", "arterial systolic", "mmHg", Kind.CONTINUOUS, -40, 360),
        Signal("art_dia", "arterial diastolic", "mmHg", Kind.CONTINUOUS, -40, 360),
        Signal("art_mean", "arterial mean", "mmHg", Kind.CONTINUOUS, -40, 360),
        Signal("cvp", "central venous pressure", "mmHg", Kind.CONTINUOUS, -40, 100),
        Signal("pa_mean", "pulmonary artery mean", "mmHg", Kind.CONTINUOUS, -40, 150),
        Signal("etco2", "end-tidal CO2", "mmHg", Kind.CONTINUOUS, 0, 200),
        Signal("cpb_flow", "bypass pump flow", "L/min", Kind.CONTINUOUS, -10, 15),
        Signal("bis", "BIS", "", Kind.CONTINUOUS, 0, 100),
        Signal("mac", "MAC", "", Kind.CONTINUOUS, 0, 10),
        Signal("nibp_sys", "cuff systolic", "mmHg", Kind.CUFF, 1, 320),
        Signal("nibp_dia", "cuff diastolic", "mmHg", Kind.CUFF, 1, 300),
        Signal("nibp_mean", "cuff mean", "mmHg", Kind.CUFF, 1, 300),
        Signal("temp", "temperature", "°C", Kind.SPOT, 5, 46),
        Signal("fio2", "inspired oxygen", "%", Kind.SPOT, 5, 100),
        Signal("cardiac_output", "cardiac output", "L/min", Kind.SPOT, 0, 25),
        Signal("rhythm", "rhythm", "", Kind.SPOT, is_word=True),
        Signal("acvpu", "consciousness", "", Kind.CHARTED, is_word=True),
        Signal("gcs", "Glasgow Coma Scale", "", Kind.CHARTED, 3, 15),
        Signal("on_oxygen", "on oxygen", "", Kind.CHARTED, 0, 1),
        Signal("ventilated", "ventilated", "", Kind.CHARTED, 0, 1),
        Signal("sedated", "sedated", "", Kind.CHARTED, 0, 1),
        Signal("paced", "paced", "", Kind.CHARTED, 0, 1),
        Signal("vasopressor", "on a vasopressor", "", Kind.CHARTED, 0, 1),
        Signal("drain_output", "drain output", "mL", Kind.CHARTED, 0, 20_000),
        Signal("urine_output", "urine output", "mL", Kind.CHARTED, 0, 20_000),
        Signal("lactate", "lactate", "mmol/L", Kind.LABORATORY, 0, 50),
        Signal("potassium", "potassium", "mmol/L", Kind.LABORATORY, 0.5, 20),
        Signal("sodium", "sodium", "mmol/L", Kind.LABORATORY, 80, 220),
        Signal("bicarbonate", "bicarbonate", "mmol/L", Kind.LABORATORY, 0, 80),
        Signal("urea", "urea", "mmol/L", Kind.LABORATORY, 0, 200),
        Signal("glucose", "glucose", "mmol/L", Kind.LABORATORY, 0, 170),
        Signal("calcium_ionised", "ionised calcium", "mmol/L", Kind.LABORATORY, 0.1, 5),
        Signal("troponin", "troponin", "ng/L", Kind.LABORATORY, 0, 5_000_000),
        Signal("bnp", "BNP", "ng/L", Kind.LABORATORY, 0, 200_000),
        Signal("creatinine", "creatinine", "µmol/L", Kind.LABORATORY, 1, 5_000),
        Signal("bilirubin", "bilirubin", "µmol/L", Kind.LABORATORY, 0, 2_000),
        Signal("haemoglobin", "haemoglobin", "g/L", Kind.LABORATORY, 10, 280),
        Signal("albumin", "albumin", "g/L", Kind.LABORATORY, 3, 80),
        Signal("platelets", "platelets", "10^9/L", Kind.LABORATORY, 0, 5_000),
        Signal("wbc", "white cells", "10^9/L", Kind.LABORATORY, 0, 1_000),
        Signal("inr", "INR", "", Kind.LABORATORY, 0.3, 30),
        Signal("ph", "pH", "", Kind.LABORATORY, 6, 8.2),
        Signal("paco2", "PaCO2", "mmHg", Kind.LABORATORY, 3, 300),
        Signal("act", "activated clotting time", "s", Kind.LABORATORY, 20, 2_000),
        Signal("age", "age", "years", Kind.FIXED, 0, 125),
        Signal("weight", "weight", "kg", Kind.FIXED, 0.2, 700),
    )
}
