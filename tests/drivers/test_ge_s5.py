import asyncio
import json
import os
import struct
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.protocols.ge_s5.frames import AUXILIARY, DISPLAYED, NUMERICS, Framer, Record, frame, request
from drivers.protocols.ge_s5.numerics import Decoder, displayed_classes, modules
from drivers.protocols.values import Unreadable
from drivers.simulators.ge_s5 import CARRIED, GeS5Monitor, encode
from drivers.transports import ge_s5
from drivers.transports.ge_s5 import GeS5Feed
from tests.drivers.feeds import CUTS, NOW, by_signal, report, running, split, until, values

CAPTURES = ["level10-numerics-and-waves.raw", "level10-cut-and-repeated.raw", "level9-no-ext2.raw"]
NONE = -32767
T = int(NOW)


def records(pieces):
    framer = Framer()
    found = [item for piece in pieces for item in framer.feed(piece)] + framer.finish()
    return [str(item) if isinstance(item, Unreadable) else item for item in found]


def basic(groups, *, time=T, cuff_time=None):
    """A record with each group's (status, label, values…) at its offset in the basic class."""
    subrecord = bytearray(278)
    for offset, (status, label, *raw) in groups.items():
        struct.pack_into(f"<IH{len(raw)}h", subrecord, 4 + offset, status, label, *raw)
    auxiliary = [] if cuff_time is None else [(AUXILIARY, struct.pack("<I", cuff_time))]
    return Record(NUMERICS, [(DISPLAYED, bytes(subrecord)), *auxiliary], time)


def decode(record):
    return Decoder("feed").report(record, NOW)


def known(read):
    return {name: value for name, value in values(read).items() if name in SIGNALS}


def as_listed(module):
    scaled = {
        f.name: f"special {raw}" if raw <= -32001 else raw / f.divisor for f, raw in module.values.items()
    }
    return {"status": hex(module.status), "label": module.label, **scaled}


@pytest.mark.parametrize("name", CAPTURES)
def test_real_captures_decode_as_listed(data, name):
    expected = json.loads((data / "feeds/ge-datex-s5/expected.json").read_text())[name]
    stream = (data / "feeds/ge-datex-s5" / name).read_bytes()
    found = records([stream])
    assert found == records(split(stream, range(0, len(stream), 61)))
    good = [item for item in found if isinstance(item, Record)]
    decoder = Decoder("feed")
    numeric = [(record, read) for record in good if (read := decoder.report(record, NOW))]
    assert (len(good), len(found) - len(good)) == (expected["good_frames"], expected["rejected_fragments"])
    assert len(numeric) == expected["numeric_records"]
    assert len({read.device_time for _, read in numeric}) == expected["distinct_numeric_times"]
    assert sum(record.main_type == 1 for record in good) == expected["waveform_records"]
    for listed in expected["records"]:
        record, read = numeric[listed["index"]]
        classes = displayed_classes(record)
        assert datetime.fromtimestamp(read.device_time, UTC).isoformat()[:19] == listed["monitor_time"]
        assert sorted(classes) == listed["classes"]
        assert {m.group.name: as_listed(m) for m in modules(classes) if m.group.record_class == 0} == listed[
            "basic"
        ]
        by_code = {reading.code: reading.value for reading in read.readings}
        for group, fields in {**listed["basic"], "entropy": listed.get("entropy", {})}.items():
            for field in fields.keys() - {"status", "label"}:
                assert by_code[f"{group}.{field}"] == (
                    None if isinstance(fields[field], str) else fields[field]
                )
        assert values(read)["hr"] == listed["basic"]["ecg"]["hr"]
        assert "bis" not in values(read)
        assert not read.simulated


def test_requests_are_ge_s_own_examples(data):
    listed = json.loads((data / "feeds/ge-datex-s5/requests.json").read_text())
    for name, interval in (("displayed_every_10s", 10), ("displayed_every_5s", 5), ("displayed_stop", 0)):
        assert request(DISPLAYED, interval).hex(" ") == listed[name]


def test_channels_mean_what_their_labels_say():
    pressures = {
        16: (3, 2, NONE, NONE, 800, NONE),
        30: (3, 7, 1500, 900, 1200, 70),
        240: (3, 16, 12000, 6000, 8000, 71),
    }
    temperatures = {86: (3, 7, 3300), 94: (3, 9, 2100), 102: (3, 1, 3650)}
    read = decode(basic(pressures | temperatures))
    assert known(read) == {"cvp": 8, "art_sys": 120, "art_dia": 60, "art_mean": 80, "pulse": 71, "temp": 36.5}
    assert (values(read)["p2.mean"], values(read)["t1.temp"]) == (12, 33)


def test_a_line_being_zeroed_has_no_value():
    mean = by_signal(decode(basic({16: (0b111, 1, 0, 0, 0, 0)})))["art_mean"]
    assert (mean.value, mean.validity) == (None, Validity.CALIBRATING)


def test_end_tidal_co2_is_in_mmhg_and_its_rate_comes_first():
    read = decode(basic({0: (0x0B, 0, 80, 0, 0, 0, 30), 132: (3, 0, 487, 0, 12, 7598)}))
    assert known(read) == {"hr": 80, "etco2": 37, "rr": 12}


def test_a_heart_rate_from_the_oximeter_is_a_pulse():
    ecg_only = (0, NONE & 0xFFFF)  # Ends at offset 228, where the heart rate from the ECG alone ends.
    read = decode(basic({0: (3 | 6 << 3, 0, 80, 0, 0, 0, 12), 222: ecg_only}))
    assert known(read) == {"pulse": 80, "rr": 12, "hr": None}


