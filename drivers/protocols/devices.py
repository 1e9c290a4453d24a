"""The protocols of bedside devices. A new one is a new row."""

from collections.abc import Callable
from typing import Any, NamedTuple

from drivers.protocols.bis import BisDialogue
from drivers.protocols.dialogue import Dialogue
from drivers.protocols.ge_s5.dialogue import S5Dialogue
from drivers.protocols.intellivue.dialogue import IntelliVueDialogue
from drivers.protocols.masimo import MasimoDialogue
from drivers.protocols.medibus.dialogue import MedibusDialogue
from drivers.protocols.nonin import NoninDialogue


class DeviceProtocol(NamedTuple):
    """The usual line settings, and how long a device may give no values before it is asked afresh."""

    dialogue: Callable[[str], Dialogue[Any]]
    baud: int
    parity: str
    silence_s: float
    rtscts: bool = False


DEVICES = {
    "ge-s5": DeviceProtocol(S5Dialogue, 19200, "even", 12, rtscts=True),
    "philips-intellivue": DeviceProtocol(IntelliVueDialogue, 115200, "none", 10),
    "draeger-medibus": DeviceProtocol(MedibusDialogue, 9600, "even", 15),
    "bis": DeviceProtocol(BisDialogue, 9600, "none", 12),
    "masimo": DeviceProtocol(MasimoDialogue, 9600, "none", 5),
    "nonin": DeviceProtocol(NoninDialogue, 9600, "none", 10),
}
