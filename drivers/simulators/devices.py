"""The simulator of each bedside protocol."""

from drivers.simulators.device import Device
from drivers.simulators.ge_s5 import GeS5Monitor
from drivers.simulators.intellivue import IntelliVueMonitor
from drivers.simulators.medibus import MedibusMachine
from drivers.simulators.streamers import BisMonitor, MasimoOximeter, NoninOximeter

SIMULATORS: dict[str, type[Device]] = {
    "ge-s5": GeS5Monitor,
    "philips-intellivue": IntelliVueMonitor,
    "draeger-medibus": MedibusMachine,
    "bis": BisMonitor,
    "masimo": MasimoOximeter,
    "nonin": NoninOximeter,
}