def cuff_times(*steps):
    """For each (seconds, systolic, old, announced seconds), when the decoder says that it was measured."""
    decoder = Decoder("feed")
    for at, systolic, old, announced in steps:
        group = {72: (3, old << 8, systolic * 100, 6000, 8000, NONE)}
        read = decoder.report(
            basic(group, time=T + at, cuff_time=None if announced is None else T + announced), NOW
        )
        cuff = by_signal(read)["nibp_sys"]
        yield cuff.validity if cuff.value is None else cuff.device_time - T


def test_a_repeated_cuff_value_keeps_its_time_until_it_is_measured_again():
    steps = (0, 120, False, None), (30, 120, False, None), (90, 120, True, None), (300, 120, False, None)
    assert list(cuff_times(*steps, (310, 99, False, None))) == [0, 0, 0, 300, 310]


def test_an_old_cuff_value_has_no_value_until_its_time_is_known():
    assert list(cuff_times((0, 120, True, None), (5, 120, True, -900))) == [Validity.QUESTIONABLE, -900]


def test_a_new_cuff_value_does_not_take_the_time_of_the_one_before():
    assert list(cuff_times((0, 120, False, -5), (30, 80, False, -5), (35, 80, False, 28))) == [-5, 30, 28]


def test_a_wrong_checksum_or_endless_noise_costs_one_frame():
    good = encode(report(hr=60))
    found = records([good[:50] + b"\x01" + good[51:], b"x" * 10_000, good])
    assert found[:2] == ["a frame's checksum is wrong", "a frame is longer than any record"]
    assert known(decode(found[2])) == {"hr": 60}


@given(
    st.lists(st.binary(max_size=60) | st.just(encode(report(hr=0x7E, rr=0x7D))), max_size=6).map(b"".join),
    CUTS,
)
def test_framing_ignores_how_bytes_are_split(stream, cuts):
    assert records(split(stream, cuts)) == records([stream])


@given(st.lists(st.tuples(st.sampled_from([1, 1, 2, 4]), st.binary(min_size=270, max_size=278)), max_size=4))
def test_any_sound_frame_is_read_or_refused(subrecords):
    (record,) = records([frame(Record(NUMERICS, subrecords, T))])
    with suppress(Unreadable):
        if read := decode(record):
            assert len(values(read)) == len(read.readings)


def test_the_simulator_carries_its_signals_and_invents_none():
    sent = dict.fromkeys(CARRIED, 21.0) | {"mac": 1.25, "temp": 36.65, "etco2": 37.4, "spo2": None}
    assert known(decode(*records([encode(report(**sent))]))) == sent
    assert known(decode(*records([encode(report(art_mean=60, lactate=2))]))) == {"art_mean": 60}


def test_the_simulator_sends_a_cuff_s_own_time():
    old = replace(report(at=NOW - 600, nibp_sys=120), device_time=NOW)
    assert by_signal(decode(*records([encode(old)])))["nibp_sys"].device_time == NOW - 600


@asynccontextmanager
async def monitor():
    device = GeS5Monitor()
    await device.open()
    try:
        yield device
    finally:
        await device.close()


async def test_the_monitor_is_silent_until_the_feed_asks():
    async with monitor() as device:
        await device.send(report(hr=1))
        feed = GeS5Feed(name="s5", port=device.port, bed="OR-1")
        async with running(feed) as sink:
            await device.asked()
            for rate in range(60, 160):
                await device.send(report(hr=rate))
            await device.close()
            await until(lambda: len(sink.reports) == 100)
    assert [values(each)["hr"] for each in sink.reports] == list(range(60, 160))
    first = sink.reports[0]
    assert (first.source, first.bed, first.device_time, first.simulated) == ("s5", "OR-1", NOW, True)


async def test_an_unplugged_port_is_opened_again(tmp_path, monkeypatch):
    monkeypatch.setattr(ge_s5, "RETRY_S", 0.02)
    link = tmp_path / "adapter"
    feed = GeS5Feed(name="s5", port=str(link), bed="OR-1")
    async with running(feed):
        for _ in range(2):
            await until(lambda: "No such file" in feed.health.detail)
            async with monitor() as device:
                link.symlink_to(device.port)
                await device.asked()
                await device.send(report(hr=60))
                await until(lambda: feed.health.connected)
                link.unlink()
    assert feed.health.frames == 2


async def test_a_second_reader_is_kept_out():
    async with monitor() as device, running(GeS5Feed(name="first", port=device.port, bed="1")):
        await device.asked()
        second = GeS5Feed(name="second", port=device.port, bed="2")
        async with running(second):
            await until(lambda: "another program has the port open" in second.health.detail)


async def test_a_port_that_sends_only_noise_is_asked_again(monkeypatch):
    monkeypatch.setattr(ge_s5, "SILENCE_S", 0.1)
    ours, theirs = os.openpty()
    os.set_blocking(ours, False)
    feed, heard = GeS5Feed(name="s5", port=os.ttyname(theirs), bed="1"), b""
    async with running(feed), asyncio.timeout(60):
        while heard.count(request(DISPLAYED, 5)) < 3 or not feed.health.rejected:
            await asyncio.sleep(0.02)
            with suppress(BlockingIOError):
                heard += os.read(ours, 4096)
            if heard:
                os.write(ours, b"noise\x7e")
        assert not feed.health.connected
    os.close(ours)
    os.close(theirs)
