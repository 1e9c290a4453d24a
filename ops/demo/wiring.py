"""Gives each simulated patient a monitor, and writes the configuration that a site would write for it."""

import json
import socket
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from drivers.simulators.broker import find_mosquitto, mosquitto
from drivers.simulators.ge_s5 import GeS5Monitor
from drivers.simulators.hl7 import Hl7Sender
from drivers.simulators.mqtt import MqttSender
from drivers.simulators.sender import Sender
from ops.demo.patients import Patient

HOST = "127.0.0.1"
# History comes at five-minute steps from the first message on, before any interval could be learnt.
SILENCE_S = 400

Table = dict[str, object]


@dataclass(frozen=True)
class Wiring:
    """`feeds` are tables of the configuration. Serial monitors are open; the rest wait for the daemon."""

    monitors: list[tuple[Patient, Sender]]
    feeds: list[Table]


async def wire(patients: list[Patient], stack: AsyncExitStack) -> Wiring:
    """HL7 for most beds, MQTT for the second if Mosquitto is installed, and GE S/5 for the last theatre."""
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    wiring = Wiring([], [{"name": "gateway", "protocol": "hl7", "listen": f"{HOST}:{port}"}])
    for number, patient in enumerate(patients, 1):
        monitor: Sender
        if number > 1 and patient.setting == "theatre":
            monitor = serial = GeS5Monitor()
            await serial.open()
            wiring.feeds.append(
                {"name": "serial", "protocol": "ge-s5", "port": serial.port, "bed": patient.bed}
            )
        elif number == 2 and find_mosquitto():
            broker = stack.enter_context(mosquitto())
            monitor = MqttSender(HOST, broker, f"vitals/{patient.bed}")
            wiring.feeds.append(
                {"name": "broker", "protocol": "mqtt", "connect": f"{HOST}:{broker}", "topic": "vitals/+"}
            )
        else:
            monitor = Hl7Sender(HOST, port)
        stack.push_async_callback(monitor.close)
        wiring.monitors.append((patient, monitor))
    return wiring


def configuration(wiring: Wiring, model: str | None) -> str:
    tables: list[tuple[str, Mapping[str, object]]] = [
        ("", {"simulated": True}),
        ("[language_model]", {"model": model} if model else {"enabled": False}),
        *(("[[beds]]", {"name": patient.bed, "setting": patient.setting}) for patient, _ in wiring.monitors),
        *(("[[feeds]]", feed | {"silence_s": SILENCE_S}) for feed in wiring.feeds),
    ]
    lines = []
    for heading, table in tables:
        lines += [
            heading,
            *(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items()),
        ]
    return "\n".join(lines) + "\n"
