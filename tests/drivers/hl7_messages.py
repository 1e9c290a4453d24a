"""Writing and reading HL7 messages in tests."""

from datetime import UTC, datetime

from drivers.protocols.hl7 import capture
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.hl7.message import parse
from tests.drivers.feeds import NOW

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC).timestamp()
HR, SPO2, CUFF = "147842^^MDC", "150456^^MDC", "150021^^MDC"


def obx(code, value, *, kind="NM", sub="", unit="", flags="", status="R", time="", method=""):
    return f"OBX|1|{kind}|{code}|{sub}|{value}|{unit}||{flags}|||{status}|||{time}|||{method}"


def message(*segments, sent="20240301120000", kind="ORU^R01", sender="MON^0001", charset=""):
    return "\r".join((f"MSH|^~\\&|{sender}|WARD|||{sent}||{kind}|7|P|2.6||||||{charset}", *segments, ""))


def decode(text, encoding="utf-8", *, decoder=None, now=NOW):
    return (decoder or Decoder("feed")).read(parse(text.encode(encoding)), now)


def one(*segments, **header):
    (report,) = decode(message(*segments, **header))
    return report


def sample(data, name):
    outcomes = capture.decode((data / "feeds/hl7" / name).read_bytes(), "feed", NOW)
    return [report for outcome in outcomes for report in outcome]


def legacy(kind, *segments):
    return "\r".join((f"MSH|^~\\&|||||||ORU^R01|{kind}|P|2.3.1|", *segments))


def pcd_alarm(event, *, phase="start", state="active", source="", kind="SP", time="20240301120000"):
    return (
        f"OBR|1|||196616^MDC_EVT_ALARM^MDC|||{time}",
        obx("196616^MDC_EVT_ALARM^MDC", event, kind="CWE", sub="1.1.1.1.1"),
        source or obx("68480^^MDC", "69953^^MDC", kind="CWE", sub="1.1.1.1.2"),
        obx("68481^^MDC", phase, kind="ST", sub="1.1.1.1.3"),
        obx("68482^^MDC", state, kind="ST", sub="1.1.1.1.4"),
        obx("68484^^MDC", "PH", kind="ST", sub="1.1.1.1.6"),
        obx("68485^^MDC", kind, kind="ST", sub="1.1.1.1.7"),
    )
