import asyncio
from contextlib import asynccontextmanager, closing

import pytest

from drivers.clinical.errors import Refused
from drivers.protocols.hl7.message import parse
from drivers.protocols.hl7.mllp import END, MAX_MESSAGE, frame
from drivers.simulators.hl7 import Hl7Sender, encode
from drivers.transports import hl7
from drivers.transports.hl7 import Hl7Dialler, Hl7Listener
from tests.drivers.feeds import LOOPBACK, essence, every_signal, report, running, until, values


def listener(bed=None, port=0):
    return Hl7Listener(name="monitor", host=LOOPBACK, port=port, bed=bed)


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
