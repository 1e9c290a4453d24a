"""What an older Mindray must hear before it sends values, and to go on sending. Neither changes a setting."""

from drivers.protocols.hl7.times import write_time

HEARTBEAT = b"MSH|^~\\&|||||||ORU^R01|106|P|2.3.1|\r"

_VALUES, _PATIENT_ALARMS, _TECHNICAL_ALARMS = 1, 3, 4


def subscription(now: float) -> bytes:
    """Asks for every value and alarm, each second."""
    segments = (
        "MSH|^~\\&|||||||QRY^R02|1203|P|2.3.1",
        f"QRD|{write_time(int(now))[:14]}|R|I|VIGIL|||||RES",
        *(f"QRF|MON||||0&0^{kind}^1^1^" for kind in (_VALUES, _PATIENT_ALARMS, _TECHNICAL_ALARMS)),
    )
    return "".join(f"{segment}\r" for segment in segments).encode()
