import hl7
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from drivers.clinical.reading import Validity
from drivers.clinical.signals import SIGNALS
from drivers.protocols.hl7.ack import acknowledge
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.hl7.message import parse
from drivers.protocols.hl7.mllp import MAX_MESSAGE, Damage, Framer, frame
from drivers.protocols.values import Unreadable
from drivers.simulators.hl7 import encode
from tests.drivers.feeds import CUTS, NOW, by_signal, essence, every_signal, reports, split, values
from tests.drivers.hl7_messages import CUFF, HR, NOON, SPO2, decode, legacy, message, obx, one


def test_a_report_names_its_patient_bed_device_and_age():
    report = one("PID|||A\\T\\B^^^H~other||Doe||19500616", "PV1||I|ICU^2^7&x", obx(HR, 61))
    assert (report.patient, report.bed, report.device, report.source) == ("A&B", "7", "MON 0001", "feed")
    assert values(report) == {"hr": 61, "age": 74}  # NOW is the day before the 75th birthday.
    assert not report.simulated


def test_empty_and_null_identities_are_unknown():
    report = one('PID|||""||||""', "PV1||I|^^", obx(HR, 61))
    assert (report.patient, report.bed, values(report)) == (None, None, {"hr": 61})


@pytest.mark.parametrize(
    ("row", "signal", "value"),
    [
        (obx("0002-4182^HR^MDIL", 70, unit="0004-0aa0^bpm^MDIL"), "hr", 70),
        (obx("8867-4^Heart rate^LN", 70, unit="/min^^UCUM"), "hr", 70),
        (obx("X1^^L^147842^^MDC", 70), "hr", 70),
        (obx("0^MDC_CONC_MAC_SUM^MDC", 0.8), "mac", 0.8),
        (obx("150344^^MDC", 98.6, unit="266560^MDC_DIM_FAHR^MDC"), "temp", 37),
        (obx("151708^^MDC", 5, unit="265987^^MDC"), "etco2", 37.5031),
        (obx("150651^MDC_PRESS_BLD_ART_FEMORAL_MEAN^MDC", 70), "art_mean", 70),
        (obx("150019^MDC_PRESS_BLD_MEAN^MDC", 70), "150019", 70),
        (obx("cpb_flow^^99VIGIL", 4200, unit="mL/min"), "cpb_flow", 4.2),
        (obx(HR, 70, unit="1^MDC_DIM_FURLONG^MDC"), "hr", None),
        (obx(HR, 0), "hr", 0),
        (obx("101^private^99MNDRY", 70), "101", 70),
        (obx("hr^someone else's^L", 70), "hr#1", 70),
    ],
)
def test_codes_and_units(row, signal, value):
    assert values(one(row)) == {signal: value}


@pytest.mark.parametrize(
    ("row", "validity"),
    [
        *(
            (obx(HR, text), Validity.INVALID)
            for text in ("-100", "-100.00", "", "nan", "1_0", "7O", "1e999", "6^0")
        ),
        *((obx("999^^MDC", text), Validity.INVALID) for text in ("-100", "32767", "-32768", "8388607")),
        *((obx(code, 0), Validity.INVALID) for code in (SPO2, CUFF, "150344^^MDC")),
        (obx(HR, 70, status="X"), Validity.INVALID),
        *((obx(HR, 70, flags=flag), Validity.INVALID) for flag in ("INV", "NAV", "H~TEST")),
        (obx(HR, 70, flags="QUES"), Validity.QUESTIONABLE),
        (obx(HR, "(75)"), Validity.QUESTIONABLE),
        (obx(HR, "<^30", kind="SN"), Validity.QUESTIONABLE),
        (obx(HR, 70, flags="CAL"), Validity.CALIBRATING),
    ],
)
def test_no_value_is_never_a_number(row, validity):
    (reading,) = one(row).readings
    assert (reading.value, reading.validity) == (None, validity)


def test_the_best_valid_source_wins_and_the_rest_pass_through():
    impedance, skin, core = obx("151578^^MDC", 30), obx("150388^^MDC", 33), obx("150368^^MDC", 37)
    both = one(impedance, obx("151594^^MDC", 12), skin, core)
    assert values(both) == {"151578": 30, "rr": 12, "150388": 33, "temp": 37}
    assert values(one(impedance, obx("151594^^MDC", -100))) == {"rr": 30, "151594": None}
    thrice = one(*(obx(HR, 60 + n, sub=f"1.{n}.1.1") for n in range(3)))
    assert values(thrice) == {"hr": 60, "147842": 61, "147842@1.2.1.1": 62}


def test_the_newest_of_a_batch_wins():
    assert values(one(obx(HR, 60, time="202403011158"), obx(HR, 90, time="202403011159")))["hr"] == 90


