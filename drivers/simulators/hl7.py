"""A monitor that dials out and sends IHE PCD-01."""

import asyncio
from decimal import Decimal

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Reading, Report, Validity
from drivers.protocols.hl7 import mllp
from drivers.protocols.hl7.codes import LOCAL_SYSTEM
from drivers.protocols.hl7.message import escape, parse
from drivers.protocols.hl7.times import write_time
from drivers.protocols.values import MAX_TEXT, Unreadable
from drivers.simulators.sender import TIMEOUT_S
from drivers.transports.intake import cause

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
_MSH_11_ON = "P|2.6|||NE|AL||UNICODE UTF-8|||IHE_PCD_001^IHE PCD^1.3.6.1.4.1.19376.1.6.1.1.1^ISO"


def encode(report: Report, control_id: str) -> bytes:
    """One unframed ORU^R01 message."""
    time = write_time(report.device_time)
    sender = f"VIGIL_SIMULATOR^{escape(report.device)}".removesuffix("^")
    segments = (
        f"MSH|^~\\&|{sender}||||{time}||ORU^R01^ORU_R01|{control_id}|{_MSH_11_ON}",
        f"PID|||{escape(report.patient or '')}^^^^PI",
        f"PV1||I|^^{escape(report.bed or '')}",
        f"OBR|1||{control_id}|182777000^monitoring of patient^SCT|||{time}",
        "OBX|1||69965^MDC_DEV_MON_PHYSIO_MULTI_PARAM_MDS^MDC|1.0.0.0||||DEMO|||X",
        *(_row(number, reading, report) for number, reading in enumerate(report.readings, start=2)),
    )
    return "".join(f"{segment}\r" for segment in segments).encode("utf-8", "replace")


def _row(number: int, reading: Reading, report: Report) -> str:
    if reading.signal in _MDC:
        name, unit = _MDC[reading.signal]
        code = f"{name}^MDC"
    else:
        code, unit = f"{escape(reading.signal)}^^{LOCAL_SYSTEM}", escape(reading.unit)
    if reading.value is None:
        kind, value, status = "NM", "", "X"
    elif isinstance(reading.value, str):
        kind, value, status = "ST", escape(reading.value), "R"
    else:
        # Every digit that the float needs, and no exponent, which HL7 does not allow.
        kind, value, status = "NM", f"{Decimal(str(reading.value)):f}".removesuffix(".0"), "R"
    time = "" if reading.device_time == report.device_time else write_time(reading.device_time)
    flags = _FLAGS[reading.validity]
    return f"OBX|{number}|{kind}|{code}|1.1.1.{number}|{value}|{unit}||{flags}|||{status}|||{time}"


class Hl7Sender:
    """Waits for each message's ACK before the next is sent."""

    def __init__(self, host: str, port: int) -> None:
        self._host = host
        self._port = port
        self._address = f"{host}:{port}"
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._turn = asyncio.Lock()
        self._sent = 0

    async def open(self) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                self._streams = await asyncio.open_connection(self._host, self._port)
        except (OSError, UnicodeError) as error:
            raise Refused(f"cannot connect to {self._address}: {cause(error)}") from None

    async def send(self, report: Report) -> None:
        if self._streams is None:
            raise Refused(f"not connected to {self._address}")
        reader, writer = self._streams
        async with self._turn:
            self._sent += 1
            control_id = str(self._sent)
            writer.write(mllp.frame(encode(report, control_id)))
            try:
                async with asyncio.timeout(TIMEOUT_S):
                    code, text = await _answer(reader, control_id)
            except (asyncio.IncompleteReadError, ConnectionError):
                raise Refused(f"{self._address} closed the connection at message {control_id}") from None
            except (asyncio.LimitOverrunError, Unreadable):
                raise Refused(f"{self._address} does not answer in HL7") from None
            except OSError as error:
                raise Refused(
                    f"{self._address} did not acknowledge message {control_id}: {cause(error)}"
                ) from None
        if code not in ("AA", "CA"):
            raise Refused(f"{self._address} refused message {control_id}: {(text or code)[:MAX_TEXT]}")

    async def close(self) -> None:
        if self._streams is not None:
            self._streams[1].close()
            self._streams = None


async def _answer(reader: asyncio.StreamReader, control_id: str) -> tuple[str, str]:
    """The code and text of the ACK for this message, passing over any for earlier ones."""
    while True:
        framed = await reader.readuntil(mllp.END)
        message = parse(framed.rpartition(mllp.START)[2].removesuffix(mllp.END))
        for segment in message.segments:
            if segment[0] == "MSA" and message.text(segment, 2) in (control_id, ""):
                return message.text(segment, 1), message.text(segment, 3)
