import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace

import pytest

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.clinical.errors import Refused
from drivers.clinical.record import Notice, PatientRecord
from drivers.protocols.hl7 import capture
from drivers.protocols.hl7.message import parse
from drivers.protocols.hl7.mllp import END, MAX_MESSAGE, frame
from drivers.simulators.hl7 import DIALECTS, Hl7Sender, Hl7Server, encode
from drivers.simulators.hospital import HospitalSender
from drivers.transports import hl7
from drivers.transports.hl7 import Hl7Dialler, hl7_feed
from drivers.transports.settings import Address, FeedSettings
from tests.drivers.feeds import LOOPBACK, NOW, essence, every_signal, opened, report, running, until, values
from tests.drivers.hl7_messages import HR, message, obx


def listener(port=0, **keys):
    settings = FeedSettings(protocol="hl7", name="monitor", listen=f"{LOOPBACK}:1", **keys)
    return hl7_feed(settings.model_copy(update={"listen": Address(LOOPBACK, port)}))


def dialler(port, **keys):
    return hl7_feed(FeedSettings(protocol="hl7", connect=f"{LOOPBACK}:{port}", **keys))


def framed(control_id="1", **fields):
    return frame(encode(report(hr=60, **fields), control_id))


@asynccontextmanager
async def connection(feed):
    reader, writer = await asyncio.open_connection(LOOPBACK, feed.port)
    with closing(writer):
        yield reader, writer


async def answer(reader):
    return parse((await reader.readuntil(END))[1:-2]).segments[1][1:3]


async def test_the_simulator_reaches_the_sink():
    feed = listener()
    async with running(feed) as sink:
        sender = Hl7Sender(LOOPBACK, feed.port)
        await sender.open()
        await sender.send(every_signal())
        assert [essence(each) for each in sink.reports] == [essence(every_signal())]
        assert (sink.reports[0].source, feed.health.connected, feed.health.frames) == ("monitor", True, 1)
        with pytest.raises(Refused, match="refused message 2: no such bed"):
            await sender.send(report(bed="nowhere"))
        await sender.close()
        await until(lambda: not feed.health.connected)


async def test_a_configured_bed_overrides_and_an_unchanging_id_is_no_duplicate():
    feed = listener(bed="OR-1")
    async with running(feed) as sink, connection(feed) as (reader, writer):
        writer.write(framed(bed="nowhere") * 2)
        assert [await answer(reader), await answer(reader)] == [["AA", "1"]] * 2
        assert [each.bed for each in sink.reports] == ["OR-1"] * 2


async def test_the_ack_waits_for_storage():
    feed = listener()
    async with running(feed) as sink, connection(feed) as (reader, writer):
        sink.stored = asyncio.get_running_loop().create_future()
        writer.write(framed())
        ack = asyncio.create_task(answer(reader))
        await until(lambda: sink.reports)
        assert not (await asyncio.wait([ack], timeout=0.1))[0]
        sink.stored.set_result(None)
        assert await ack == ["AA", "1"]


async def test_each_bad_message_gets_one_ae_and_the_next_is_read(caplog):
    feed = listener()
    oversize = frame(encode(report(), "4") + b"NTE|" + b"x" * MAX_MESSAGE)
    their_ack = frame(b"MSH|^~\\&|||||||ACK|9|P|2.6\rMSA|AA|1\r")
    async with running(feed) as sink, connection(feed) as (reader, writer):
        writer.write(
            frame(b"Mrs Secret") + framed("2", bed="nowhere") + framed("3", bed="broken", patient="Secret")
        )
        writer.write(oversize + their_ack + b"\x0bMSH|never ends" + framed("5"))
        answers = [await answer(reader) for _ in range(5)]
        assert answers == [["AE", ""], ["AE", "2"], ["AE", "3"], ["AE", "4"], ["AA", "5"]]
        assert (len(sink.reports), feed.health.rejected) == (1, 5)
        assert "KeyError" in caplog.text
        assert "Secret" not in caplog.text + repr(feed.health)


async def test_a_flood_lets_the_loop_run_between_messages():
    feed = listener()
    async with running(feed) as sink, connection(feed) as (_, writer):
        writer.write(framed() * 300)
        seen = {0}
        while len(sink.reports) < 300:
            await asyncio.sleep(0)
            seen.add(len(sink.reports))
        assert seen == set(range(301))


