"""A report as each make of monitor would write it. Every row is marked as simulated."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Reading, Report, Validity
from drivers.protocols.hl7.codes import LEGACY, LOCAL_SYSTEM, code_for
from drivers.protocols.hl7.message import escape
from drivers.protocols.hl7.times import write_time
from drivers.simulators.mllp import Writing, figure, join, location, segment

_BEATS = "264864^MDC_DIM_BEAT_PER_MIN^MDC"
_MMHG = "266016^MDC_DIM_MMHG^MDC"
_PERCENT = "262688^MDC_DIM_PERCENT^MDC"
_NONE = "262656^MDC_DIM_DIMLESS^MDC"
# Every other signal goes under its own name in the local coding system.
_MDC = {
    "hr": ("147842^MDC_ECG_HEART_RATE", _BEATS),
    "pulse": ("149530^MDC_PULS_OXIM_PULS_RATE", _BEATS),
    "rr": ("151562^MDC_RESP_RATE", "264928^MDC_DIM_RESP_PER_MIN^MDC"),
    "spo2": ("150456^MDC_PULS_OXIM_SAT_O2", _PERCENT),
    "art_sys": ("150033^MDC_PRESS_BLD_ART_SYS", _MMHG),
    "art_dia": ("150034^MDC_PRESS_BLD_ART_DIA", _MMHG),
    "art_mean": ("150035^MDC_PRESS_BLD_ART_MEAN", _MMHG),
    "nibp_sys": ("150021^MDC_PRESS_BLD_NONINV_SYS", _MMHG),
    "nibp_dia": ("150022^MDC_PRESS_BLD_NONINV_DIA", _MMHG),
    "nibp_mean": ("150023^MDC_PRESS_BLD_NONINV_MEAN", _MMHG),
    "cvp": ("150087^MDC_PRESS_BLD_VEN_CENT_MEAN", _MMHG),
    "pa_mean": ("150047^MDC_PRESS_BLD_ART_PULM_MEAN", _MMHG),
    "etco2": ("151708^MDC_CONC_AWAY_CO2_ET", _MMHG),
    "fio2": ("152196^MDC_CONC_AWAY_O2_INSP", _PERCENT),
    "temp": ("150344^MDC_TEMP", "268192^MDC_DIM_DEGC^MDC"),
    "mac": ("152872^MDC_CONC_MAC", _NONE),
    "bis": ("153644^MDC_EEG_BISPECTRAL_INDEX", _NONE),
    "cardiac_output": ("150276^MDC_OUTPUT_CARD", "265216^MDC_DIM_L_PER_MIN^MDC"),
    "weight": ("188736^MDC_MASS_BODY_ACTUAL", "263875^MDC_DIM_KILO_G^MDC"),
}
_FLAGS = {
    Validity.VALID: "DEMO",
    Validity.QUESTIONABLE: "DEMO~QUES",
    Validity.CALIBRATING: "DEMO~CAL",
    Validity.INVALID: "DEMO~INV",
    Validity.STALE: "DEMO~NAV",
}
_DEMO_ROW = "OBX||||||||DEMO|||X"  # Marks a message that may have no other row.
_PCD_PROFILE = "IHE_PCD_001^IHE PCD^1.3.6.1.4.1.19376.1.6.1.1.1^ISO"
_PCD_PRIORITIES = {"high": "PH", "medium": "PM", "low": "PL"}
_LEGACY_LEVELS = {"high": 1, "medium": 2, "low": 3}


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """`no_value` is what stands in OBX-5 when there is none; with None the row is left out."""

    sender: str
    version: str = "2.6"
    system: str = "MDC"
    service: str = "182777000^monitoring of patient^SCT"
    accept_ack: str = "NE"
    application_ack: str = "AL"
    no_value: str | None = ""
    control_id: str = ""
    dates_rows: bool = True


DIALECTS = {
    "pcd": Style(sender="VIGIL_SIMULATOR"),
    "mindray": Style(sender="MINDRAY_SIMULATOR", accept_ack="AL", application_ack="NE"),
    "ge": Style(sender="VSP", no_value=None, control_id="020000000001", dates_rows=False),
    "philips": Style(sender="PHILIPS_SIMULATOR", version="2.4", system="MDIL", service="MONITOR"),
    "nihon-kohden": Style(
        sender="NIHON KOHDEN", version="2.4", system="nihon-kohden", service="VITAL", no_value=None
    ),
    LEGACY: Style(sender="", version="2.3.1", system=LEGACY, no_value="-100"),
}


def messages(report: Report, dialect: str) -> Iterator[Writing]:
    """The messages that carry a report. A message about alarms alone has no rows of values."""
    style = DIALECTS[dialect]
    if dialect == LEGACY:
        for kind, segments in _legacy(report, style):
            header = segment("MSH", {9: "ORU^R01", 10: kind, 11: "P", 12: style.version})
            yield partial(_whatever_the_id, join((header, *segments)))
        return
    if report.readings or not report.alarms:
        yield partial(encode, report, dialect=dialect)
    for alarm in report.alarms:
        if style.system != "MDIL":
            service = "196616^MDC_EVT_ALARM^MDC"
            yield partial(_message, report, style, "R40", service, [*_pcd_alarm(alarm)])
        elif alarm.active:
            yield partial(_message, report, style, "R01", "ALARM", [_philips_alarm(alarm)])


def encode(report: Report, control_id: str, dialect: str = "pcd") -> bytes:
    """A report's values as one unframed ORU^R01 message."""
    style = DIALECTS[dialect]
    device = "OBX|1||69965^MDC_DEV_MON_PHYSIO_MULTI_PARAM_MDS^MDC|1.0.0.0||||DEMO|||X"
    rows = [device if style.system == "MDC" else _DEMO_ROW]
    rows += _rows(report.readings, style, report.device_time)
    return _message(report, style, "R01", style.service, rows, control_id)


