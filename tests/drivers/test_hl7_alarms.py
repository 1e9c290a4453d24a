import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import Event
from drivers.protocols.hl7.decoder import Decoder
from drivers.protocols.hl7.message import escape
from tests.drivers.feeds import values
from tests.drivers.hl7_messages import HR, SPO2, decode, legacy, message, obx, one, pcd_alarm

ASYSTOLE = "199684^MDC_EVT_ECG_ASYSTOLE^MDC"
LOW = "196670^MDC_EVT_LO^MDC"


def pcd(event, **facets):
    (alarm,) = one(*pcd_alarm(event, **facets), kind="ORU^R40").alarms
    return alarm


def philips(text, level=1, time=""):
    return obx(f"{level}^Alarm^MDIL-ALERT", text, kind="TX", time=time)


@pytest.mark.parametrize(
    ("event", "meaning"),
    [
        (ASYSTOLE, Event.ASYSTOLE),
        ("199806^^MDC", Event.VF_VT),
        ("7^MNDRY_EVT_RESP_APNEA^99MNDRY", Event.APNOEA),
        ("V-Tach", Event.VF_VT),
        (LOW, None),
    ],
)
def test_an_event_is_known_by_code_name_or_text(event, meaning):
    alarm = pcd(event)
    assert (alarm.event, alarm.priority, alarm.active, alarm.lasts_s) == (meaning, "high", True, None)


def test_an_event_may_stand_in_place_of_the_general_code():
    row = obx(ASYSTOLE, "No beats", kind="ST", sub="1.1.1.1.1", flags="A~PH~SP")
    (alarm,) = one("OBR|1", row, kind="ORU^R40").alarms
    assert (alarm.text, alarm.event, alarm.priority) == ("No beats", Event.ASYSTOLE, "high")
    assert alarm.lasts_s  # Nothing says that it will be ended.


def test_a_key_outlasts_the_number_and_tells_sources_apart():
    start, end, other = (
        pcd(LOW, phase=phase, source=obx(code, value, sub="1.1.1.1.2"))
        for phase, code, value in (("start", SPO2, 85), ("end", SPO2, 93), ("start", HR, 35))
    )
    assert start.key == end.key != other.key
    assert (start.active, end.active) == (True, False)


def test_a_latched_or_technical_alarm_says_nothing_of_the_patient():
    latched, technical = pcd(ASYSTOLE, phase="update", state="latched"), pcd("Apnea sensor", kind="ST")
    assert (latched.active, latched.event, technical.technical, technical.event) == (True, None, True, None)


def test_philips_alarms_come_beside_values_and_expire():
    rows = (
        philips("**HR 130>120", 2),
        philips("ECG Leads Off", 5),
        philips("T1 high", 2),
        philips("T2 high", 2),
    )
    report = one(obx("0002-4182^HR^MDIL", 130), *rows)
    fast, leads, *temperatures = report.alarms
    assert values(report) == {"hr": 130}
    assert fast.key == one(philips("**HR 141>120", 2)).alarms[0].key
    assert (fast.priority, leads.technical, leads.event) == ("medium", True, Event.LEADS_OFF)
    assert temperatures[0].key != temperatures[1].key
    assert all(alarm.lasts_s for alarm in report.alarms)


@pytest.mark.parametrize(("time", "event"), [("20240301115930", Event.ASYSTOLE), ("20240301114800", None)])
def test_a_late_alarm_is_shown_but_names_no_event_or_patient(time, event):
    for segments in ([philips("Asystole", time=time)], pcd_alarm(ASYSTOLE, time=time)):
        report = one("PID|||A", *segments)
        assert (report.alarms[0].event, report.patient) == (event, "A" if event else None)


def test_an_alarm_queued_whole_is_late_and_never_given_to_the_next_patient():
    decoder = Decoder("feed")
    decode(message("PID|||B", obx(HR, 60), sent="20240301121000"), decoder=decoder)
    (report,) = decode(message("PID|||B", *pcd_alarm(ASYSTOLE)), decoder=decoder)
    assert report.alarms[0].event is None
    assert decode(message("PID|||A", *pcd_alarm(ASYSTOLE)), decoder=decoder) == []


def test_an_older_mindray_s_two_lists_do_not_clear_each_other():
    decoder = Decoder("feed")

    def listed(kind, *rows):
        (report,) = decode(legacy(kind, *rows), decoder=decoder)
        assert report.all_alarms
        return {alarm.text: alarm.event for alarm in report.alarms}

    assert listed(54, obx(1, "9^***Asystole", kind="CE")) == {"Asystole": Event.ASYSTOLE}
    assert listed(56, obx(3, "9^Cuff loose", kind="CE")).keys() == {"Asystole", "Cuff loose"}
    assert listed(54) == {"Cuff loose": None}


@given(st.text(max_size=400).map(escape))
def test_any_alarm_text_is_fit_to_show_and_is_no_vital(text):
    for sent in (message(philips(text)), message(*pcd_alarm(text)), legacy(54, obx(1, f"9^{text}"))):
        for report in decode(sent):
            assert report.readings == ()
            assert all(each.text.isprintable() and len(each.text) <= 256 for each in report.alarms)