async def test_at_the_connection_limit_monitors_keep_their_place(monkeypatch):
    monkeypatch.setattr(hl7, "MAX_CONNECTIONS", 1)
    feed = listener()
    async with running(feed), connection(feed) as (idle, _):
        await until(lambda: feed.health.connected)
        async with connection(feed) as (reader, writer):
            writer.write(framed())
            assert await answer(reader) == ["AA", "1"]
            assert await idle.read() == b""
            async with connection(feed) as (late, _):
                assert await late.read() == b""
            writer.write(framed("2"))
            assert await answer(reader) == ["AA", "2"]


async def test_a_port_in_use_is_one_line_and_stopping_frees_it():
    feed = listener()
    async with running(feed):
        with pytest.raises(
            Refused, match=f"^feed monitor: cannot listen on {LOOPBACK}:{feed.port}: Address already in use$"
        ):
            async with running(listener(port=feed.port)):
                pass
        sender = Hl7Sender(LOOPBACK, feed.port)
        await sender.open()
        await sender.send(report())
    with pytest.raises(Refused, match="closed the connection"):
        await sender.send(report())
    await sender.close()
    async with running(listener(port=feed.port)):
        pass


async def test_the_dialler_waits_for_its_monitor_and_dials_again(monkeypatch):
    monkeypatch.setattr(hl7, "RETRY_S", 0.02)
    answers = []

    async def monitor(reader, writer):
        with closing(writer):
            writer.write(framed())
            answers.append(await answer(reader))

    async with await asyncio.start_server(monitor, LOOPBACK, 0, start_serving=False) as server:
        feed = Hl7Dialler(name="monitor", host=LOOPBACK, port=server.sockets[0].getsockname()[1], bed="OR-1")
        async with running(feed) as sink:
            await until(lambda: "Connection refused" in feed.health.detail)
            await server.start_serving()
            await until(lambda: len(answers) >= 2)
    assert answers[:2] == [["AA", "1"]] * 2
    assert (sink.reports[1].bed, values(sink.reports[1])) == ("OR-1", {"hr": 60})


