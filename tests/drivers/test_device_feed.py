"""The bedside feed on real pseudo-terminals and sockets."""

import asyncio
import errno
import os
import random
import select
import socket
import termios
import tty

import pytest

from drivers.protocols.devices import DEVICES
from drivers.protocols.intellivue import requests
from drivers.protocols.intellivue.frames import frame
from drivers.simulators.devices import SIMULATORS
from drivers.simulators.wires import DatagramPort
from drivers.transports import device, serial_port
from drivers.transports.catalogue import make_feed
from drivers.transports.link import LinkError
from drivers.transports.liveness import Liveness
from drivers.transports.settings import FeedSettings
from tests.drivers.devices import MEASURED, carried, decoded, known, recorded
from tests.drivers.feeds import LOOPBACK, opened, report, running, until

every_protocol = pytest.mark.parametrize("protocol", DEVICES)
PHILIPS = "philips-intellivue"


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(device, "RETRY_S", 0.02)


class Cable:
    """The device's end of a pseudo-terminal."""

    def __init__(self):
        self.ours, self.theirs = os.openpty()
        tty.setraw(self.theirs)
        self.port = os.ttyname(self.theirs)
        self._heard = b""

    def heard(self):
        while select.select([self.ours], [], [], 0)[0]:
            self._heard += os.read(self.ours, 4096)
        return self._heard


@pytest.fixture
def cable():
    made = Cable()
    yield made
    os.close(made.ours)
    os.close(made.theirs)


def feed_for(protocol, port=None, **keys):
    return make_feed(FeedSettings(protocol=protocol, port=port and str(port), bed="OR-1", **keys))


async def shown_by(simulator, sink, protocol):
    sink.reports.clear()
    await asyncio.wait_for(simulator.asked(), 60)
    await simulator.send(MEASURED)
    await until(lambda: carried(protocol) in map(known, sink.reports))


async def says(feed, words):
    await until(lambda: words in feed.health.detail)
    assert not feed.health.connected


@every_protocol
async def test_an_adapter_is_unplugged_and_returns(protocol, tmp_path):
    link, capture = tmp_path / "adapter", []
    feed = feed_for(protocol, link)
    feed.health.taps.append(capture.append)
    async with running(feed) as sink:
        for _ in range(2):
            await says(feed, "no such port")
            async with opened(SIMULATORS[protocol]()) as simulator:
                link.symlink_to(simulator.port)
                await shown_by(simulator, sink, protocol)
                assert (feed.health.connected, sink.reports[-1].bed) == (True, "OR-1")
                link.unlink()
    assert carried(protocol) in map(known, decoded(protocol, *capture))
    assert feed.health.bytes_received == sum(map(len, capture))


@every_protocol
async def test_listen_only_follows_another_host_and_writes_nothing(protocol, cable):
    feed = feed_for(protocol, cable.port, listen_only=True, silence_s=0.2)
    async with running(feed) as sink:
        await says(feed, "silent")
        while carried(protocol) not in map(known, sink.reports):
            os.write(cable.ours, recorded(protocol))
            await asyncio.sleep(0.05)
        await says(feed, "silent")
    assert cable.heard() == b""


@pytest.mark.parametrize("protocol", ["ge-s5", PHILIPS, "draeger-medibus"])
async def test_a_device_that_falls_silent_is_asked_afresh(protocol, cable):
    greeting = DEVICES[protocol].dialogue("feed").speak(0)
    feed = feed_for(protocol, cable.port, silence_s=0.2)
    async with running(feed) as sink:
        await until(lambda: greeting in cable.heard())
        os.write(cable.ours, recorded(protocol))
        await until(lambda: sink.reports)
        before = cable.heard().count(greeting)
        await until(lambda: cable.heard().count(greeting) > before + 1)
        await says(feed, "silent")


@pytest.mark.parametrize("protocol", ["ge-s5", PHILIPS, "draeger-medibus"])
async def test_stopping_closes_the_conversation(protocol):
    async with opened(SIMULATORS[protocol]()) as simulator:
        async with running(feed_for(protocol, simulator.port)):
            await simulator.asked()
        await until(lambda: not simulator.is_asked)


@every_protocol
async def test_noise_is_told_from_silence(protocol, cable):
    feed, noise = feed_for(protocol, cable.port, silence_s=0.3), random.Random(2)
    async with running(feed) as sink:
        await says(feed, "silent")
        while "noise only: likely the wrong speed" not in feed.health.detail:
            os.write(cable.ours, noise.randbytes(200))
            await asyncio.sleep(0.02)
        await says(feed, "silent")
    assert sink.reports == []


