"""Every message that Vigil can send to a monitor. None is a "set", so none can change a setting."""

import struct
from collections.abc import Mapping, Sequence

from drivers.protocols.intellivue import codes
from drivers.protocols.intellivue.frames import MAX_MESSAGE
from drivers.protocols.intellivue.messages import DATA_HEADER

SYSTEM_OBJECT = struct.pack(">H4x", codes.SYSTEM)
SESSION = bytes.fromhex("0508 130100 160102 8000 14020002")
POLL_PROFILE, POLL_EXTENSION = 0x0001, 0xF001
BEFORE_GRANT = bytes.fromhex("be80 2880 020102 81")

_SYNTAX = "060c 2a8648ce1402010000"
_PRESENTATION = bytes.fromhex(
    "3180 a080 800101 0000 a280 a003000001 a480 3080 020101 060452010001 3080 06025101 00000000"
    f"3080 020102 {_SYNTAX}000101 3080 {_SYNTAX}000201 000000000000"
    f"6180 3080 020101 a080 6080 a180 {_SYNTAX}000301 0000 be80 2880 {_SYNTAX}000101 020102 81"
)
_RELEASE = bytes.fromhex("6180 3080 020101 a080 6280 800100") + bytes(8)


def sized(content: bytes) -> bytes:
    return len(content).to_bytes(2) + content


def listed(items: Sequence[bytes]) -> bytes:
    return len(items).to_bytes(2) + sized(b"".join(items))


def attributes(values: Mapping[int, bytes]) -> bytes:
    return listed([key.to_bytes(2) + sized(value) for key, value in values.items()])


def data(operation: int, invoke_id: int, command: int, body: bytes, link: bytes = b"") -> bytes:
    content = link + struct.pack(">HH", invoke_id, command) + sized(body)
    return DATA_HEADER + operation.to_bytes(2) + sized(content)


def control(kind: int, session: bytes, presentation: bytes) -> bytes:
    content = session + bytes([0xC1, len(presentation)]) + presentation
    return bytes([kind, len(content)]) + content


def user_data(role: int) -> bytes:
    """The terms of an association, with their length before them and the trailer after."""
    # Numerics each second, waves and enumerations may be asked for. Other clients offer the same.
    extension = attributes({POLL_EXTENSION: struct.pack(">I4x", 0x8C000000)})
    # Revision, shortest period, largest message in and out, unlimited bandwidth, objects may come and go.
    profile = struct.pack(">6I", 0x80000000, 2500, MAX_MESSAGE, 1000, 0xFFFFFFFF, 0x60000000) + extension
    # Protocol and nomenclature versions, no functional units, the role, a cold start, no options.
    terms = struct.pack(">5I4x", 0x80000000, 0x40000000, 0, role, 0x20000000)
    terms += attributes({POLL_PROFILE: profile})
    return bytes([len(terms)]) + terms + bytes(16)


def associate() -> bytes:
    return control(codes.ASSOCIATE, SESSION, _PRESENTATION + user_data(role=0x80000000))


def release() -> bytes:
    return control(codes.RELEASE, b"", _RELEASE)


def confirm_created(invoke_id: int, ticks: int) -> bytes:
    return data(
        codes.RESULT, invoke_id, codes.EVENT, SYSTEM_OBJECT + struct.pack(">IH2x", ticks, codes.CREATED)
    )


def poll(invoke_id: int, number: int, object_class: int, group: int = 0, *, for_s: int = 0) -> bytes:
    """Ask once, or with `for_s` for a result every second."""
    action, asked = codes.POLL_ONCE, struct.pack(">4H", number, 1, object_class, group)
    if for_s:
        action = codes.POLL_REPEATING
        asked += attributes({codes.DURATION: (for_s * codes.TICKS_PER_S).to_bytes(4)})
    return data(
        codes.INVOKE, invoke_id, codes.ACTION, SYSTEM_OBJECT + struct.pack(">4xH", action) + sized(asked)
    )
