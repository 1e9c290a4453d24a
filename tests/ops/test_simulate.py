import asyncio
import json
import socket
import time

import pytest

from drivers.protocols.devices import DEVICES
from drivers.recordings.open import open_recording
from drivers.simulators.broker import find_mosquitto, mosquitto
from drivers.transports import device
from drivers.transports.catalogue import make_feed
from drivers.transports.hl7 import Hl7Listener
from drivers.transports.settings import FeedSettings
from ops.commands.main import run
from tests.conftest import unavailable
from tests.drivers.feeds import LOOPBACK, running, until, values

SENT = [{"hr": 60, "spo2": None}, {"hr": 61}, {"spo2": 97}]


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "two.csv"
    path.write_text("case,t_s,hr,spo2,note\na,10,60,0,x\na,11,61,,\na,70,,97,\nb,0,1,,\n")
    return path


@pytest.fixture
async def listening():
    feed = Hl7Listener(name="monitor", host=LOOPBACK, port=0, bed=None)
    async with running(feed) as sink:
        yield f"{LOOPBACK}:{feed.port}", sink


async def simulate(file, to, options):
    return await asyncio.to_thread(
        run, ["simulate", str(file), "--to", str(to), "--speed", "0", *options.split()]
    )


async def test_hl7_carries_identity_and_patient_time(table, listening, capsys):
    address, sink = listening
    assert await simulate(table, address, "--case a --bed OR-1 --patient P7 --json") == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == {
        "case": "a",
        "patient": "P7",
        "messages": 3,
        "readings": 4,
        "patient_seconds": 60,
    }
    assert "not sent: note" in err
    assert [values(each) for each in sink.reports] == SENT
    assert {(each.bed, each.patient, each.simulated) for each in sink.reports} == {("OR-1", "P7", True)}


async def test_speed_and_seconds(table, listening):
    address, sink = listening
    began = time.monotonic()
    assert await simulate(table, address, "--case a --speed 2 --seconds 30") == 0
    assert time.monotonic() - began >= 0.5
    assert [values(each) for each in sink.reports] == SENT[:2]


async def test_mqtt(table):
    if find_mosquitto() is None:
        unavailable("Mosquitto is not installed")
    with mosquitto() as port:
        feed = make_feed(FeedSettings(protocol="mqtt", connect=f"{LOOPBACK}:{port}", topic="vigil/+/vitals"))
        async with running(feed) as sink:
            await until(lambda: feed.health.connected)
            assert await simulate(table, f"{LOOPBACK}:{port}", "--case a --protocol mqtt --bed B2") == 0
            await until(lambda: len(sink.reports) == 3)
    assert [values(each) for each in sink.reports] == SENT
    assert {(each.bed, each.patient, each.simulated) for each in sink.reports} == {("B2", "SIM-a", True)}


async def test_ge_s5_links_its_port_while_it_plays(table, tmp_path):
    link = tmp_path / "monitor"
    async with running(make_feed(FeedSettings(protocol="ge-s5", port=str(link), bed="OR-1"))) as sink:
        assert await simulate(table, link, "--case a --protocol ge-s5") == 0
        await until(lambda: len(sink.reports) == 3)
    assert [values(each) for each in sink.reports] == SENT
    assert not link.is_symlink()
    assert await simulate(table, table, "--case a --protocol ge-s5") == 2
    assert table.is_file()


@pytest.mark.parametrize("protocol", [*DEVICES, "udp"])
async def test_every_bedside_protocol_plays(tmp_path, monkeypatch, protocol):
    monkeypatch.setattr(device, "RETRY_S", 0.02)
    recording = tmp_path / "one.csv"
    recording.write_text("t_s,spo2,bis\n0,91,41\n")
    way, to = "port", str(tmp_path / "device")
    if protocol == "udp":
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.bind((LOOPBACK, 0))
            protocol, way, to = "philips-intellivue", "connect", f"{LOOPBACK}:{probe.getsockname()[1]}"
    wanted = ("bis", 41) if protocol == "bis" else ("spo2", 91)
    async with running(make_feed(FeedSettings(protocol=protocol, bed="1", **{way: to}))) as sink:
        assert await simulate(recording, to, f"--protocol {protocol} --nonin-format 7") == 0
        await until(lambda: any(wanted in values(each).items() for each in sink.reports))


async def test_a_real_case_arrives_as_it_is_in_the_file(data, listening):
    address, sink = listening
    path = data / "theatre/raw_case_1s.parquet"
    assert await simulate(path, address, "--seconds 1500") == 0
    (case,) = open_recording(path).cases
    start = sink.reports[0].device_time
    assert start.is_integer()
    in_file = [
        (r.signal, r.value, r.validity, t_s)
        for t_s, readings in case.moments
        if t_s <= 1500
        for r in readings
    ]
    arrived = [
        (r.signal, r.value, r.validity, r.device_time - start) for each in sink.reports for r in each.readings
    ]
    assert arrived == in_file
    assert any(value is None for _, value, _, _ in arrived)


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("", 2, "choose one case with --case; it has a, b"),
        ("--case a --speed -1", 2, "--speed must be 0 or more"),
        ("--case a --seconds nan", 2, "--seconds must be 0 or more"),
        ("--case a --to 2575", 2, "expected HOST:PORT"),
        ("--case a --nonin-format 3", 2, "must be 2, 7 or 8"),
        ("--case a --protocol ge-s5", 2, "give a path"),
        ("--case a --protocol mqtt --topic a/#", 2, "not an MQTT topic"),
        ("--case a --bed nowhere", 1, "refused message 1: no such bed"),
    ],
)
async def test_faults(table, listening, capsys, options, status, message):
    assert await simulate(table, listening[0], options) == status
    assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("protocol", ["hl7", "mqtt"])
async def test_nothing_listening(table, capsys, protocol):
    with socket.socket() as ours:
        ours.bind((LOOPBACK, 0))
        assert (
            await simulate(table, f"{LOOPBACK}:{ours.getsockname()[1]}", f"--case a --protocol {protocol}")
            == 1
        )
    assert capsys.readouterr().err.endswith("Connection refused\n")
