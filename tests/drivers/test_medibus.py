from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import Event
from drivers.protocols.medibus.dialogue import MedibusDialogue
from drivers.protocols.medibus.frames import COMMAND, RESPONSE, Framer, frame
from drivers.protocols.values import Unreadable
from drivers.simulators.medibus import MedibusMachine
from tests.drivers.devices import MEASURED, Conversation, decoded, known, outcomes
from tests.drivers.feeds import NOW, values

MEDIBUS = "draeger-medibus"
INITIALISE, NOP = bytes.fromhex("1b5136430d"), bytes.fromhex("1b3034420d")


def response(code, text=""):
    return frame(RESPONSE, code, text.encode())


def identity(revision):
    return response(0x52, f"1234'Test'01.00:{revision}")


class Deaf(MedibusMachine):
    """Never answers the commands in `ignored`."""

    ignored = ()

    def answer(self, data):
        for code in self.ignored:
            data = data.replace(frame(COMMAND, code), b"")
        return super().answer(data)


def test_values_units_and_unknown_codes():
    (read,) = decoded(MEDIBUS, response(0x24, "E3 5.078-  2F0 40 ZZ  12EB----"))
    assert values(read) == {"etco2": 37.5031, "78": -2, "fio2": 40, "ZZ": 12, "spo2": None}
    assert known(*decoded(MEDIBUS, response(0x24, "DB 5.06B1000"))) == {"etco2": 37.5031}


@pytest.mark.parametrize("code", [0x25, 0x26, 0x29, 0x2A, 0x2B])
def test_limits_settings_text_and_page_2_are_never_vitals(code):
    assert [known(each) for each in decoded(MEDIBUS, response(code, "EB  90" * 7)) if known(each)] == []


@pytest.mark.parametrize(("revision", "wanted"), [("04.03", {"CD": 70}), ("06.00", {"art_mean": 70})])
def test_codes_depend_on_the_revision(revision, wanted):
    assert values(*decoded(MEDIBUS, identity(revision), response(0x24, "CD  70"))) == wanted


def test_a_code_that_is_left_out_ends_its_value():
    reports = decoded(MEDIBUS, response(0x24, "EB  98"), response(0x24), response(0x24))
    assert list(map(values, reports)) == [{"spo2": 98}, {"spo2": None}, {}]


def test_a_cuff_pressure_counts_from_when_it_was_seen_to_appear():
    steps = [(0, 120), (1, 120), (2, 99), (3, 99)]
    stream = [response(0x28, f"10:0{m}:0024-DEZ-19") + response(0x24, f"96{value:4}") for m, value in steps]
    reports = decoded(MEDIBUS, identity("06.00"), *stream)
    assert [known(each)["nibp_sys"] for each in reports] == [None, None, 99, 99]
    assert reports[-1].device_time - reports[-1].readings[0].device_time == 60


def test_alarm_pages_add_up_and_end_separately():
    pages = response(0x27, "O00APNEA       "), response(0x2E, "712MIN VOL LOW "), response(0x27)
    reports = decoded(MEDIBUS, *pages)
    assert [[(a.text, a.priority, a.event) for a in each.alarms] for each in reports[1:]] == [
        [("APNEA", "high", Event.APNOEA), ("MIN VOL LOW", "low", None)],
        [("MIN VOL LOW", "low", None)],
    ]
    assert not any(each.readings for each in reports)


@given(
    st.lists(st.tuples(st.integers(1, 16), st.sampled_from([b"\xd7\xaf\x8f", b"\x11\x13", NOP])), max_size=5)
)
def test_commands_curves_and_flow_control_may_interrupt_a_response(interruptions):
    stream = response(0x24, "EB 98 E1 70 ")
    for at, extra in sorted(interruptions, reverse=True):
        stream = stream[:at] + extra + stream[at:]
    talk = Conversation(MEDIBUS)
    talk.hear(stream)
    assert known(*talk.reports) == {"spo2": 98, "pulse": 70}
    assert talk.dialogue.speak(0).count(response(0x30)) == stream.count(NOP)


def test_an_abandoned_frame_is_dropped():
    whole = response(0x24, "EB  98")
    assert outcomes(MEDIBUS, whole[:5] + b"\x18" + whole[5:]) == []


def test_every_command_of_a_real_atlan_is_answered(data):
    rows = [
        line.split(None, 2)
        for line in (data / "feeds/draeger-medibus/atlan-exchange.txt").read_text().splitlines()
    ]
    talk = Conversation(MEDIBUS)
    talk.hear(b"".join(bytes.fromhex(row[2]) for row in rows if row[1] == "device"))
    answers = [(each.code, each.data) for each in Framer().feed(talk.dialogue.speak(0))]
    assert answers == [(0x52, b"0161'Vigil'01.00:06.00"), (0x29, b"")]


def test_a_damaged_command_gets_a_negative_answer():
    talk = Conversation(MEDIBUS).run(1)
    with pytest.raises(Unreadable, match="checksum"):
        talk.hear(b"\x1b\x3000\r")
    assert talk.dialogue.speak(talk.now).startswith(bytes.fromhex("011531360d"))


def test_a_pause_is_obeyed_but_cannot_last_for_ever():
    talk = Conversation(MEDIBUS).run(1)
    talk.hear(b"\x11")
    talk.sent.clear()
    assert talk.run(2.5).sent == []
    assert talk.run(4).sent


def test_a_poll_that_is_never_answered_neither_breaks_the_link_nor_is_asked_for_ever():
    device = Deaf()
    device.ignored = (0x23,)
    talk = Conversation(MEDIBUS, device).run(25)
    assert NOP in talk.spoken
    assert max(later - earlier for (earlier, _), (later, _) in pairwise(talk.sent)) < 2.5
    talk.reports.clear()
    assert sum(bool(each.readings) for each in talk.run(10, MEASURED).reports) >= 9


def test_a_broken_link_is_initialised_again():
    device = Deaf()
    talk = Conversation(MEDIBUS, device).run(2)
    device.ignored = range(0x20, 0x60)
    talk.run(8)
    assert talk.spoken.count(INITIALISE) == 3
    device.ignored = ()
    assert known([each for each in talk.run(4, MEASURED).reports if each.readings][-1])["spo2"] == 91


def test_the_device_may_start_the_link():
    dialogue = MedibusDialogue("feed")
    dialogue.read(*dialogue.frames(INITIALISE), NOW)
    assert (dialogue.speak(0), dialogue.speak(0.1), dialogue.speak(0.3)) == (
        response(0x51),
        b"",
        frame(COMMAND, 0x52),
    )


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0x24, 0x2B, 0x27, 0x28, 0x52, 0x53]),
            st.sampled_from([0, 6, 15, 17, 23, 30]).flatmap(
                lambda n: st.text("0123456789DBEF -.:'\t", min_size=n, max_size=n)
            ),
            st.binary(max_size=6).map(lambda raw: b"\xd3" + bytes(byte | 0x80 for byte in raw)),
        ),
        max_size=5,
    )
)
def test_any_response_with_a_sound_checksum_is_read_or_refused(sent):
    stream = b"".join(response(code, text) + curves for code, text, curves in sent)
    assert len(outcomes(MEDIBUS, stream)) >= len(sent)