def test_alarms_limits_and_settings_are_not_vitals():
    assert one("OBR|1", obx(HR, 30), kind="ORU^R40").readings == ()
    assert one("OBR|1|||196616^MDC_EVT_ALARM^MDC", obx(HR, 30)).readings == ()
    assert one(obx("2^Yellow^MDIL-ALERT", "HR 30", kind="TX")).readings == ()
    assert values(one("OBR|1|||ALARM", obx(HR, 30), "OBR|2|||MONITOR", obx(SPO2, 97))) == {"spo2": 97}
    report = one(
        obx(HR, 120, sub="1.1.1.1.2"), obx("152196^^MDC", 50, method="MSET"), obx(HR, "1^2", kind="NA")
    )
    assert not values(report).keys() & SIGNALS.keys()


@pytest.mark.parametrize(
    ("sent", "measured"),
    [
        ("20240301120000", "20240301115000"),
        ("20240301200000+0800", "20240301195000"),
        ("20240301070000", "20240301065000-0500"),
        ("20240301130000+0100", "202403011150+0000"),
    ],
)
def test_times_compare_whichever_has_a_zone(sent, measured):
    report = one(obx(CUFF, 120, time=measured), sent=sent)
    assert (report.device_time, report.readings[0].device_time) == (NOON, NOON - 600)


@pytest.mark.parametrize(
    ("sent", "time"),
    [
        ("20240301120000.25", NOON + 0.25),
        ("202403011200^M", NOON),
        ("20240301120000250+0000", NOON + 0.25),
        ("0" * 14, None),
        ("", None),
    ],
)
def test_time_forms(sent, time):
    report = one(obx(HR, 60), sent=sent)
    assert report.device_time == report.readings[0].device_time == time


def test_a_row_with_no_time_takes_its_order_s():
    assert one("OBR|1||||||202403011130", obx(CUFF, 120)).readings[0].device_time == NOON - 1800


def test_two_patients_in_one_message_stay_apart():
    first, second = decode(
        message("PID|||A", "PV1||I|^^1", obx(HR, 60), "PID|||B", "PV1||I|^^2", obx(HR, 90))
    )
    assert [(r.patient, r.bed, values(r)) for r in (first, second)] == [
        ("A", "1", {"hr": 60}),
        ("B", "2", {"hr": 90}),
    ]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r", "\r\n\r\n", "\n\n"])
def test_segment_ends(end):
    text = message("PID|||A", obx(HR, 60))
    assert decode("\ufeff" + text.replace("\r", end)) == decode(text)


def test_a_line_feed_in_a_note_starts_no_segment():
    assert values(one("NTE|1||see\n" + obx(HR, 30), obx(SPO2, 97))) == {"spo2": 97}


@pytest.mark.parametrize(
    ("charset", "encoding"),
    [("", "latin-1"), ("", "utf-8"), ("8859/1", "latin-1"), ("UNICODE UTF-8", "latin-1")],
)
def test_character_sets(charset, encoding):
    (report,) = decode(message("PV1||I|^^Säng", obx(HR, 60), charset=charset), encoding)
    assert (report.bed, values(report)) == ("Säng", {"hr": 60})


@pytest.mark.parametrize(
    "text",
    [
        "",
        "hello",
        "MSH|||||",
        message(kind="ADT^A01"),
        message(kind=""),
        message() + message(),
        message("PID|||" + "9" * 200),
        message("PID|||a\\X1B\\b"),
        message(*[obx(HR, 60)] * 1001),
    ],
    ids=lambda text: text[-20:],
)
def test_unreadable_messages(text):
    with pytest.raises(Unreadable):
        decode(text)


def test_an_ack_swaps_the_parties_and_keeps_text_as_text():
    ack = hl7.parse(
        acknowledge(parse(message().encode()), control_id="9", now=NOW, error="a|b\rMSA|AA").decode()
    )
    assert [str(ack.segment("MSH")[n]) for n in (5, 6, 9, 10, 12)] == [
        "MON^0001",
        "WARD",
        "ACK^R01",
        "9",
        "2.6",
    ]
    (answer,) = ack.segments("MSA")
    assert (str(answer[1]), str(answer[2]), ack.unescape(str(answer[3]))) == ("AE", "7", "a|b\rMSA|AA")


def frames(pieces):
    framer = Framer()
    return [item for piece in pieces for item in framer.feed(piece)] + framer.finish()


def test_the_framer_recovers_from_damage():
    found = frames([b"noise" + frame(b"a\x1cb") + b"\r\n\x0bcut" + frame(b"c") + b"\x0bend"])
    assert [type(item) if isinstance(item, Damage) else item for item in found] == [
        Damage,
        b"a\x1cb",
        Damage,
        b"c",
        Damage,
    ]


