import asyncio
import os
import shlex
import socket
import time
from contextlib import suppress

import pytest

from appliance.api.messages import FeedView
from appliance.config.load import build_config
from drivers.clinical.reading import Report, make_reading
from drivers.protocols.hl7 import mllp
from drivers.simulators.broker import find_mosquitto, mosquitto
from drivers.simulators.hl7 import encode
from drivers.transports.settings import PROTOCOLS, FeedSettings
from ops.commands.main import run
from ops.maintenance import capture
from ops.maintenance.advice import symptoms
from ops.maintenance.feeds import check_feed
from ops.maintenance.probe import probe
from tests.conftest import unavailable
from tests.end_to_end.site import Site, free_port, lines, vigil

UNIT = build_config({"beds": [{"name": "ICU-1", "setting": "icu", "aliases": ["7"]}]})
ADMISSION = b"MSH|^~\\&|PAS||||20260101120000||ADT^A01|7|P|2.5\rPID|||P1\rPV1||I|^^ICU-1\r"


def vitals(bed, ahead_s=0):
    when = time.time() + ahead_s
    readings = tuple(
        make_reading(name, value, source="test", device_time=when, arrival_time=when)
        for name, value in (("hr", 71), ("acme_flow", 4.5))
    )
    return mllp.frame(encode(Report(source="test", readings=readings, device_time=when, bed=bed), "1"))


async def sending(port, data, work):
    """What `work` returns, with `data` sent over and over meanwhile, and the last answer to it."""
    task, answer = asyncio.ensure_future(work), b""
    while not task.done():
        with suppress(OSError):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                while not task.done():
                    writer.write(data)
                    answer = await asyncio.wait_for(reader.read(65536), 0.5) or answer
                    await writer.drain()
                    await asyncio.sleep(0.05)
            finally:
                writer.close()
        await asyncio.sleep(0.02)
    return await task, answer


async def examined(**keys):
    """The check, listening for longer on a machine too slow to have got anywhere."""
    settings = FeedSettings(**keys)
    for seconds in (0.7, 3, 10):
        view, heard = await probe(settings, UNIT, seconds, None)
        if not view.detail.startswith(("opening", "connecting")):
            break
    return check_feed(view, settings, heard)


async def listened_to(data):
    port = free_port()
    return await sending(port, data, examined(protocol="hl7", listen=f"127.0.0.1:{port}"))


def found(check):
    return [problem.symptom for problem in check.problems]


async def test_it_says_what_was_heard_and_what_could_be_mapped():
    check, _ = await listened_to(vitals("7", 7200) + vitals("HDU-9", 7200))
    heard = check.facts["heard"]
    assert (heard["beds"], heard["unknown_beds"]) == ({"ICU-1": ["hr"]}, ["HDU-9"])
    assert list(heard["unknown_parameters"].values()) == ["4.5"]
    assert (found(check), check.healthy) == (["unknown_bed", "time_zone"], True)


@pytest.mark.parametrize(
    ("data", "symptom"),
    [(None, "unknown_bed"), (b"hello", "no_good_frame"), (b"", "silence")],
    ids=["stray", "noise", "nothing"],
)
async def test_a_connected_feed_that_gives_no_readings_is_unhealthy(data, symptom):
    check, _ = await listened_to(vitals("HDU-9") if data is None else data)
    assert (found(check), check.healthy) == ([symptom], False)


async def test_a_hospitals_message_is_refused_and_is_no_fault_of_the_feed():
    check, answer = await listened_to(mllp.frame(ADMISSION))
    assert b"MSA|AE|7" in answer or b"MSA|AR|7" in answer
    assert check.facts["heard"]["hospital_messages"] > 0
    assert (found(check), check.facts["rejected"], check.facts["last_rejection"]) == ([], 0, "")


async def test_network_faults_are_told_apart():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        checks = await asyncio.gather(
            examined(protocol="hl7", listen=f"127.0.0.1:{taken.getsockname()[1]}"),
            examined(protocol="hl7", listen=f"127.0.0.1:{free_port()}"),
            examined(protocol="hl7", connect=f"127.0.0.1:{free_port()}"),
        )
    assert list(map(found, checks)) == [["in_use"], ["no_caller"], ["refused"]]
    assert "ss -ltunp" in checks[0].problems[0].advice[0]


async def test_serial_faults_are_told_apart(tmp_path):
    ends = [*os.openpty(), *os.openpty()]
    (tmp_path / "file").touch()
    ports = [tmp_path / "gone", tmp_path / "file", os.ttyname(ends[1]), os.ttyname(ends[3])]
    settings = [{"protocol": "ge-s5", "port": str(port), "bed": "ICU-1"} for port in ports]
    holder = asyncio.create_task(probe(FeedSettings(**settings[2]), UNIT, 60, None))
    try:
        await asyncio.to_thread(os.read, ends[0], 1)  # Its request shows that it has the port.
        checks = await asyncio.gather(*(examined(**keys) for keys in settings))
    finally:
        holder.cancel()
        await asyncio.gather(holder, return_exceptions=True)
        for end in ends:
            os.close(end)
    assert list(map(found, checks)) == [["no_port"], ["not_serial"], ["in_use"], ["silence"]]
    assert "RTS and CTS" in " ".join(checks[3].problems[0].advice)
    assert "MEDIBUS" not in " ".join(checks[3].problems[0].advice)


