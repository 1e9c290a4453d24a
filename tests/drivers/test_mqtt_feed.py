import asyncio
import json
import socket
import subprocess
import sys
import time

import pytest
from paho.mqtt import publish

from drivers.clinical.errors import Refused
from drivers.protocols.mqtt.capture import decode
from drivers.simulators.broker import find_mosquitto, mosquitto
from drivers.simulators.mqtt import MqttSender
from drivers.simulators.mqtt_forms import FORMS
from drivers.transports import mqtt
from drivers.transports.mqtt import MqttFeed
from drivers.transports.settings import FeedSettings
from tests.conftest import ROOT, unavailable
from tests.drivers.feeds import LOOPBACK, essence, every_signal, running, until, values


@pytest.fixture(autouse=True)
def _installed():
    if find_mosquitto() is None:
        unavailable("Mosquitto is not installed")


@pytest.fixture
def port():
    with mosquitto() as port:
        yield port


def subscriber(port, bed=None, topic="ward/+/vitals", **more):
    return MqttFeed(FeedSettings(protocol="mqtt", connect=f"{LOOPBACK}:{port}", topic=topic, bed=bed, **more))


def send(port, *bodies, retain=False):
    payloads = (body if isinstance(body, bytes) else json.dumps(body) for body in bodies)
    publish.multiple([("ward/B7/vitals", payload, 1, retain) for payload in payloads], LOOPBACK, port)


async def test_the_simulator_reaches_the_sink_with_no_other_connection(port, monkeypatch):
    addresses = set()
    connect = socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", lambda link, to: (addresses.add(to), connect(link, to))[1])
    feed, sender = subscriber(port), MqttSender(LOOPBACK, port, "ward/B7/vitals")
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        await sender.open()
        await sender.send(every_signal())
        await sender.close()
        await until(lambda: sink.reports)
    assert essence(sink.reports[0]) == essence(every_signal())
    assert addresses == {(LOOPBACK, port)}


@pytest.mark.parametrize(("configured", "beds"), [(None, ["B7", "B9"]), ("OR-1", ["OR-1", "OR-1"])])
async def test_the_bed_is_the_configured_one_else_the_body_s_else_the_topic_s(port, configured, beds):
    feed = subscriber(port, configured)
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        send(port, {"hr": 60}, {"hr": 60, "bed": "B9"})
        await until(lambda: len(sink.reports) == 2)
    assert [each.bed for each in sink.reports] == beds


@pytest.mark.parametrize("form", FORMS)
async def test_each_form_arrives_and_its_capture_decodes(port, form):
    feed, sender, captured = subscriber(port), MqttSender(LOOPBACK, port, "ward/ICU-1/vitals", form), []
    feed.health.taps.append(captured.append)
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        await sender.open()
        await sender.send(every_signal())
        await sender.close()
        await until(lambda: sink.reports)
    ((decoded,),) = decode(b"".join(captured), "capture", 0)
    assert values(sink.reports[0]) == values(decoded) == values(every_signal())
    assert sink.reports[0].bed == "ICU-1"


async def test_the_site_s_map_applies_and_settings_and_unknown_beds_are_passed_over(port):
    feed = subscriber(port, topic="#", map={"Pump.Q": {"signal": "cpb_flow", "unit": "mL/min"}})
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        publish.single("or/MedibusXDeviceSettings", '{"rr": 12}', 1, hostname=LOOPBACK, port=port)
        send(port, [{"bed": "nowhere", "hr": 60}, {"device": "OR-2", "pump": {"q": 4500}}])
        await until(lambda: sink.reports)
    assert [(each.bed, values(each)) for each in sink.reports] == [("OR-2", {"cpb_flow": 4.5})]


async def test_a_publisher_years_slow_becomes_current_and_shows_as_drift(port, monkeypatch):
    monkeypatch.setattr("drivers.protocols.mqtt.clocks.STEADY_FOR_S", 0)
    feed, slow = subscriber(port), 3e8
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        for count in range(1, 7):
            send(port, {"hr": 30, "time": time.time() - slow})
            await until(lambda count=count: len(sink.reports) == count)
    first, *_, last = (each.device_time - each.readings[0].device_time for each in sink.reports)
    assert (first, last, -feed.health.clock_drift_s) == (pytest.approx(slow), 0, pytest.approx(slow))


async def test_retained_repeated_and_bad_messages_are_not_delivered(port):
    send(port, {"hr": 1}, retain=True)
    feed, timed = subscriber(port), {"hr": 2, "timestamp": time.time() - 600}
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        send(
            port,
            timed,
            timed,
            b"\xff",
            b"x" * 300_000,
            b"",
            {"hr": 0, "bed": "nowhere"},
            {"hr": 0, "bed": "broken"},
        )
        send(port, {"hr": 3}, {"hr": 3}, retain=True)
        await until(lambda: len(sink.reports) == 3)
        assert [values(each)["hr"] for each in sink.reports] == [2, 3, 3]
        assert (feed.health.frames, feed.health.rejected, feed.health.connected) == (3, 6, True)
    assert sink.reports[0].device_time - sink.reports[0].readings[0].device_time >= 600


async def test_a_full_queue_keeps_the_newest(port, monkeypatch):
    monkeypatch.setattr(mqtt, "MAX_QUEUED_BYTES", 1000)
    feed = subscriber(port)
    async with running(feed) as sink:
        await until(lambda: feed.health.connected)
        send(port, *({"hr": n} for n in range(100)))  # This holds up the event loop.
        await until(lambda: feed.health.frames + feed.health.rejected == 100)
    assert feed.health.rejected > 0
    assert values(sink.reports[-1]) == {"hr": 99}


async def test_it_subscribes_again_after_the_broker_restarts():
    with mosquitto() as port:
        feed = subscriber(port)
    async with running(feed) as sink:
        for count in (1, 2):
            await until(lambda: "cannot connect" in feed.health.detail)
            assert not feed.health.connected
            with mosquitto(port):
                await until(lambda: feed.health.connected)
                send(port, {"hr": 60})
                await until(lambda count=count: len(sink.reports) == count)


@pytest.mark.parametrize("topic", ["a/#/b", "a+"])
async def test_a_bad_topic_is_refused(port, topic):
    with pytest.raises(Refused, match="not an MQTT topic filter"):
        async with running(subscriber(port, topic=topic)):
            pass


async def test_the_sender_says_when_the_broker_has_gone():
    with mosquitto() as port:
        sender = MqttSender(LOOPBACK, port, "a")
        await sender.open()
    with pytest.raises(Refused, match=str(port)):
        await sender.send(every_signal())
    await sender.close()


async def test_the_broker_dies_with_a_killed_owner():
    script = "from drivers.simulators.broker import mosquitto\n"
    script += "with mosquitto() as port: print(port, flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as owner:
        reader, writer = await asyncio.open_connection(LOOPBACK, int(owner.stdout.readline()))
        writer.write(b"\x10\x0c\x00\x04MQTT\x04\x02\xff\xff\x00\x00")  # CONNECT, so that it is not timed out.
        await reader.readexactly(4)
        owner.kill()
        async with asyncio.timeout(60):
            assert await reader.read() == b""
        writer.close()