@pytest.mark.parametrize("size", [MAX_MESSAGE, MAX_MESSAGE + 1, 3 * MAX_MESSAGE])
@pytest.mark.parametrize("cuts", [[], [MAX_MESSAGE + n for n in range(6)]])
def test_the_frame_size_limit(size, cuts):
    large, small = frames(split(frame(b"x" * size) + frame(b"ok"), cuts))
    assert (isinstance(large, Damage), small) == (size > MAX_MESSAGE, b"ok")


@given(
    st.lists(st.sampled_from([b"\x0b", b"\x1c", b"\r", b"\x1c\r", b"a", b"\n"]), max_size=40).map(b"".join),
    CUTS,
)
def test_framing_ignores_how_bytes_are_split(stream, cuts):
    assert frames(split(stream, cuts)) == frames([stream]) == frames(split(stream, range(len(stream))))


@given(reports())
@example(every_signal())
def test_nothing_is_lost_between_simulator_and_decoder(sent):
    (received,) = Decoder("feed").read(parse(encode(sent, "1")), NOW)
    assert essence(received) == essence(sent)
    assert received.simulated


def test_python_hl7_reads_our_simulator_as_we_do():
    sent = every_signal()
    rows = hl7.parse(encode(sent, "1").decode()).segments("OBX")[1:]
    assert [str(row[5]) if str(row[2]) == "ST" else float(str(row[5])) for row in rows] == list(
        values(sent).values()
    )
    assert {str(row[8]) for row in rows} == {"DEMO"}


def test_a_line_feed_or_separator_in_a_field_costs_nothing():
    text = message("PID|||A||Do\x1ce", "NTE|1||two\nlines", obx(HR, 60))
    for sent in (text, text.replace("\r", "\n"), text.replace("\r", "\r \r")):
        (raw,) = frames([frame(sent.encode())])
        assert [segment[0] for segment in parse(raw).segments] == ["MSH", "PID", "NTE", "OBX"]
        assert values(decode(sent)[0]) == {"hr": 60}


@pytest.mark.parametrize(
    ("place", "names"),
    [
        ("ICU^3^1", ["ICU^3^1", "ICU-3-1", "ICU^^1", "ICU-1", "1"]),
        ("HDU^^1&4&1", ["HDU^^1", "HDU-1", "1"]),
        ("^3^1", ["^3^1", "3-1", "1"]),
        ("ICU^3", ["ICU^3", "ICU-3", "3"]),
        ("OR1", ["OR1"]),
    ],
)
def test_a_bed_s_names_come_fullest_first(place, names):
    report = one(f"PV1||I|{place}", obx(HR, 60))
    assert [*report.bed_names, report.bed] == names


def test_an_older_mindray_names_its_bed_once():
    decoder = Decoder("feed")
    decode(legacy(103, "PID|||A", "PV1||I|^^ICU&4&1&4601"), decoder=decoder)
    (report,) = decode(legacy(204, obx("101^HR", 60), obx("160^SpO2", -100)), decoder=decoder)
    assert (report.bed, report.bed_names[0], values(report)) == ("4", "ICU^^4", {"hr": 60, "spo2": None})
    assert decode(legacy(51, obx("101^HR", 120)), decoder=decoder) == []


def age(report, signal="nibp_sys"):
    return report.device_time - by_signal(report)[signal].device_time


@pytest.mark.parametrize(
    "cuff",
    [
        lambda value, time, sent: message(obx(HR, 60), obx(CUFF, value, time=time), sent=sent),
        lambda value, time, _: legacy(503, obx("170^Sys", value, time=time)),
        lambda value, time, _: message(f"OBR|1||||||{time}", obx(CUFF, value), sent=""),
        lambda value, _, sent: message(obx(HR, 60), obx(CUFF, value), sent=sent, sender="VSP^1"),
    ],
    ids=["dated", "legacy", "no-header-time", "undated"],
)
def test_a_resent_cuff_keeps_ageing(cuff):
    decoder = Decoder("feed")
    sent = [(0, 120, 0), (10, 120, 0), (15, 95, 15)]
    decoded = [
        decode(cuff(value, f"2001030112{taken:02}", f"2001030112{at:02}"), decoder=decoder, now=NOW + at * 60)
        for at, value, taken in sent
    ]
    assert [age(report) for (report,) in decoded] == [0, 600, 0]


@pytest.mark.parametrize("sent", ["20010101120000", "20990101120000", "20240301120000"])
def test_a_clock_years_out_ages_nothing(sent):
    report = one("OBR|1||||||20010101120000", obx(HR, 60), obx(CUFF, 120, time="20010101115000"), sent=sent)
    assert (age(report, "hr"), age(report)) == (0, 600)


def test_values_held_back_for_an_hour_are_an_hour_old():
    assert age(one(obx(HR, 60, time="202403011100")), "hr") == 3600