def _message(
    report: Report, style: Style, trigger: str, service: str, rows: Iterable[str], control_id: str
) -> bytes:
    time = write_time(report.device_time)
    header = {
        3: f"{style.sender}^{escape(report.device)}".removesuffix("^"),
        7: time,
        9: f"ORU^{trigger}^ORU_{trigger}",
        10: style.control_id or control_id,
        11: "P",
        12: style.version,
        15: style.accept_ack,
        16: style.application_ack,
        18: "UNICODE UTF-8",
        21: _PCD_PROFILE if style.system == "MDC" and trigger == "R01" else "",
    }
    order = f"OBR|1||{control_id}|{service}|||{time}"
    return join((segment("MSH", header), *_identity(report, "^".join(_location(report))), order, *rows))


def _location(report: Report) -> list[str]:
    return location((*report.bed_names, report.bed or ""))


def _identity(report: Report, place: str) -> tuple[str, str]:
    return f"PID|||{escape(report.patient or '')}^^^^PI", f"PV1||I|{place}"


def _rows(readings: Sequence[Reading], style: Style, sent: float | None) -> Iterator[str]:
    for number, reading in enumerate(readings, start=2):
        code, unit = _code_and_unit(reading, style.system)
        if isinstance(reading.value, str):
            kind, value, status = "ST", escape(reading.value), "R"
        elif reading.value is not None:
            kind, value, status = "NM", figure(reading.value), "R"
        elif style.no_value is not None:
            kind, value, status = "NM", style.no_value, "F" if style.no_value else "X"
        else:
            continue
        time = write_time(reading.device_time) if style.dates_rows and reading.device_time != sent else ""
        flags = _FLAGS[reading.validity]
        yield f"OBX|{number}|{kind}|{code}|1.1.1.{number}|{value}|{unit}||{flags}|||{status}|||{time}"


def _code_and_unit(reading: Reading, system: str) -> tuple[str, str]:
    if system in ("MDC", "MDIL") and reading.signal in _MDC:
        code, unit = _MDC[reading.signal]
        return (f"{code}^MDC", unit) if system == "MDC" else (_in_hexadecimal(code), _in_hexadecimal(unit))
    if system not in ("MDC", "MDIL") and (private := code_for(system, reading.signal)):
        return f"{private}^{reading.signal}", "" if system == LEGACY else reading.unit.removeprefix("°")
    return f"{escape(reading.signal)}^^{LOCAL_SYSTEM}", escape(reading.unit)


def _in_hexadecimal(coded: str) -> str:
    code, name = coded.split("^")[:2]
    partition, term = divmod(int(code), 1 << 16)
    return f"{partition:04x}-{term:04x}^{name}^MDIL"


def _pcd_alarm(alarm: DeviceAlarm) -> Iterator[str]:
    facets = {
        1: ("CWE", "196616^MDC_EVT_ALARM", f"{escape(alarm.key)}^{escape(alarm.text)}^{LOCAL_SYSTEM}"),
        3: ("ST", "68481^MDC_ATTR_EVENT_PHASE", "start" if alarm.active else "end"),
        4: ("ST", "68482^MDC_ATTR_ALARM_STATE", "active" if alarm.active else "inactive"),
        6: ("ST", "68484^MDC_ATTR_ALARM_PRIORITY", _PCD_PRIORITIES[alarm.priority]),
        7: ("ST", "68485^MDC_ATTR_ALERT_TYPE", "ST" if alarm.technical else "SP"),
    }
    for number, (role, (kind, code, value)) in enumerate(facets.items(), start=1):
        yield f"OBX|{number}|{kind}|{code}^MDC|1.0.0.0.{role}|{value}|||DEMO|||R"


def _philips_alarm(alarm: DeviceAlarm) -> str:
    if alarm.technical:
        level = "6^Soft Inop" if alarm.priority == "low" else "5^Hard Inop"
    else:
        level = "1^Red Alarm" if alarm.priority == "high" else "2^Yellow Alarm"
    return f"OBX||TX|{level}^MDIL-ALERT||{escape(alarm.text)}|||DEMO|||F"


def _legacy(report: Report, style: Style) -> Iterator[tuple[str, Iterable[str]]]:
    """Each kind of message with its segments. Only a cuff has a time, and the alarms are whole lists."""
    unit, _, bed = _location(report)
    yield "103", (*_identity(report, f"^^{unit}&{bed}&0&4601"), _DEMO_ROW)
    cuff = [reading for reading in report.readings if reading.signal.startswith("nibp_")]
    periodic = [reading._replace(device_time=None) for reading in report.readings if reading not in cuff]
    for kind, readings in (("204", periodic), ("503", cuff)):
        if readings:
            yield kind, _rows(readings, style, None)
    if report.alarms or report.all_alarms:
        for kind, technical in (("54", False), ("56", True)):
            listed = (alarm for alarm in report.alarms if alarm.active and alarm.technical == technical)
            yield kind, (*map(_legacy_alarm, listed), _DEMO_ROW)


def _legacy_alarm(alarm: DeviceAlarm) -> str:
    return f"OBX||CE|{_LEGACY_LEVELS[alarm.priority]}||{escape(alarm.key)}^{escape(alarm.text)}|||DEMO|||F"


def _whatever_the_id(message: bytes, _control_id: str) -> bytes:
    return message
