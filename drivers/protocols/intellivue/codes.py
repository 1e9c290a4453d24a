"""The protocol's numbers, and the signal that each physiological id stands for."""

from drivers.clinical.spellings import Meaning
from drivers.protocols.device_text import Priority

# A message's first byte.
ASSOCIATE, ACCEPT, REFUSE, RELEASE, RELEASED, ABORT, DATA = 0x0D, 0x0E, 0x0C, 0x09, 0x0A, 0x19, 0xE1
# Operations, commands, actions and events.
INVOKE, RESULT, ERROR, LINKED_RESULT = 1, 2, 3, 5
EVENT, ACTION = 1, 7
POLL_ONCE, POLL_REPEATING = 0x0C16, 0xF13B
CREATED = 0x0D06
# Classes of object.
NUMERICS, SYSTEM, ALARMS = 0x0006, 0x0021, 0x0036
ALARM_GROUP = 0x0801
# Attributes.
VALUE, VALUES, MEASURED_AT = 0x0950, 0x094B, 0x0990
DATE, TICKS, BED, MODEL, MODE = 0x0987, 0x098F, 0x091E, 0x0928, 0x0946
PATIENT_ALARMS, TECHNICAL_ALARMS = 0x0902, 0x0904
DURATION = 0xF13E

TICKS_PER_S = 8000
DEMO_MODE = 0x2000

# A value's state. The low byte, which holds "in alarm", never makes a value unusable.
UNUSABLE, INVALID, QUESTIONABLE, CALIBRATING, DEMO_VALUE = 0xFF00, 0x8000, 0x4000, 0x1000, 0x0400
NOT_A_NUMBER = 0x7FFFFF
RESERVED_MANTISSAS = (NOT_A_NUMBER, 0x800000, 0x7FFFFE, 0x800002)

# An alarm's type, state and kind of information. Technical types are the patient's, a byte lower.
PRIORITIES: dict[int, Priority] = {0x0400: "high", 0x0200: "medium", 0x0100: "low"}
LATCHED = 0x2000
WITH_TEXT = 0x0204

UNITS = {
    0x0AA0: "/min", 0x0AE0: "/min", 0x0220: "%", 0x0F20: "mmHg", 0x0F03: "kPa", 0x0F40: "cmH2O",
    0x17A0: "°C", 0x1140: "°F", 0x0652: "mL", 0x0C00: "L/min", 0x0512: "mm", 0x0200: "",
}  # fmt: skip

# Each signal's physiological ids, best first.
SOURCES = {
    "hr": (0x4182,),
    "pulse": (0x4822, 0x480A),
    "rr": (0x5012, 0x500A),
    "spo2": (0x4BB8,),
    "art_sys": (0x4A15, 0x4A11),
    "art_dia": (0x4A16, 0x4A12),
    "art_mean": (0x4A17, 0x4A13),
    "nibp_sys": (0x4A05,),
    "nibp_dia": (0x4A06,),
    "nibp_mean": (0x4A07,),
    "cvp": (0x4A47,),
    "pa_mean": (0x4A1F,),
    "etco2": (0x50B0,),
    "fio2": (0x5284,),
    "temp": (0x4B60, 0xE014, 0x4B64, 0x4B6C, 0xE004, 0x4B48, 0xF0C7),
    "cardiac_output": (0x4BDC, 0x4B04),
    "bis": (0xF04E,),
}
MEANINGS = {each: Meaning(signal, rank) for signal, ids in SOURCES.items() for rank, each in enumerate(ids)}
