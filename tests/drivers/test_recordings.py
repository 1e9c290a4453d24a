import csv
import io
import re
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.errors import InputError
from drivers.recordings.delimited import MAX_BYTES
from drivers.recordings.open import open_recording
from drivers.recordings.table import read_recording

CLEAN = "t_s,hr,temp [°C]\n0,60,36.5\n1200,,37\n"
MOMENTS = [(0, {"hr": 60, "temp": 36.5}), (1200, {"temp": 37})]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("recordings") / "case.csv"

    def write(content):
        if isinstance(content, dict):
            pq.write_table(pa.table(content), path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def listed(case):
    return [(t_s, {reading.signal: reading.value for reading in readings}) for t_s, readings in case.moments]


def moments(path):
    (case,) = read_recording(path).cases
    return listed(case)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n,,,\n")),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").upper(),
        "sep=;\nt_s;hr;temp\n0;60;36,5\n1.200;NA;37\n",
        't_s,hr,temp\n0,60,36.5\n"1,200",-,37\n',
        "Theatre 4, export\nTime,12:00\n\n" + CLEAN + "Exported by the ward clerk\n",
        CLEAN + CLEAN,
        CLEAN.encode("utf-8-sig") * 2,
        "VITAL SIGNS\n" + CLEAN,
        "Time,ECG_HR,T1_Temp\n7/3/2021 10:00:00,60,36.57/3/2021 10:20:00,-,37Time,ECG_HR,T1_Temp\n",
        "Time,RelativeTime,NOM_ECG_CARD_BEAT_RATE,NOM_TEMP\n22-04-2021 11:00:00.5,1,60,36.5\n"
        "22-04-2021 11:20:00.5,2,-,37",
        "Heart Rate (bpm),temp_f,Time [min]\n,98.6,20\n60 bpm,97.7,0\n",
        "t_ms,HR,Temperature\n0,60,36.5\n1200000,,37\n",
        {"t_s": [0, 1200], "hr": [60, None], "temp": pa.array([36.5, 37], pa.float32())},
        {"t_s": ["0", "1200"], "hr": [60, float("nan")], "temp": ["36,5", "37"]},
        {
            "time": [datetime(2024, 1, 1, 0, m, tzinfo=UTC) for m in (5, 25)],
            "hr": [60, None],
            "temp": [36.5, 37],
        },
    ],
    ids=lambda content: ascii(content)[:40],
)
def test_a_table_reads_the_same_however_it_was_saved(save, content):
    assert moments(save(content)) == MOMENTS


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2024-03-01T23:50:00", "2024-03-02T00:10:00"),
        ("2024-03-31T01:50:00+01:00", "2024-03-31T03:10:00+02:00"),
        ("2024/3/1 23:50:00.5", "2024/3/2 0:10:00.5"),
        ("01.03.2024 23:50", "02.03.2024 00:10"),
        ("12/03/2024 23:50", "13/03/2024 00:10"),
        ("3/12/24 11:50 PM", "3/13/24 12:10 AM"),
        ("01/02/2024 10:00", "01/02/2024 10:20"),
        ("1-Mar-24 23:50", "Saturday, March 2nd, 2024 00:10"),
        ("20240301235000", "20240302001000"),
        ("23:50", "00:10"),
        ("1709337000", "1709338200"),
        ("1709337000000", "1709338200000"),
    ],
)
def test_time_spellings(save, first, second):
    assert moments(save(f"time;hr;temp\n{first};60;36.5\n{second};;37\n")) == MOMENTS


def test_date_and_time_in_two_columns(save):
    assert moments(save("Date,Time,hr\n2024-03-01,10:00,60\n2024-03-03,10:00,61\n"))[1][0] == 2 * 86400


def test_cases_keep_their_order_and_count_from_their_own_start(save):
    path = save("case,time,hr\nb,10:00,1\na,11:05,2\nb,10:01,3\na,11:00,4\n")
    cases = read_recording(path).cases
    assert [(case.name, listed(case)) for case in cases] == [
        ("b", [(0, {"hr": 1}), (60, {"hr": 3})]),
        ("a", [(0, {"hr": 4}), (300, {"hr": 2})]),
    ]
    assert [case.name for case in open_recording(path, "a").cases] == ["a"]
    with pytest.raises(InputError, match="no case is called 'c'; it has b, a"):
        open_recording(path, "c")