@pytest.mark.parametrize("dialling", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
async def test_each_dialect_carries_values_and_alarms_both_ways(dialect, dialling):
    alarm = DeviceAlarm(key="1", text="Asystole", priority="high")
    sent = replace(every_signal(), bed="1", bed_names=("ICU^^1",), alarms=(alarm,))
    async with AsyncExitStack() as stack:
        if dialling:
            monitor = await stack.enter_async_context(opened(Hl7Server(LOOPBACK, 0, dialect)))
            feed = dialler(monitor.port, dialect=dialect if dialect == "mindray-legacy" else None)
            sink = await stack.enter_async_context(running(feed))
        else:
            sink = await stack.enter_async_context(running(feed := listener()))
            monitor = await stack.enter_async_context(opened(Hl7Sender(LOOPBACK, feed.port, dialect)))
        await monitor.send(sent)
        await until(lambda: sink.reports and sink.reports[-1].alarms)
    assert {name: value for each in sink.reports for name, value in values(each).items()} == values(sent)
    assert {(each.bed, each.bed_names[0]) for each in sink.reports} == {("1", "ICU^^1")}
    assert all(each.simulated for each in sink.reports)
    assert [(each.event, each.priority) for each in sink.reports[-1].alarms] == [(Event.ASYSTOLE, "high")]
    assert (sink.reports[0].patient, sink.notices, feed.health.rejected) == ("P1", [], 0)


async def test_a_gateway_s_beds_do_not_wait_for_each_other_s_storage():
    feed = listener(ack="ca")
    async with running(feed) as sink, connection(feed) as (reader, writer):
        sink.stored = asyncio.get_running_loop().create_future()
        writer.write(framed("0", bed="nowhere") + b"".join(framed(str(n), bed=str(n)) for n in range(1, 10)))
        writer.write_eof()
        await until(lambda: len(sink.reports) == 9)
        sink.stored.set_result(None)
        assert [await answer(reader) for _ in range(10)] == [["CA" if n else "CE", str(n)] for n in range(10)]


async def test_an_unknown_bed_does_not_cost_the_others_in_its_message():
    feed = listener()
    async with running(feed) as sink, connection(feed) as (reader, writer):
        writer.write(frame(message("PV1||I|^^nowhere", obx(HR, 60), "PV1||I|^^2", obx(HR, 70)).encode()))
        assert await answer(reader) == ["AE", "7"]
        assert [each.bed for each in sink.reports] == ["2"]


@pytest.mark.parametrize("keys", [{"ack": "none"}, {"listen_only": True, "dialect": "mindray-legacy"}])
async def test_a_quiet_feed_sends_nothing(keys):
    heard = asyncio.get_running_loop().create_future()

    async def monitor(reader, writer):
        with closing(writer):
            writer.write(frame(b"rubbish") + framed())
            writer.write_eof()
            heard.set_result(await reader.read())

    async with await asyncio.start_server(monitor, LOOPBACK, 0) as server:
        feed = dialler(server.sockets[0].getsockname()[1], **keys)
        async with running(feed) as sink:
            assert (await heard, len(sink.reports)) == (b"", 1)


async def test_an_older_mindray_hears_heartbeats_and_is_asked_again(monkeypatch):
    monkeypatch.setattr(hl7, "HEARTBEAT_S", 0.005)
    heard = []

    async def monitor(reader, writer):
        with closing(writer):
            while len(heard) < 12:
                heard.append(parse((await reader.readuntil(END))[1:-2]).header[10])

    async with await asyncio.start_server(monitor, LOOPBACK, 0) as server:
        feed = dialler(server.sockets[0].getsockname()[1], dialect="mindray-legacy")
        async with running(feed):
            await until(lambda: len(heard) == 12)
    assert heard == ["1203", *["106"] * 10, "1203"]


async def test_a_silent_monitor_is_dialled_again(monkeypatch):
    monkeypatch.setattr(hl7, "RETRY_S", 0.1)
    async with opened(Hl7Server(LOOPBACK, 0)) as monitor:
        feed = dialler(monitor.port, silence_s=1)
        async with running(feed) as sink:
            await until(lambda: feed.health.detail.endswith("was silent for 1 s"))
            await monitor.send(report(hr=60))
            assert values(sink.reports[0]) == {"hr": 60}


async def test_a_capture_of_two_connections_decodes():
    feed, captured = listener(), bytearray()
    feed.health.taps.append(captured.extend)
    slow, quick = framed(bed="slow"), framed(bed="quick")
    async with running(feed), connection(feed) as (reader, writer), connection(feed) as (other, interrupting):
        writer.write(b"\r\n" + slow[:100])
        await until(lambda: captured)
        interrupting.write(quick)
        await answer(other)
        writer.write(slow[100:])
        await answer(reader)
    assert [each.bed for (each,) in capture.decode(bytes(captured), "capture", NOW)] == ["quick", "slow"]
    assert feed.health.bytes_received == len(slow + quick) + 2


async def test_a_site_maps_a_pump_s_own_code():
    feed = listener(map={"QART": {"signal": "cpb_flow", "unit": "mL/min"}})
    async with running(feed) as sink, connection(feed) as (reader, writer):
        writer.write(frame(message("PID|||A", "OBR|1", obx("QART^Flow^L", 4500)).encode()))
        await answer(reader)
        assert values(sink.reports[0]) == {"cpb_flow": 4.5}


async def test_the_hospital_is_told_to_resend_what_was_not_stored():
    feed = listener()
    admit = Notice(kind="admit", source="monitor", record=PatientRecord(patient="A"), beds=("1",))
    async with running(feed) as sink, opened(HospitalSender(LOOPBACK, feed.port)) as hospital:
        sink.stalled = True
        with pytest.raises(Refused, match="refused message 1: storage has stalled"):
            await hospital.send(admit)
        sink.stalled = False
        await hospital.send(admit)
        assert sink.notices == [admit]
        sink.stored = asyncio.get_running_loop().create_future()
        sink.stored.set_exception(Refused("the disk is full"))
        with pytest.raises(Refused, match="the disk is full"):
            await hospital.send(admit)
        async with connection(feed) as (reader, writer):
            writer.write(frame(message("SCH|1", kind="SIU^S12").encode()))
            assert await answer(reader) == ["AA", "7"]
