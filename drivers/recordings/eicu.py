"""Stays of the eICU Collaborative Research Database as cases, each value at the time it had been charted."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from drivers.clinical.errors import InputError
from drivers.clinical.reading import Reading, make_reading
from drivers.clinical.signals import SIGNALS, Kind
from drivers.recordings.case import Case, Moment

SOURCE = "eicu"
_STAY = "patientunitstayid"

# A value from before admission is shown at time 0, so it must be recent enough to pass for current.
_LABORATORY_BEFORE_MIN = 48 * 60
_OTHERS_BEFORE_MIN = 4 * 60
# An infusion that nobody has charted for this long is no longer taken to be running.
_INFUSION_RUNS_MIN = 4 * 60

_MONITOR = {
    "heartrate": "hr",
    "respiration": "rr",
    "sao2": "spo2",
    "temperature": "temp",
    "systemicsystolic": "art_sys",
    "systemicdiastolic": "art_dia",
    "systemicmean": "art_mean",
    "cvp": "cvp",
    "pamean": "pa_mean",
    "etco2": "etco2",
}
_CUFF = {
    "noninvasivesystolic": "nibp_sys",
    "noninvasivediastolic": "nibp_dia",
    "noninvasivemean": "nibp_mean",
}
_LABS = {
    "lactate": ("lactate", "mmol/L"),
    "potassium": ("potassium", "mmol/L"),
    "sodium": ("sodium", "mmol/L"),
    "bicarbonate": ("bicarbonate", "mmol/L"),
    "HCO3": ("bicarbonate", "mmol/L"),
    "BUN": ("urea", "mg/dL BUN"),
    "glucose": ("glucose", "mg/dL"),
    "bedside glucose": ("glucose", "mg/dL"),
    "troponin - I": ("troponin", "ng/mL"),
    "troponin - T": ("troponin", "ng/mL"),
    "BNP": ("bnp", "pg/mL"),
    "creatinine": ("creatinine", "mg/dL"),
    "total bilirubin": ("bilirubin", "mg/dL"),
    "Hgb": ("haemoglobin", "g/dL"),
    "albumin": ("albumin", "g/dL"),
    "platelets x 1000": ("platelets", "K/mcL"),
    "WBC x 1000": ("wbc", "K/mcL"),
    "PT - INR": ("inr", ""),
    "pH": ("ph", ""),
    "paCO2": ("paco2", "mmHg"),
}

_VASOPRESSOR = re.compile(r"norepinephrine|epinephrine|phenylephrine|vasopressin|dopamine", re.IGNORECASE)
_ROOM_AIR = re.compile(r"^ra$|room air|^none", re.IGNORECASE)
_VENTILATOR = re.compile(r"^(mechanical )?vent(ilator)?$", re.IGNORECASE)
_OWN_AIRWAY = re.compile(r"cannula|^nc$|mask|bi-?pap|rebreather", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Stay:
    """A case and how it ended, which only training may see. Times are seconds from unit admission."""

    stay_id: int
    person: str
    discharge_s: float
    death_s: float | None
    died_in_unit: bool
    case: Case


class _Entry(NamedTuple):
    """Times are eICU offsets: minutes from unit admission."""

    charted: int
    measured: int
    signal: str
    value: float
    unit: str = ""


def read_stay(folder: Path, stay_id: int) -> Case:
    """One stay, by its `patientunitstayid`."""
    for stay in read_stays(folder, [stay_id]):
        return stay.case
    raise InputError(f"{folder}: no eICU stay has the id {stay_id}")


def read_people(folder: Path) -> dict[int, str]:
    """Whose stay each one is. One person can have several."""
    return dict(_rows(_table(folder, "patient", ("uniquepid",), None)))


def read_stays(folder: Path, stay_ids: Iterable[int] | None = None) -> Iterator[Stay]:
    """Every stay, or those of `stay_ids` that exist, built one at a time."""
    wanted = None if stay_ids is None else sorted(read_people(folder).keys() & set(stay_ids))
    if wanted == []:
        return
    patients = _table(folder, "patient", _PATIENT, wanted)
    tables = [(_table(folder, name, columns, wanted), read) for name, columns, read in _TABLES]
    for stay_id, person, age, left_unit, unit_status, left_hospital, hospital_status in _rows(patients):
        entries = [
            entry
            for table, read in tables
            for entry in read(_rows(table.filter(pc.equal(table[_STAY], stay_id)).drop_columns(_STAY)))
        ]
        years = 90.0 if age == "> 89" else _number(age)
        if years is not None:
            entries.append(_Entry(0, 0, "age", years))
        died_in_unit = unit_status == "Expired"
        death_s = None
        if died_in_unit or hospital_status == "Expired":
            death_s = 60.0 * (left_unit if died_in_unit else max(left_unit, left_hospital))
        case = Case(str(stay_id), tuple(_moments(entries, left_unit)))
        yield Stay(stay_id, person, 60.0 * left_unit, death_s, died_in_unit, case)


def _table(folder: Path, name: str, columns: tuple[str, ...], stay_ids: list[int] | None) -> pa.Table:
    path = folder / f"{name}.parquet"
    if not path.is_file():
        raise InputError(f"{folder}: not an eICU folder, as it has no {path.name}")
    try:
        filters = None if stay_ids is None else [(_STAY, "in", stay_ids)]
        return pq.read_table(path, columns=[_STAY, *columns], filters=filters)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: not a readable eICU table: {str(error).splitlines()[0]}") from error


def _rows(table: pa.Table) -> Iterator[Any]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _moments(entries: list[_Entry], discharge: int) -> Iterator[Moment]:
    """Keep one reading per signal and minute. A value charted after a newer one is old news, and left out."""
    newest: dict[str, int] = {}
    known = sorted(entry for entry in entries if entry.charted <= discharge and _recent_enough(entry))
    for minute, group in groupby(known, key=lambda entry: max(entry.charted, 0)):
        t_s = 60.0 * minute
        readings: dict[str, Reading] = {}
        for _, measured, signal, value, unit in group:
            if measured < newest.get(signal, measured):
                continue
            reading = make_reading(signal, value, unit, source=SOURCE, device_time=t_s, arrival_time=t_s)
            if reading.value is None:
                readings.setdefault(signal, reading)
            else:
                readings[signal], newest[signal] = reading, measured
        if readings:
            yield Moment(t_s, tuple(readings.values()))


def _recent_enough(entry: _Entry) -> bool:
    if entry.measured >= -_OTHERS_BEFORE_MIN:
        return True
    return SIGNALS[entry.signal].kind is Kind.LABORATORY and entry.measured >= -_LABORATORY_BEFORE_MIN


def _number(text: str | float | None) -> float | None:
    try:
        value = float("nan" if text is None else text)
    except ValueError:
        return None
    return round(value, 4) if math.isfinite(value) else None


def _charted(measured: int, entered: int | None) -> int:
    return measured if entered is None else max(measured, entered)


def _wide(signals: Iterable[str]) -> Callable[[Iterator[Any]], Iterator[_Entry]]:
    """The reader of a table with a time and then a column for each signal."""

    def read(rows: Iterator[Any]) -> Iterator[_Entry]:
        for minute, *values in rows:
            for signal, value in zip(signals, values, strict=True):
                if value is not None:
                    unit = "°F" if signal == "temp" and value > 70 else ""
                    yield _Entry(minute, minute, signal, round(value, 2), unit)

    return read


def _laboratory(rows: Iterator[Any]) -> Iterator[_Entry]:
    for measured, revised, name, result in rows:
        if name in _LABS and (value := _number(result)) is not None:
            signal, unit = _LABS[name]
            yield _Entry(_charted(measured, revised), measured, signal, value, unit)


def _nursing(rows: Iterator[Any]) -> Iterator[_Entry]:
    for measured, entered, label, name, text in rows:
        for signal, value in _observed(name if label == "Glasgow coma score" else label, text).items():
            yield _Entry(_charted(measured, entered), measured, signal, value)


def _respiratory(rows: Iterator[Any]) -> Iterator[_Entry]:
    for minute, label, text in rows:
        for signal, value in _observed(label, text).items():
            yield _Entry(minute, minute, signal, value)


def _observed(label: str, text: str | None) -> dict[str, float]:
    """What one cell of a nurse's or respiratory therapist's chart says."""
    if label in ("O2 Admin Device", "O2 Device", "Oxygen Delivery Method"):
        return _oxygen_device((text or "").strip())
    value = _number(text)
    if value is None:
        return {}
    if label == "Temperature":
        return {"temp": value}
    if label in ("GCS Total", "Score (Glasgow Coma Scale)"):
        return {"gcs": value}
    if label in ("O2 L/%", "LPM O2"):  # Litres or percent: either way, 0 and 21 mean air.
        return {"on_oxygen": float(value not in (0, 21))}
    if label in ("FiO2", "FIO2 (%)"):
        percent = round(value * 100, 2) if value <= 1 else value
        return {"fio2": percent, "on_oxygen": float(percent > 21)} if percent >= 21 else {}
    return {}


def _oxygen_device(device: str) -> dict[str, float]:
    if _ROOM_AIR.search(device):
        return {"on_oxygen": 0.0, "ventilated": 0.0}
    if _VENTILATOR.search(device):
        return {"on_oxygen": 1.0, "ventilated": 1.0}
    return {"on_oxygen": 1.0, "ventilated": 0.0} if _OWN_AIRWAY.search(device) else {}


def _infusions(rows: Iterator[Any]) -> Iterator[_Entry]:
    """Stopping one vasopressor clears the flag only if no other is running."""
    last_running: dict[str, int] = {}
    for minute, group in groupby(sorted(rows, key=lambda row: row[0]), key=lambda row: row[0]):
        rates: dict[str, float] = {}
        for _, name, text in group:
            if (match := _VASOPRESSOR.match(name or "")) and (rate := _number(text)) is not None:
                rates[match[0].lower()] = max(rate, rates.get(match[0].lower(), 0))
        for drug, rate in rates.items():
            if rate > 0:
                last_running[drug] = minute
            else:
                last_running.pop(drug, None)
        if rates:
            running = any(minute - seen <= _INFUSION_RUNS_MIN for seen in last_running.values())
            yield _Entry(minute, minute, "vasopressor", float(running))


def _treatments(rows: Iterator[Any]) -> Iterator[_Entry]:
    for minute, path in rows:
        if "|vasopressors" in path or ("|inotropic agent|" in path and _VASOPRESSOR.search(path)):
            yield _Entry(minute, minute, "vasopressor", 1.0)
        elif "|mechanical ventilation" in path and "non-invasive" not in path:
            yield _Entry(minute, minute, "ventilated", 1.0)


def _airway(rows: Iterator[Any]) -> Iterator[_Entry]:
    for minute, state in rows:
        if state and (state.startswith("Ventilated") or " ETT" in state):
            yield _Entry(minute, minute, "ventilated", 1.0)
        elif state and state.startswith(("Spontaneous", "Non-invasive", "No Artificial Airway")):
            yield _Entry(minute, minute, "ventilated", 0.0)


_PATIENT = (
    "uniquepid", "age", "unitdischargeoffset", "unitdischargestatus",
    "hospitaldischargeoffset", "hospitaldischargestatus",
)  # fmt: skip
_NURSING = (
    "nursingchartoffset", "nursingchartentryoffset",
    "nursingchartcelltypevallabel", "nursingchartcelltypevalname", "nursingchartvalue",
)  # fmt: skip

# Each table, the columns that its reader unpacks, and the reader.
_TABLES: tuple[tuple[str, tuple[str, ...], Callable[[Iterator[Any]], Iterator[_Entry]]], ...] = (
    ("vitalperiodic", ("observationoffset", *_MONITOR), _wide(_MONITOR.values())),
    ("vitalaperiodic", ("observationoffset", *_CUFF), _wide(_CUFF.values())),
    ("lab", ("labresultoffset", "labresultrevisedoffset", "labname", "labresult"), _laboratory),
    ("nursecharting", _NURSING, _nursing),
    ("respiratorycharting", ("respchartoffset", "respchartvaluelabel", "respchartvalue"), _respiratory),
    ("infusiondrug", ("infusionoffset", "drugname", "drugrate"), _infusions),
    ("treatment", ("treatmentoffset", "treatmentstring"), _treatments),
    ("careplangeneral", ("cplitemoffset", "cplitemvalue"), _airway),
    ("respiratorycare", ("respcarestatusoffset", "airwaytype"), _airway),
)