def test_t_s_is_kept_and_bad_values_are_invalid_readings(save):
    path = save("t_s,spo2,rhythm,sedated,creatinine [mg/dL]\n-5.5,0,AF,yes,1\n7,,,,\n9,140,,no,\n")
    assert moments(path) == [
        (-5.5, {"spo2": None, "rhythm": "AF", "sedated": 1, "creatinine": 88.4}),
        (9, {"spo2": None, "sedated": 0}),
    ]


def test_a_phase_is_a_reading_in_any_spelling(save):
    path = save("t_s,hr,Phase\n0,60,Pre Bypass\n1,61,\n2,,CROSS_CLAMP\n3,,circulatory-arrest\n")
    assert moments(path) == [
        (0, {"phase": "pre-bypass", "hr": 60}),
        (1, {"hr": 61}),
        (2, {"phase": "cross-clamp"}),
        (3, {"phase": "circulatory-arrest"}),
    ]


def test_a_bis_of_zero_counts_only_with_a_signal(save):
    assert moments(save("t_s,BIS/BIS,BIS/SQI\n0,0,0\n1,0,90\n")) == [(0, {"bis": None}), (1, {"bis": 0})]


def test_vscapture_s_own_export(data):
    path = data / "feeds/ge-datex-s5/level9-no-ext2.vscapture.csv"
    read = moments(path)
    assert len(read) == len(set(re.findall(r"\d\d:\d\d:\d\d", path.read_text())))
    assert read[0] == (0, {"hr": 78, "rr": 0, "etco2": 0, "bis": None, "mac": 0, "fio2": 24.43})
    assert read[-1][0] == 2 * 3600 + 57 * 60


def test_the_bedside_monitor_wins_and_sources_never_interleave(save):
    recording = read_recording(
        save("case,t_s,EV1000/ART_MBP,Solar8000/ART_MBP,note\n1,0,70,,a\n1,1,71,60,\n1,2,71,,\n2,0,72,,\n")
    )
    assert [listed(case) for case in recording.cases] == [
        [(0, {"art_mean": 70}), (1, {"art_mean": 60})],
        [(0, {"art_mean": 72})],
    ]
    assert (recording.unknown_columns, recording.spare_columns) == (["note"], ["EV1000/ART_MBP"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("hr,rr\n1,2\n", "no column is called t_s or time"),
        ("t_s,foo\n1,2\n", "line 1: no column is a signal"),
        ("t_s,hr\n", "no rows"),
        ("Title\nt_s,hr\n0,60\n\n1,sixty\n", "line 5, column 'hr': 'sixty' is not a number"),
        ("t_s,temp\n0,98 F\n", "line 2, column 'temp': '98 F' is not a number in this column's unit"),
        ("t_s,hr\n,60\n", "line 2, column 't_s': an empty cell is not a time"),
        ("hr,t_s\n60,0\n61,\n", "line 3, column 't_s': an empty cell is not a time"),
        ("hr,t_s\n#DIV/0!,0\n", "line 2, column 'hr'"),
        ("t_s,hr\n0,6\x000\n", "line 2: a NUL character"),
        ("t_s,hr\n1e99,60\n", "line 2, column 't_s'"),
        ("t_s,temp\n0,36,5\n", "line 2: 3 cells under a header of 2"),
        ('t_s,hr,note\n0,60,"a\n1,61,b\n', "line 2: a quotation mark is never closed"),
        (
            "t_s;urine_output\n0;1,200\n",
            "line 2, column 'urine_output': '1,200' could have decimals or thousands",
        ),
        ("t_s,temp [kg]\n0,310\n", "line 1, column 'temp [kg]': cannot convert 'kg' to °C"),
        ("t_s,hr,HR\n0,1,2\n", "columns 2 and 3 are both 'HR'"),
        ("case,t_s,hr\n1,0,60\n,1,60\n", "line 3, column 'case'"),
        (
            "time,hr\n01/02/2024 23:00,1\n02/02/2024 01:00,1\n",
            "line 3, column 'time': '02/02/2024 01:00' could be day",
        ),
        ("time,hr\n13/02/2024 23:00,1\n02/14/2024 01:00,1\n", "line 3, column 'time'"),
        ("time,hr\n2024-02-30 10:00,1\n", "is not a date and time"),
        ("time,hr\n45352.5,1\n", "spreadsheet's day number"),
        ({"t_s": [0, 1], "hr": ["60", "x"]}, "row 2, column 'hr'"),
        ({"t_s": [0], "hr": [[60]]}, "column 'hr'"),
        ("t_s,hr,phase\n0,60,lunch\n", "line 2, column 'phase': 'lunch' is not a phase; use one of"),
        ("time,hr,rr\n10:00,60,9\ntime,rr,hr\n", "line 3: the columns change here"),
        ("time,hr\n10:00:00,60,5\n", "line 2: 3 cells under a header of 2"),
        (b"PAR1 and then nothing", "damaged or cut short"),
        (b"PK\x03\x04", "save the table as CSV"),
    ],
)
def test_a_fault_is_one_line_naming_its_place(save, content, message):
    path = save(content)
    with pytest.raises(InputError) as error:
        read_recording(path)
    assert str(error.value).startswith(str(path))
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_files_that_are_not_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for name, message in (
        ("huge.csv", "64 MiB"),
        ("no.csv", "No such"),
        ("", "--case"),
    ):
        with pytest.raises(InputError, match=message):
            open_recording(tmp_path / name)


