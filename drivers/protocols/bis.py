"""BIS A-2000 and VISTA monitors in ASCII mode."""

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Report, Validity
from drivers.clinical.spellings import Meaning
from drivers.protocols.device_text import fault, plain
from drivers.protocols.dialogue import Said
from drivers.protocols.lines import LineDialogue, stamped
from drivers.protocols.values import Candidate, Unreadable, choose, number

LOWEST_SQI = 15
"""Below this signal quality the monitor blanks its index, yet still sends a number."""

FIELDS = 35
WIDTH = 8
MARK_FIELD, SIMULATED = 1, "DEMO"
ALARM_FIELD, NO_ALARM = 4, "None"
# Position and unit, for both channels combined.
COLUMNS = {
    "SR": (26, "%"),
    "SEF": (27, "Hz"),
    "BIS": (29, ""),
    "TOTPOW": (30, "dB"),
    "EMG": (31, "dB"),
    "SQI": (32, "%"),
}

_HEADERS = (b"S_HDR3", b"TIME", b"VERSION")
_POOR_SIGNAL = fault("sqi", "BIS signal quality too low")


class BisDialogue(LineDialogue):
    def read(self, frame: bytes, arrival_time: float) -> Said:
        if frame.startswith(_HEADERS):
            return []
        time, rest = stamped(frame)
        fields = _fields(rest)
        values = {code: _value(fields[place]) for code, (place, _) in COLUMNS.items()}
        usable = LOWEST_SQI <= (values["SQI"] or 0) <= 100
        candidates = [
            Candidate(code, None, values[code], unit, Validity.VALID, time)
            for code, (_, unit) in COLUMNS.items()
            if code != "BIS"
        ]
        index = Candidate(
            "BIS", Meaning("bis", 0), values["BIS"] if usable else None, "", Validity.VALID, time
        )
        alarms = [] if usable else [_POOR_SIGNAL]
        if (alarm := plain(fields[ALARM_FIELD])) not in ("", NO_ALARM):
            alarms.append(DeviceAlarm(key="limit", text=f"BIS alarm: {alarm}", priority="medium"))
        report = Report(
            source=self.source,
            readings=choose([index, *candidates], self.source, arrival_time),
            device_time=time,
            device="BIS",
            simulated=fields[MARK_FIELD].strip() == SIMULATED,
            alarms=tuple(alarms),
            all_alarms=True,
        )
        return [report]


def _fields(after_date: str) -> list[str]:
    *fields, end = after_date.split("|")
    if len(fields) != FIELDS or end.strip():
        raise Unreadable(f"a row does not have {FIELDS} fields")
    # With no checksum, the padding is all that shows a lost digit.
    padded = sum(len(field) == WIDTH for field in fields) > FIELDS // 2
    if padded and any(len(fields[place]) != WIDTH for place, _ in COLUMNS.values()):
        raise Unreadable("a row has lost or gained a character")
    return fields


def _value(field: str) -> float | None:
    value = number(field)
    return None if value is None or value < 0 else value
