import asyncio
import json
import os
import signal
import socket
import sqlite3
from contextlib import closing

import pytest

from drivers.simulators.broker import find_mosquitto, mosquitto
from drivers.simulators.ge_s5 import GeS5Monitor
from drivers.simulators.mqtt import MqttSender
from tests.appliance.rig import PASSWORD, PIN, report
from tests.conftest import unavailable
from tests.end_to_end.site import Site, alive, eventually, lines


def one_line(done):
    (line,) = done.stderr.splitlines()
    return line


def test_a_wrong_key_gives_one_line(tmp_path):
    site = Site(tmp_path, more="enbled = true\n")
    said = one_line(site.run("serve", "--config", site.config, status=2))
    assert "site.toml: line 13: language_model.enbled: unknown key; did you mean enabled?" in said


def test_a_port_in_use_gives_one_line(tmp_path):
    site = Site(tmp_path)
    with socket.create_server(("127.0.0.1", site.port)):
        said = one_line(site.run("serve", "--config", site.config, status=1))
    assert f"127.0.0.1:{site.port}" in said and "in use" in said


def test_a_second_daemon_gives_one_line_and_leaves_the_first_alone(tmp_path):
    with Site(tmp_path).serving() as site:
        said = one_line(site.run("serve", "--config", site.config, status=1))
        assert f"already running there (pid {site.process.pid})" in said
        assert len(site.status()["beds"]) == 2


def test_a_missing_model_is_one_warning_and_monitoring_starts(tmp_path):
    with Site(tmp_path, model=tmp_path / "absent.gguf").serving() as site:
        eventually(lambda: site.workers()["analysis"]["state"] == "ready")
        assert site.workers()["language"]["state"] == "unavailable"
        assert [fault["rule"] for fault in site.status()["faults"]] == ["language_down"]
    (warning,) = [line for line in site.log.read_text().splitlines() if "absent.gguf" in line]
    assert "monitoring goes on" in warning and "vigil model" in warning


async def test_mqtt_and_serial_monitors_reach_their_beds(tmp_path):
    if not find_mosquitto():
        unavailable("Mosquitto is not installed: sudo apt-get install mosquitto")
    monitor = GeS5Monitor()
    await monitor.open()
    with mosquitto() as port:
        feeds = (
            f'[[feeds]]\nprotocol = "mqtt"\nconnect = "127.0.0.1:{port}"\ntopic = "vitals/+"\n'
            f'[[feeds]]\nprotocol = "ge-s5"\nport = "{monitor.port}"\nbed = "or-1"\n'
        )
        with Site(tmp_path, more=feeds).serving() as site:
            await asyncio.wait_for(monitor.asked(), 60)
            await monitor.send(report({"hr": 61, "art_mean": 72}))
            eventually(lambda: site.status()["feeds"][1]["connected"])
            bridge = MqttSender("127.0.0.1", port, "vitals/ICU-1")
            await bridge.open()
            await bridge.send(report({"hr": 88}, bed=None, patient="P9"))
            await bridge.close()
            eventually(lambda: all(bed["signals"] for bed in site.status()["beds"]))
            shown = [(bed["patient"], bed["signals"]["hr"]["value"]) for bed in site.status()["beds"]]
    await monitor.close()
    assert shown == [(None, 61), ("P9", 88)]


def test_after_sigkill_the_workers_are_gone_and_what_was_acknowledged_is_back(tmp_path):
    site, recording = Site(tmp_path, simulated=True), tmp_path / "case.csv"
    recording.write_text("t_s,MAP,lactate\n" + "".join(f"{t},50,{t / 10}\n" for t in range(46)))
    with site.serving():
        eventually(site.ready)
        site.simulate(recording, "ICU-1", "--patient", "P1")
        before, worker = site.bed("ICU-1"), site.workers()["analysis"]["pid"]
        os.kill(site.process.pid, signal.SIGKILL)
        eventually(lambda: not alive(worker))
    with site.serving():
        after = site.bed("ICU-1")
    assert (after["stay"], after["signals"]["lactate"]["value"]) == (before["stay"], 4.5)
    assert [p["id"] for p in after["proposals"]] == [p["id"] for p in before["proposals"]] != []
    assert after["alarms"][0]["rule"] == "map_low"
    site.run("audit", "verify")


def test_users_are_enrolled_with_or_without_the_daemon(tmp_path):
    site, secrets = Site(tmp_path), f"{PASSWORD}\n{PIN}\n"
    site.run("user", "add", "first", "--role", "nurse", "--name", "First Nurse", stdin=secrets)
    with site.serving():
        site.run("user", "add", "second", "--role", "doctor", stdin=secrets)
        assert "already enrolled" in one_line(
            site.run("user", "add", "first", "--role", "nurse", stdin=secrets, status=1)
        )
        assert "at least 8" in one_line(
            site.run("user", "add", "third", "--role", "nurse", stdin="a\nb\n", status=2)
        )
        site.run("user", "add", "../escape", "--role", "nurse", stdin=secrets, status=2)
    assert [user["user"] for user in json.loads(site.run("user", "list", "--json").stdout)["users"]] == [
        "first",
        "second",
    ]
    assert not any(
        PASSWORD.encode() in path.read_bytes() for path in site.state.root.rglob("*") if path.is_file()
    )
    assert [r["ref"] for r in lines(site.run("audit", "list", "--json")) if r["kind"] == "user.enrolled"] == [
        "first",
        "second",
    ]


@pytest.mark.parametrize(
    ("damage", "first_bad"),
    [
        ("UPDATE audit SET body = 'x' WHERE seq = 2", 2),
        ("UPDATE audit SET time = CAST(x'ff' AS TEXT) WHERE seq = 3", 3),
        ("DELETE FROM audit WHERE seq = 2", 2),
        ("DELETE FROM audit WHERE seq > 3", 4),
        ("DROP TABLE audit", None),
    ],
)
def test_verify_names_the_first_damaged_record(tmp_path, damage, first_bad):
    site = Site(tmp_path)
    site.run("user", "add", "first", "--role", "nurse", stdin=f"{PASSWORD}\n{PIN}\n")
    site.run("audit", "checkpoint", "--out", tmp_path / "held")
    with closing(sqlite3.connect(site.state.audit_db)) as db:
        db.executescript(f"DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete; {damage}")
    (verdict,) = lines(site.run("audit", "verify", "--checkpoint", tmp_path / "held", "--json", status=1))
    assert (verdict["ok"], verdict["first_bad"]) == (False, first_bad)
