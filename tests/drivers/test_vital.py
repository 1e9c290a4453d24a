import gzip
import struct
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.errors import InputError
from drivers.recordings import vital
from drivers.recordings.open import open_recording
from tests.drivers.feeds import NOW
from tests.drivers.test_recordings import listed


def packet(kind, body):
    return struct.pack("<BI", kind, len(body)) + body


def strings(*texts):
    return b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in texts)


def track(number, name, unit, kind=2, form=1):
    return packet(0, struct.pack("<HBB", number, kind, form) + strings(name, unit) + struct.pack("<33xI", 7))


def record(number, t_s, value, form="f"):
    return packet(1, struct.pack(f"<HdH{form}", 10, NOW + t_s, number, value))


WHOLE = b"".join(
    [
        b"VITA" + struct.pack("<IH10x", 3, 10),
        packet(9, struct.pack("<I", 7) + strings("Solar8000", "", "COM1")),
        track(1, "HR", "/min", form=5),
        track(2, "BT", "℃"),
        track(3, "CVP", "mmHg", kind=1),
        track(4, "ETCO2", "%"),
        packet(6, b"\x05"),
        record(3, 0, 0),
        record(2, 4, 36.6),
        record(4, 4, 5),
        record(99, 4, 5),
        record(1, 2, 60, "h"),
        track(5, "HR", "/min"),
        record(5, 600, 61),
    ]
)
MOMENTS = [(2, {"hr": 60}), (4, {"temp": 36.6}), (600, {"hr": 61})]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("vital") / "case.vital"

    def read(content):
        path.write_bytes(content)
        recording = open_recording(path)
        return listed(*recording.cases), recording.unknown_columns

    return read


@pytest.mark.parametrize("content", [gzip.compress(WHOLE), WHOLE], ids=["gzipped", "unpacked"])
def test_numeric_tracks_are_read_and_the_rest_listed(read, content):
    assert read(content) == (MOMENTS, ["Solar8000/CVP", "Solar8000/ETCO2"])


def test_a_cut_file_gives_what_it_holds_and_says_so(read, caplog):
    assert read(gzip.compress(WHOLE, compresslevel=0)[:-12])[0] == MOMENTS[:2]
    assert "cut short; only its first 4 s" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a Vital Recorder file"),
        (gzip.compress(b"t_s,hr\n0,60\n"), "unpack it first"),
        (gzip.compress(WHOLE)[:30], "damaged or cut short"),
        (WHOLE[:20], "no numeric track"),
        (WHOLE[:20] + b"\x01\xff\xff\xff\xff", "damaged or cut short"),
    ],
    ids=range(5),
)
def test_a_file_with_nothing_to_read(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_UNPACKED_BYTES", 99), ("MAX_PACKETS", 9), ("MAX_CELLS", 5)]
)
def test_limits(read, monkeypatch, limit, size):
    monkeypatch.setattr(vital, limit, size)
    with pytest.raises(InputError, match="split it"):
        read(gzip.compress(WHOLE))


@given(st.dictionaries(st.integers(0, len(WHOLE) - 1), st.integers(0, 255), max_size=6), st.integers(0, 200))
def test_any_damage_is_read_or_refused(read, changes, cut):
    content = gzip.compress(bytes(changes.get(place, byte) for place, byte in enumerate(WHOLE)))
    with suppress(InputError):
        times = [t_s for t_s, _ in read(content[: len(content) - cut])[0]]
        assert times == sorted(set(times))


@pytest.mark.parametrize("seconds", [26, 37, 219])
def test_vital_recorder_s_own_files(data, seconds):
    recording = open_recording(data / f"theatre/vital_format/demo_{seconds}s.vital")
    moments = listed(*recording.cases)
    seen = {signal: value for _, signals in moments for signal, value in signals.items()}
    assert (seen["nibp_sys"], seen["nibp_dia"], seen["nibp_mean"]) == (120, 80, 90)
    assert all(seen[signal] for signal in ("hr", "pulse", "rr", "spo2", "art_sys", "art_dia", "art_mean"))
    assert moments[-1][0] == pytest.approx(seconds, abs=3)
    assert "Intellivue/ECG_II" in recording.unknown_columns