async def test_broker_faults_are_told_apart(tmp_path):
    if not find_mosquitto():
        unavailable("Mosquitto is not installed")
    with mosquitto() as port:
        broker = {"protocol": "mqtt", "connect": f"127.0.0.1:{port}"}
        checks = await asyncio.gather(
            examined(**broker),
            examined(**broker, topic="a/#/b"),
            examined(**broker, tls=True, ca_file=tmp_path / "missing.pem"),
        )
    assert list(map(found, checks)) == [["silence"], ["subscription"], ["certificate"]]


@pytest.mark.parametrize(
    ("fields", "silence_s", "expected"),
    [
        ({}, None, []),
        ({"last_good_age_s": 400}, None, ["silence"]),
        ({"last_good_age_s": 400}, 3600, []),
        ({"clock_drift_s": -4e8}, None, ["drift"]),
        ({"rejected": 1, "last_rejection": "bad checksum"}, None, ["rejections"]),
        ({"connected": False, "detail": "waiting for a monitor on a:1"}, None, []),
        ({"connected": False, "detail": "the connection to a:1 was lost"}, None, ["lost"]),
        ({"connected": False, "detail": "/dev/ttyUSB0: Permission denied"}, None, ["permission"]),
        ({"connected": False, "detail": "a:1 refused the username or password"}, None, ["password"]),
        ({"connected": False, "detail": "a reason that is new"}, None, ["silence"]),
    ],
)
def test_a_feed_that_has_worked(fields, silence_s, expected):
    working = {"connected": True, "detail": "", "frames": 9, "rejected": 0, "last_rejection": ""}
    view = FeedView(
        name="feed", protocol="hl7", silence_s=silence_s, **working | {"last_good_age_s": 1} | fields
    )
    assert (
        found(check_feed(view, FeedSettings(protocol="hl7", listen="a:1", silence_s=silence_s))) == expected
    )


def test_advice_names_only_real_protocols_and_has_some_for_the_silence_of_each():
    named = {name for symptom in symptoms().values() for step in symptom.steps for name in step.only}
    assert named - set(PROTOCOLS) == {"serial", "listener", "dialler"}
    assert set(PROTOCOLS) <= {name for step in symptoms()["silence"].steps for name in step.only}


async def captured(site, file, *more):
    doctor = asyncio.to_thread(site.run, "doctor", "--capture", file, "--seconds", 2, "--json", *more)
    done, _ = await sending(site.port, vitals("ICU-1"), doctor)
    (report,) = lines(done)
    assert "patient data" in done.stderr
    assert file.stat().st_mode & 0o777 == 0o600
    decoded = lines(vigil(*shlex.split(report["capture"][0]["decode"])[1:], "--json"))
    assert {reading["value"] for reading in decoded if reading["signal"] == "hr"} == {71}
    assert report["ok"] and report["feeds"][0]["frames"] > 0
    return report


async def test_with_no_daemon_it_runs_the_feeds_and_stores_nothing(tmp_path):
    site = Site(tmp_path)
    report = await captured(site, tmp_path / "raw bytes", "--config", site.config)
    assert report["feeds"][0]["heard"]["beds"] == {"ICU-1": ["hr"]}
    assert not site.state.root.exists()


async def test_a_running_daemon_is_asked(tmp_path):
    with Site(tmp_path).serving() as site:
        assert "No device is connected" in site.run("doctor", status=1).stdout
        report = await captured(site, tmp_path / "raw")
    assert report["feeds"][0]["heard"] is None


def test_a_capture_stops_at_its_limit_and_an_empty_one_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(capture, "MAX_BYTES", 5)
    with capture.recording(tmp_path / "full") as taken, capture.recording(tmp_path / "empty"):
        for _ in range(3):
            taken.add(b"abc")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"full": b"abcab"}
    assert taken.check("hl7").facts["truncated"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([], 1, "give --config"),
        (["--config", "site.toml", "--feed", "nope"], 2, "the feeds are: 'hl7 127.0.0.1:"),
        (["--config", "site.toml", "--capture", "site.toml"], 2, "File exists"),
        (["--config", "site.toml", "--seconds", "nan"], 2, "--seconds"),
        (["--config", "missing.toml"], 2, "missing.toml"),
    ],
)
def test_what_cannot_be_done_is_said(tmp_path, monkeypatch, capsys, arguments, status, said):
    site = Site(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run(["doctor", *arguments, "--state", "state", "--json"]) == status
    out, err = capsys.readouterr()
    assert (out, said in err.splitlines()[-1]) == ("", True)
    assert "[[beds]]" in site.config.read_text()
