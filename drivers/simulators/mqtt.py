"""A bridge that publishes flat JSON."""

import asyncio
import json
import select
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from drivers.clinical.errors import InputError, Refused
from drivers.clinical.reading import Reading, Report, Validity
from drivers.clinical.signals import SIGNALS
from drivers.protocols.mqtt.delivery import is_topic_filter
from drivers.simulators.sender import TIMEOUT_S
from drivers.transports.intake import cause

_LONGEST_KEEPALIVE_S = 65535  # Nothing pings between reports.


def encode(report: Report) -> bytes:
    about = {
        "timestamp": _iso(report.device_time),
        "bed": report.bed,
        "patient_id": report.patient,
        "device_id": report.device or None,
    }
    body = {
        "simulated": True,
        **{name: value for name, value in about.items() if value is not None},
        **{reading.signal: _member(reading, report) for reading in report.readings},
    }
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()


def _member(reading: Reading, report: Report) -> object:
    """The bare value, or an object when there is more to say."""
    more = {
        "unit": reading.signal not in SIGNALS and reading.unit,
        "time": reading.device_time != report.device_time and _iso(reading.device_time),
        "validity": reading.validity not in (Validity.VALID, Validity.INVALID) and reading.validity,
    }
    said = {name: value for name, value in more.items() if value}
    return {"value": reading.value, **said} if said else reading.value


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()


class MqttSender:
    """Publishes at QoS 1, never retained, and waits until the broker has each message."""

    def __init__(self, host: str, port: int, topic: str) -> None:
        if not is_topic_filter(topic) or {"+", "#"} & set(topic):
            raise InputError(f"{topic!r} is not an MQTT topic to publish to")
        self._host = host
        self._port = port
        self._address = f"{host}:{port}"
        self._topic = topic
        self._client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self._turn = asyncio.Lock()

    async def open(self) -> None:
        await asyncio.to_thread(self._connect)

    async def send(self, report: Report) -> None:
        async with self._turn:
            await asyncio.to_thread(self._publish, encode(report))

    async def close(self) -> None:
        with suppress(OSError):
            self._client.disconnect()

    def _connect(self) -> None:
        try:
            self._client.connect(self._host, self._port, keepalive=_LONGEST_KEEPALIVE_S)
        except (OSError, ValueError) as error:
            raise Refused(f"cannot connect to {self._address}: {cause(error)}") from None
        self._exchange_until(self._client.is_connected)

    def _publish(self, payload: bytes) -> None:
        sent = self._client.publish(self._topic, payload, qos=1)
        if sent.rc != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise Refused(f"not connected to {self._address}")
        self._exchange_until(sent.is_published)

    def _exchange_until(self, done: Callable[[], bool]) -> None:
        """Drive paho by hand: its `loop` and `loop_start` each open a loopback connection to themselves."""
        client = self._client
        deadline = time.monotonic() + TIMEOUT_S
        while not done():
            link = client.socket()
            if link is None:
                raise Refused(f"{self._address} refused or closed the connection")
            if time.monotonic() > deadline:
                raise Refused(f"{self._address} does not answer in MQTT")
            readable, writable, _ = select.select([link], [link] if client.want_write() else [], [], 0.25)
            if writable:
                client.loop_write()
            if readable:
                client.loop_read()
