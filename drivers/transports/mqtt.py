"""A subscription to an MQTT broker. It never publishes.

paho runs in a thread of our own, since `loop_start` would open a loopback connection to itself.
That thread only queues messages, because an exception in a callback would end it.
"""

import asyncio
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.protocols.mqtt.capture import as_line
from drivers.protocols.mqtt.clocks import Clocks
from drivers.protocols.mqtt.delivery import Repeats, bed_in_topic, carries_measurements, is_topic_filter
from drivers.protocols.mqtt.payload import MAX_PAYLOAD, read_payload
from drivers.protocols.values import Unreadable, identifier
from drivers.transports.feed import FeedHealth, Sink
from drivers.transports.intake import RETRY_S, Intake, cancel
from drivers.transports.mqtt_access import (
    NotAdmitted,
    new_client,
    secure,
    why_closed,
    why_failed,
    why_refused,
)
from drivers.transports.settings import FeedSettings

MAX_QUEUED_BYTES = 16 * 1024 * 1024

_OVERHEAD_BYTES = 256
_KEEPALIVE_S = 10
_POLL_S = 0.25


class _Received(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    redelivered: bool
    monotonic_time: float

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload) + _OVERHEAD_BYTES


class _Inbox:
    """A queue from paho's thread to the event loop. When it is full, the oldest message goes."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._filled = asyncio.Event()
        self._lock = threading.Lock()
        self._messages: deque[_Received] = deque()
        self._size = 0
        self._dropped = 0

    def put(self, message: _Received) -> None:
        with self._lock:
            if not self._messages:
                self._loop.call_soon_threadsafe(self._filled.set)
            self._messages.append(message)
            self._size += message.size
            while self._size > MAX_QUEUED_BYTES:
                self._size -= self._messages.popleft().size
                self._dropped += 1

    async def get(self) -> tuple[_Received, int]:
        """The next message, and how many were dropped before it."""
        while True:
            with self._lock:
                if self._messages:
                    message = self._messages.popleft()
                    self._size -= message.size
                    dropped, self._dropped = self._dropped, 0
                    return message, dropped
                self._filled.clear()
            await self._filled.wait()


class MqttFeed:
    """`health.connected` means that the broker has accepted the subscription."""

    def __init__(self, settings: FeedSettings) -> None:
        assert settings.connect is not None
        self.name = settings.label
        self.health = FeedHealth(detail="not started")
        self._settings = settings
        self._address = settings.connect
        self._clocks = Clocks()
        self._repeats = Repeats()
        self._stopping = threading.Event()
        self._client: Client | None = None
        self._thread: threading.Thread | None = None
        self._task: asyncio.Task[None] | None = None

    async def start(self, sink: Sink) -> None:
        settings = self._settings
        if not is_topic_filter(settings.topic):
            raise Refused(f"feed {self.name}: {settings.topic!r} is not an MQTT topic filter")
        inbox = _Inbox()
        intake = Intake(
            name=self.name, bed=settings.bed, health=self.health, sink=sink, site_map=settings.map
        )
        self.health.detail = f"connecting to {self._address}"
        self._stopping.clear()
        self._task = asyncio.create_task(self._consume(inbox, intake))
        self._thread = threading.Thread(target=self._network, args=(inbox,), name=self.name, daemon=True)
        self._thread.start()

    async def stop(self) -> None:
        self._stopping.set()
        await cancel(self._task)
        if self._client is not None:
            with suppress(OSError):
                self._client.disconnect()
        if self._thread is not None:
            await asyncio.to_thread(self._thread.join, 4 * _POLL_S)
        self.health.connected, self.health.detail = False, "stopped"

    async def _consume(self, inbox: _Inbox, intake: Intake) -> None:
        while True:
            message, dropped = await inbox.get()
            for _ in range(dropped):
                intake.reject("messages came faster than they could be read")
            with intake.frame():
                self._take(message, intake)
            await asyncio.sleep(0)

    def _take(self, message: _Received, intake: Intake) -> None:
        if not carries_measurements(message.topic):
            return
        intake.received(as_line(message.payload))
        if message.retained:
            raise Unreadable("a retained message, which may be old or another patient's")
        now, queued_s = intake.now(), time.monotonic() - message.monotonic_time
        reports = read_payload(message.payload, self.name, now - queued_s)
        timed = any(report.device_time is not None for report in reports)
        if self._repeats.is_repeat(
            message.topic, message.payload, timed=timed, redelivered=message.redelivered
        ):
            raise Unreadable("a repeat of an earlier message")
        refusal = None
        for report in self._clocks.dated(message.topic, reports, now, queued_s):
            try:
                intake.deliver(self._placed(report, message.topic))
            except Refused as error:
                refusal = error  # One unknown bed must not cost the payload's other beds their values.
        if refusal is not None:
            raise refusal

    def _placed(self, report: Report, topic: str) -> Report:
        if report.bed is not None or self._settings.bed is not None:
            return report
        return replace(
            report, bed=identifier(bed_in_topic(self._settings.topic, topic) or report.device, "bed")
        )

    def _network(self, inbox: _Inbox) -> None:
        """Each attempt has a new client and a clean session, so the broker keeps no backlog for us."""
        while not self._stopping.is_set():
            client = self._client = self._new_client(inbox)
            try:
                secure(client, self._settings)
                client.connect(*self._address, keepalive=_KEEPALIVE_S)
                client.loop_forever(timeout=_POLL_S)
                detail = why_closed(self._settings, was_accepted=self.health.connected)
            except Exception as error:  # noqa: BLE001
                detail = why_failed(self._settings, error)
            if (link := client.socket()) is not None:
                link.close()
            if not self._stopping.is_set():
                self.health.connected, self.health.detail = False, detail
                self._stopping.wait(RETRY_S)

    def _new_client(self, inbox: _Inbox) -> Client:
        def connected(client: Client, _: object, __: ConnectFlags, reason: ReasonCode, ___: object) -> None:
            if reason.is_failure:
                raise NotAdmitted(why_refused(self._settings, reason))
            if self._stopping.is_set():
                client.disconnect()
            else:
                client.subscribe(self._settings.topic, qos=1)

        def subscribed(_: Client, __: object, ___: int, reasons: list[ReasonCode], ____: object) -> None:
            if any(reason.is_failure for reason in reasons):
                raise NotAdmitted(
                    f"{self._address} refused the subscription to {self._settings.topic!r}; "
                    "check topic, and what the broker lets this user read"
                )
            self.health.connected, self.health.detail = True, ""

        def received(_: Client, __: object, message: MQTTMessage) -> None:
            # An empty payload only clears a retained message. One byte over the limit is enough to refuse.
            if payload := bytes(message.payload[: MAX_PAYLOAD + 1]):
                inbox.put(_Received(message.topic, payload, message.retain, message.dup, time.monotonic()))

        client = new_client(self._settings)
        client.on_connect, client.on_subscribe, client.on_message = connected, subscribed, received
        return client
