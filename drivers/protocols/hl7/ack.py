"""Acknowledgements. There is no AR here, because GE monitors disconnect when they get one."""

from drivers.protocols.hl7.message import Message, escape, parse
from drivers.protocols.hl7.times import write_time

_UNKNOWN_SENDER = parse(b"MSH|^~\\&|||||||||P|2.6")


def is_acknowledgement(message: Message) -> bool:
    return message.text(message.header, 9) == "ACK"


def acknowledge(
    message: Message | None, *, control_id: str, now: float, error: str = "", commit: bool = False
) -> bytes:
    """AA, or AE with the error; with `commit`, CA or CE. `message` is None if it had no header."""
    theirs = message or _UNKNOWN_SENDER

    def echo(field: int) -> str:
        return "^".join(map(escape, theirs.components(theirs.header, field)))

    trigger = escape(theirs.text(theirs.header, 9, 2))
    header = (
        *("MSH", "^~\\&", echo(5) or "VIGIL", echo(6), echo(3), echo(4), write_time(int(now)), ""),
        *(f"ACK^{trigger}" if trigger else "ACK", control_id, echo(11) or "P", echo(12) or "2.6"),
    )
    level = "C" if commit else "A"
    answer = ("MSA", f"{level}E", echo(10), escape(error)) if error else ("MSA", f"{level}A", echo(10))
    return f"{'|'.join(header)}\r{'|'.join(answer)}\r".encode(theirs.encoding, "replace")
