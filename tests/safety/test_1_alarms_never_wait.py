"""A real daemon, in real time, with both workers out, the disk hung and a console that does not read."""

import asyncio
import os
import signal
import socket
import time
from contextlib import closing
from pathlib import Path

import pytest

from appliance.api import methods
from appliance.api.client import Client
from appliance.api.frames import encode, short_address
from appliance.api.messages import Empty
from drivers.simulators.hl7 import Hl7Sender
from tests.appliance.rig import NORMAL, audit, report
from tests.end_to_end.site import Site, alive, eventually
from tests.safety.test_4_recorded_before_done import stalled

SHORT_DELAY = "[rules.map_low]\nfor_s = 2\n"


async def hypotension(site):
    """Send low pressure until the alarm shows. Returns the status then."""
    monitor = Hl7Sender("127.0.0.1", site.port)
    await monitor.open()
    with closing(await Client.connect(site.state.socket)) as client:
        async with asyncio.timeout(60):
            while not (status := await client.call(methods.STATUS, Empty())).beds[1].proposals:
                await monitor.send(report(NORMAL | {"art_mean": 50}, bed="ICU-1", sent=time.time()))
                await asyncio.sleep(0.1)
    await monitor.close()
    assert status.beds[1].alarms[0].rule == "map_low"
    return status


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_with_both_workers_out_alarms_fire_the_fallback_shows_and_they_come_back(
    tmp_path, language_model, blow
):
    model = tmp_path / "model.gguf"
    model.symlink_to(language_model)
    with Site(tmp_path, model=model, more=SHORT_DELAY).serving() as site:
        eventually(site.ready)
        pids = [worker["pid"] for worker in site.workers().values()]
        model.unlink()  # Keeps the language worker out until the test has seen the fallback.
        for pid in pids:
            os.kill(pid, blow)
        status = asyncio.run(hypotension(site))
        assert "rule agent's advice alone" in status.beds[1].proposals[0].text
        eventually(lambda: any("fallback" in fault["text"] for fault in site.status()["faults"]))
        model.symlink_to(language_model)
        eventually(lambda: site.ready() and not any(map(alive, pids)))
        assert not {worker["pid"] for worker in site.workers().values()} & set(pids)
        eventually(lambda: site.bed("ICU-1")["proposals"][0]["has_model_view"], 300)
        eventually(lambda: site.status()["faults"] == [])
    assert audit(site.state, "alarm.raised")[0].body["t_s"] == 2
    assert {record.body["name"] for record in audit(site.state, "worker.down")} == {"analysis", "language"}
    assert audit(site.state, "agent.fallback")
    site.run("audit", "verify")


def test_with_the_disk_hung_and_a_deaf_console_messages_are_acknowledged_and_alarm(tmp_path):
    with Site(tmp_path, more=SHORT_DELAY).serving() as site, socket.socket(socket.AF_UNIX) as deaf:
        with short_address(site.state.socket) as address:
            deaf.connect(address)
        deaf.sendall(b"".join(encode(number, "request", Empty(), "watch") for number in range(30)))
        with stalled(site.state.audit_db), stalled(site.state.state_db):
            status = asyncio.run(hypotension(site))
        assert "storage_fault" in [fault.rule for fault in status.faults]
    assert audit(site.state, "alarm.raised")[0].body["t_s"] == 2
    assert audit(site.state, "storage.gap")


def test_the_core_loads_no_model_library(tmp_path, language_model):
    with Site(tmp_path, model=language_model, more=SHORT_DELAY).serving() as site:
        eventually(site.ready)
        asyncio.run(hypotension(site))
        core = Path(f"/proc/{site.process.pid}/maps").read_text()
        workers = "".join(Path(f"/proc/{w['pid']}/maps").read_text() for w in site.workers().values())
    assert "/onnxruntime/" in workers and "/llama_cpp/" in workers
    assert [
        name for name in ("lancedb", "onnxruntime", "llama_cpp", "pyarrow", "torch") if f"/{name}/" in core
    ] == []
