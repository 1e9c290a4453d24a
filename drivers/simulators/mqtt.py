"""A bridge that publishes reports to an MQTT broker."""

import asyncio
import json
import select
import time
from collections.abc import Callable
from contextlib import suppress

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode

from drivers.clinical.errors import InputError, Refused
from drivers.clinical.reading import Report
from drivers.protocols.mqtt.delivery import is_topic_filter
from drivers.simulators.mqtt_forms import FORMS
from drivers.simulators.sender import TIMEOUT_S
from drivers.transports.intake import cause

_LONGEST_KEEPALIVE_S = 65535  # Nothing pings between reports.


def encode(report: Report, form: str = "flat") -> bytes:
    return json.dumps(FORMS[form](report), separators=(",", ":"), allow_nan=False).encode()


class MqttSender:
    """Publishes at QoS 1, never retained, and waits until the broker has each message."""

    def __init__(self, host: str, port: int, topic: str, form: str = "flat") -> None:
        if form not in FORMS:
            raise InputError(f"{form!r} is not one of the payload forms {', '.join(FORMS)}")
        if not is_topic_filter(topic) or {"+", "#"} & set(topic):
            raise InputError(f"{topic!r} is not an MQTT topic to publish to")
        self._host = host
        self._port = port
        self._address = f"{host}:{port}"
        self._topic = topic
        self._form = form
        self._client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        self._turn = asyncio.Lock()

    async def open(self) -> None:
        await asyncio.to_thread(self._connect)

    async def send(self, report: Report) -> None:
        async with self._turn:
            await asyncio.to_thread(self._publish, encode(report, self._form))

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