def test_frames_without_values_and_half_a_frame_are_not_noise():
    liveness = Liveness(10, 10, attempted=0)
    liveness.bytes_came(1)
    assert liveness.why_not(2) == "waiting for a whole frame"
    liveness.frame_came(2, had_values=False)
    assert "sends no values" in liveness.why_not(3)


def test_a_long_silence_limit_does_not_slow_the_first_connection():
    liveness = Liveness(400, 12, attempted=0)
    assert [at for at in range(30) if liveness.should_restart(at)] == [12, 24]
    liveness.frame_came(30, had_values=True)
    assert [at for at in range(30, 450) if liveness.should_restart(at)] == [430, 442]


async def test_a_second_feed_is_kept_out_until_the_first_stops(cable):
    first, second = feed_for("masimo", cable.port), feed_for("masimo", cable.port)
    async with running(first):
        await says(first, "silent")
        async with running(second):
            await says(second, "held by another program")
            await first.stop()
            await says(second, "silent")


async def test_a_reader_that_takes_our_bytes_is_named(cable, monkeypatch):
    async def taken_first(descriptor, timeout_s):
        return True

    monkeypatch.setattr(serial_port, "is_readable", taken_first)
    async with serial_port.open_port(cable.port, baud=9600, parity="none", rtscts=False) as port:
        with pytest.raises(LinkError, match="another program, which is reading it too"):
            await port.read(1)


async def test_a_port_that_may_not_be_opened_or_is_none(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    feed = feed_for("bis", tmp_path / "file")
    async with running(feed):
        await says(feed, "not a serial port")

        # Permissions do not bind root, who may be running the tests.
        def forbidden(*_, **__):
            raise serial_port.serial.SerialException(errno.EACCES, "could not open port")

        monkeypatch.setattr(serial_port.serial, "Serial", forbidden)
        await says(feed, "permission denied")


async def test_the_site_s_speed_and_map_are_used(cable):
    feed = feed_for("masimo", cable.port, baud=19200, parity="even", map={"BPM": "hr"})
    async with running(feed) as sink:
        await says(feed, "silent")
        assert termios.tcgetattr(cable.theirs)[4] == termios.B19200
        os.write(cable.ours, recorded("masimo"))
        await until(lambda: sink.reports)
    assert known(sink.reports[0]) == {"hr": 140, "spo2": 91}


async def test_a_burst_of_records_arrives_whole_and_in_order():
    async with opened(SIMULATORS["ge-s5"]()) as simulator:
        await simulator.send(report(hr=1))
        async with running(feed_for("ge-s5", simulator.port)) as sink:
            await simulator.asked()
            for rate in range(60, 160):
                await simulator.send(report(hr=rate))
            await simulator.close()
            await until(lambda: len(sink.reports) == 100)
    assert [known(each)["hr"] for each in sink.reports] == list(range(60, 160))


async def test_a_refusal_is_the_reason_given(cable):
    feed = feed_for(PHILIPS, cable.port)
    async with running(feed):
        await until(cable.heard)
        os.write(cable.ours, frame(b"\x0c\x00"))
        await says(feed, "refused the association")


async def test_udp_carries_on_after_the_monitor_restarts_and_its_capture_decodes():
    async with opened(SIMULATORS[PHILIPS](DatagramPort(LOOPBACK, 0))) as simulator:
        address, capture = simulator.port, []
    feed = feed_for(PHILIPS, connect=address)
    feed.health.taps.append(capture.append)
    async with running(feed) as sink:
        for _ in range(2):
            await says(feed, "Connection refused")
            async with opened(
                SIMULATORS[PHILIPS](DatagramPort(LOOPBACK, int(address.split(":")[1])))
            ) as simulator:
                await shown_by(simulator, sink, PHILIPS)
    assert carried(PHILIPS) in map(known, decoded(PHILIPS, *capture))


async def test_udp_sends_bare_messages_and_hears_only_the_monitor():
    loop = asyncio.get_running_loop()
    with socket.socket(type=socket.SOCK_DGRAM) as monitor, socket.socket(type=socket.SOCK_DGRAM) as other:
        monitor.bind((LOOPBACK, 0))
        monitor.setblocking(False)
        feed = feed_for(PHILIPS, connect=f"{LOOPBACK}:{monitor.getsockname()[1]}")
        async with running(feed):
            message, client = await loop.sock_recvfrom(monitor, 4096)
            assert message == requests.associate()
            other.sendto(b"\x0e\x00", client)
            monitor.sendto(b"noise", client)
            await until(lambda: feed.health.rejected)
    assert feed.health.frames == 0


def test_udp_cannot_be_overheard():
    with pytest.raises(ValueError, match="remove listen_only"):
        feed_for(PHILIPS, connect=f"{LOOPBACK}:24105", listen_only=True)
