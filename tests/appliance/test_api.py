import asyncio
import json
import os
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.api import methods, server
from appliance.api.client import CallFailed, Client
from appliance.api.frames import encode, read_frame, short_address
from appliance.api.messages import AddUser, Empty, SignIn
from appliance.daemon.service import Service
from tests.appliance.rig import NORMAL, PASSWORD, PIN, decision


@pytest.fixture
def service(rig):
    return Service(rig.core)


@pytest.fixture
async def api(rig, service):
    await service.server.listen(rig.state.socket)
    with closing(await Client.connect(rig.state.socket)) as client:
        yield client
    await service.server.close()


async def raw(rig):
    with short_address(rig.state.socket) as address:
        return await asyncio.open_unix_connection(address)


def framed(value):
    data = json.dumps(value).encode()
    return len(data).to_bytes(4, "big") + data


async def test_a_watcher_gets_a_snapshot_then_numbered_changes(rig, api):
    changes = api.stream(methods.WATCH, Empty())
    first = await anext(changes)
    assert (first.number, [bed.bed for bed in first.beds]) == (0, ["A", "B"])
    rig.stream(35, NORMAL | {"art_mean": 50})
    later = [await anext(changes) for _ in range(3)]
    assert [change.number for change in later] == [1, 2, 3]
    assert later[0].alarms[0].alarms[0].rule == "map_low"
    assert later[1].beds[0].alarms[0].rule == "map_low"
    await changes.aclose()


async def test_signing_needs_a_sign_in_on_that_connection_and_the_pin(rig, api):
    await api.call(methods.ADD_USER, AddUser(user="n", name="N", role="nurse", password=PASSWORD, pin=PIN))
    proposal = await rig.hypotension()
    with pytest.raises(CallFailed, match="password is wrong"):
        await api.call(methods.SIGN_IN, SignIn(user="n", password="something else"))
    await api.call(methods.SIGN_IN, SignIn(user="n", password=PASSWORD))
    with closing(await Client.connect(rig.state.socket)) as other, pytest.raises(CallFailed, match="sign in"):
        await other.call(methods.SIGN, decision(proposal))
    with pytest.raises(CallFailed, match="PIN is wrong"):
        await api.call(methods.SIGN, decision(proposal, pin="1111"))
    assert rig.outbox() == []
    await api.call(methods.SIGN, decision(proposal))
    assert len(rig.outbox()) == 1


async def test_only_the_owner_may_enrol(api, service):
    await api.call(methods.STATUS, Empty())
    (connection,) = service.server._connections
    connection.uid = os.geteuid() + 1
    with pytest.raises(CallFailed, match="only root"):
        await api.call(
            methods.ADD_USER, AddUser(user="n", name="N", role="nurse", password=PASSWORD, pin=PIN)
        )


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"\xff\xff\xff\xff", "over the limit"),
        (b"\0\0\0\3abc", "not a frame"),
        (framed({"v": 2, "id": 1, "type": "request"}), "version 2"),
        (framed({"v": 1, "id": 1, "type": "request", "method": "eval"}), "no method"),
        (
            framed({"v": 1, "id": 1, "type": "request", "method": "discharge", "body": {}}),
            "stay: Field required",
        ),
        (b"\0\0\x27\x10" + b"[" * 10_000, "not a frame"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_frame_gets_an_error_and_harms_nobody_else(rig, api, data, said):
    reader, writer = await raw(rig)
    writer.write(data)
    assert said in (await read_frame(reader)).body["message"]
    writer.close()
    assert len((await api.call(methods.STATUS, Empty())).beds) == 2


async def test_a_console_that_stops_reading_is_dropped(rig, api, monkeypatch):
    monkeypatch.setattr(server, "MAX_UNREAD_BYTES", 1000)
    rig.send({f"X-{n}": n for n in range(200)})
    reader, writer = await raw(rig)
    writer.write(encode(1, "request", Empty(), "watch"))
    await read_frame(reader)
    writer.transport.pause_reading()
    for _ in range(100):
        rig.core.urgent("A")
        await asyncio.sleep(0.03)
        await api.call(methods.STATUS, Empty())
    writer.transport.resume_reading()
    await asyncio.wait_for(reader.read(), 30)
    assert reader.at_eof()
    writer.close()


@given(st.binary(max_size=60))
def test_any_bytes_are_a_connection_error_and_nothing_worse(data):
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(len(data).to_bytes(4, "big") + data)
        reader.feed_eof()
        await read_frame(reader)

    with pytest.raises(ConnectionError):
        asyncio.run(read())