@given(
    st.dictionaries(st.integers(-999, 10**6), st.integers(500, 4600).map(lambda n: n / 100), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_dialect_round_trips(save, rows, delimiter, mark, encoding):
    text = io.StringIO()
    cells = ((t_s, str(value).replace(".", mark)) for t_s, value in rows.items())
    csv.writer(text, delimiter=delimiter).writerows([("t_s", "temp"), *cells])
    assert moments(save(text.getvalue().encode(encoding))) == [
        (t_s, {"temp": rows[t_s]}) for t_s in sorted(rows)
    ]


@given(
    st.sampled_from(["t_s,hr\n", "time;rhythm\n", "case,date,time,hr\n", ""]),
    st.lists(st.sampled_from([*'01,;."\n/:- e', "2024", "12", "Mar", "\0", "²"]), max_size=30).map("".join),
)
def test_any_text_is_read_or_refused(save, header, body):
    with suppress(InputError):
        for case in read_recording(save(header + body)).cases:
            times = [t_s for t_s, _ in listed(case)]
            assert times == sorted(set(times))


def test_the_raw_theatre_case(data):
    path = data / "theatre/raw_case_1s.parquet"
    recording = open_recording(path, "17")
    (case,) = recording.cases
    table = pq.read_table(path).to_pydict()
    sent = {
        t_s: mean
        for t_s, mean in zip(table["t_s"], table["Solar8000/ART_MBP"], strict=True)
        if mean is not None
    }
    assert {t_s: signals["art_mean"] for t_s, signals in listed(case) if "art_mean" in signals} == sent
    assert "Orchestra/PPF20_RATE" in recording.unknown_columns


def test_the_other_theatre_tables(data):
    recording = read_recording(data / "theatre/numerics_10s.parquet")
    assert (len(recording.cases), recording.unknown_columns) == (510, ["propofol_ml_h"])
    assert listed(*open_recording(data / "theatre/hr_raw.parquet", "5").cases)[0] == (2.284, {"hr": 102})


def test_an_eicu_stay(data):
    folder = data / "icu/eicu_demo"
    stay = str(pq.read_table(folder / "vitalperiodic.parquet", columns=["patientunitstayid"])[0][0])
    (case,) = open_recording(folder, stay).cases
    assert case.name == stay
    assert any("hr" in signals for _, signals in listed(case))


def test_sex_and_unit_type_belong_to_the_case(save):
    recording = read_recording(save("case,t_s,hr,Gender,Unit Type\n1,0,70,,CTICU\n1,1,71,F,\n2,0,72,,\n"))
    assert [case.traits for case in recording.cases] == [{"sex": "f", "unit type": "cticu"}, {}]
    assert recording.unknown_columns == []
