"""Where each value lies in a numeric subrecord, and which signal it is."""

import struct
from typing import NamedTuple

SUBRECORD_SIZE = 278
BODY_START = 4
GROUP_HEADER = struct.Struct("<IH")  # Status, label.

LARGEST_CODE = -32001  # This and anything below it is a code, not a number.
INVALID = -32767
NOT_UPDATED = -32766

PRESENT = 1 << 0
MEASURING = 1 << 1
CUFF_IS_OLD = 1 << 8  # In the NIBP label.
CUFF_OLD_AFTER_S = 60
HR_SOURCE_SHIFT = 3  # Four bits of the ECG status.
HR_FROM_ECG = 1
HR_FROM_A_PULSE = range(2, 9)
ASYSTOLE = 1 << 2  # In the ECG status.
ALL_CHANNELS_OFF = 0b111 << 11  # One or two are off whenever fewer leads are in use.
APNOEA = 1 << 2  # In the CO2 status. It means nothing while detection is off.
APNOEA_DETECTION_OFF = 1 << 8
ECG_ONLY_HR_OFFSET = 226  # In the basic class, with no group header.


class Field(NamedTuple):
    name: str
    divisor: int = 1
    unit: str = ""


class Group(NamedTuple):
    """`offset` counts from the body of the class's subrecord. `calibrating` is a mask for the status."""

    name: str
    record_class: int
    offset: int
    fields: tuple[Field, ...]
    calibrating: int = 0


def _each(names: str, divisor: int, unit: str) -> tuple[Field, ...]:
    return tuple(Field(name, divisor, unit) for name in names.split())


_PRESSURE = (*_each("sys dia mean", 100, "mmHg"), Field("pr", 1, "/min"))
_TEMPERATURE = (Field("temp", 100, "°C"),)
_OXIMETER = (Field("spo2", 100, "%"), Field("pr", 1, "/min"), Field("amp", 100, "%"))
_GAS = _each("et fi", 100, "%")
_ECG = (Field("hr", 1, "/min"), *_each("st1 st2 st3", 100, "mm"), Field("imp_rr", 1, "/min"))
_CO2 = (*_each("et_pct fi_pct", 100, "%"), Field("rr", 1, "/min"), Field("amb_mmhg", 10, "mmHg"))
_SPIROMETRY = (
    Field("rr", 1, "/min"),
    *_each("ppeak peep pplat", 100, "cmH2O"),
    *_each("tv_insp tv_exp", 10, "mL"),
    Field("compliance", 100, "mL/cmH2O"),
    Field("mv_exp", 100, "L/min"),
)
_OUTPUT = (
    Field("co", 1000, "L/min"),
    Field("blood_temp", 100, "°C"),
    Field("ref"),
    Field("wedge", 100, "mmHg"),
)

_PRESSURES = ((0, 16), (0, 30), (0, 44), (0, 58), (0, 240), (0, 254), (1, 78), (1, 92))
_TEMPERATURES = ((0, 86), (0, 94), (0, 102), (0, 110), (1, 120), (1, 128))

GROUPS = (
    Group("ecg", 0, 0, _ECG),
    *(Group(f"p{n}", *place, _PRESSURE, calibrating=1 << 2) for n, place in enumerate(_PRESSURES, start=1)),
    Group("nibp", 0, 72, _PRESSURE),
    *(Group(f"t{n}", *place, _TEMPERATURE) for n, place in enumerate(_TEMPERATURES, start=1)),
    Group("spo2", 0, 118, _OXIMETER),
    Group("co2", 0, 132, _CO2, calibrating=1 << 3 | 1 << 4),
    Group("o2", 0, 146, _GAS),
    Group("n2o", 0, 156, _GAS),
    Group("aa", 0, 166, (*_GAS, Field("mac", 100))),
    Group("flow", 0, 178, _SPIROMETRY),
    Group("co", 0, 200, _OUTPUT),
    Group("nmt", 0, 214, _each("t1 tof_ratio", 10, "%")),
    Group("svo2", 0, 232, (Field("svo2", 100, "%"),)),
    Group("spo2_2", 1, 106, _OXIMETER),
    Group("bis", 2, 96, (Field("bis"), Field("sqi", 1, "%"), Field("emg", 1, "dB"), Field("sr", 1, "%"))),
    Group("entropy", 2, 112, (Field("se"), Field("re"), Field("bsr", 1, "%"))),
    Group("variation", 3, 116, (Field("spv", 100, "mmHg"), Field("ppv", 100, "%"))),
)

# A pressure or temperature channel means whatever its label says, so SOURCES names it by site.
PRESSURE_SITES = {1: "ART", 2: "CVP", 3: "PA", 4: "RAP", 8: "ABP", 16: "FEM", 17: "UAC"}
TEMPERATURE_SITES = {
    1: "ESO", 2: "NASO", 3: "TYMP", 4: "RECT", 5: "BLAD", 6: "AXIL", 7: "SKIN",
    11: "T1", 12: "T2", 13: "T3", 14: "T4", 15: "CORE", 16: "SURF",
}  # fmt: skip
SITES = {
    **{group.name: PRESSURE_SITES for group in GROUPS if group.fields is _PRESSURE and group.name != "nibp"},
    **{group.name: TEMPERATURE_SITES for group in GROUPS if group.fields is _TEMPERATURE},
}

_ARTERIES = ("ART", "ABP", "FEM", "UAC")
_CORE_FIRST = ("CORE", "ESO", "NASO", "BLAD", "RECT", "TYMP", "T1", "T2", "T3", "T4", "AXIL", "SKIN", "SURF")

# Each signal's sources, best first. The decoder works out co2.et, ecg.ecg_hr and PULSE.hr.
SOURCES = {
    "hr": ("ecg.hr", "ecg.ecg_hr"),
    "pulse": ("spo2.pr", "spo2_2.pr", *(f"{site}.pr" for site in _ARTERIES), "PULSE.hr"),
    "rr": ("co2.rr", "flow.rr", "ecg.imp_rr"),
    "spo2": ("spo2.spo2", "spo2_2.spo2"),
    "art_sys": tuple(f"{site}.sys" for site in _ARTERIES),
    "art_dia": tuple(f"{site}.dia" for site in _ARTERIES),
    "art_mean": tuple(f"{site}.mean" for site in _ARTERIES),
    "cvp": ("CVP.mean", "RAP.mean"),
    "pa_mean": ("PA.mean",),
    "nibp_sys": ("nibp.sys",),
    "nibp_dia": ("nibp.dia",),
    "nibp_mean": ("nibp.mean",),
    "temp": tuple(f"{site}.temp" for site in _CORE_FIRST),
    "etco2": ("co2.et",),
    "fio2": ("o2.fi",),
    "mac": ("aa.mac",),
    "cardiac_output": ("co.co",),
    "bis": ("bis.bis",),
}
