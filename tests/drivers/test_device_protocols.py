"""What must hold for every bedside protocol."""

import random
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import DeviceAlarm, Event
from drivers.protocols.devices import DEVICES
from drivers.protocols.ge_s5 import frames as s5
from drivers.protocols.intellivue import frames as intellivue
from drivers.protocols.intellivue.messages import envelope
from drivers.protocols.medibus import frames as medibus
from drivers.simulators.devices import SIMULATORS
from drivers.transports.settings import PROTOCOLS
from ops.commands.decode import Protocol
from tests.drivers.devices import MEASURED, Conversation, carried, decoded, known, outcomes, recorded
from tests.drivers.feeds import CUTS, NOW, report, split

every_protocol = pytest.mark.parametrize("protocol", DEVICES)
RECORDED = {protocol: recorded(protocol) for protocol in DEVICES}
YEARS_OUT = NOW - 20 * 365 * 86400


def last_values(reports):
    return known([each for each in reports if each.readings][-1])


def test_the_tables_of_protocols_agree():
    assert set(DEVICES) == set(SIMULATORS) == set(PROTOCOLS) - {"hl7", "mqtt"}
    assert set(Protocol) == set(PROTOCOLS)


@every_protocol
def test_every_carried_signal_arrives_and_none_is_invented(protocol):
    shown = report(**dict.fromkeys(SIMULATORS[protocol].carried, 9), lactate=2)
    reports = Conversation(protocol).run(1).run(2, shown).reports
    assert last_values(reports) == pytest.approx(carried(protocol, shown), abs=0.05)
    assert reports[-1].simulated == (protocol != "nonin")


@every_protocol
def test_a_lost_value_is_neither_zero_nor_repeated(protocol):
    talk = Conversation(protocol).run(1).run(2, MEASURED)
    talk.reports.clear()
    talk.run(3, report(spo2=None, pulse=None, bis=None))
    assert {value for each in talk.reports for value in known(each).values()} == {None}


@pytest.mark.parametrize("protocol", sorted(set(DEVICES) - {"nonin"}))
def test_a_clock_years_out_is_kept_beside_the_arrival_time(protocol):
    read = [
        e for e in decoded(protocol, recorded(protocol, report(at=YEARS_OUT, spo2=91, bis=41))) if e.readings
    ][-1]
    assert read.device_time == YEARS_OUT
    assert {(each.device_time, each.arrival_time) for each in read.readings} == {(YEARS_OUT, NOW)}


@pytest.mark.parametrize("protocol", sorted(set(DEVICES) - {"bis"}))
def test_probe_off_is_a_technical_alarm_that_ends(protocol):
    alarm = DeviceAlarm(key="k", text="Sensor off", priority="medium", technical=True, event=Event.PROBE_OFF)
    talk = Conversation(protocol).run(1).run(2, replace(report(spo2=None), alarms=(alarm,)))
    assert [(each.event, each.technical) for each in talk.reports[-1].alarms] == [(Event.PROBE_OFF, True)]
    last = talk.run(2, MEASURED).reports[-1]
    assert (last.alarms, last.all_alarms) == ((), True)


@every_protocol
@given(at=st.integers(0, 1 << 16))
def test_a_stream_joined_anywhere_gives_only_true_values(protocol, at):
    stream = RECORDED[protocol]
    reports = decoded(protocol, stream[at % len(stream) :] + stream)
    assert last_values(reports) == carried(protocol)
    # The core ends a sender's alarms only on that sender's word, so its name must never change.
    assert len({each.device for each in reports}) == 1
    seen = {pair for each in reports for pair in known(each).items() if pair[1] is not None}
    assert seen <= carried(protocol).items()


@every_protocol
@given(
    damage=st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 9), st.binary(max_size=9)), max_size=6),
    cuts=CUTS,
)
def test_damage_never_raises_and_splitting_changes_nothing(protocol, damage, cuts):
    stream = RECORDED[protocol] * 2
    for at, lost, gained in damage:
        at %= len(stream)
        stream = stream[:at] + gained + stream[at + lost :]
    assert outcomes(protocol, *split(stream, cuts)) == outcomes(protocol, stream)


@every_protocol
def test_noise_gives_no_values_and_a_good_frame_after_it_is_read(protocol):
    noise = random.Random(1).randbytes(100_000)
    assert decoded(protocol, noise) == []
    assert last_values(decoded(protocol, noise, RECORDED[protocol] * 2)) == carried(protocol)


@every_protocol
def test_a_frame_that_never_ends_is_not_kept(protocol):
    dialogue = DEVICES[protocol].dialogue("feed")
    tracemalloc.start()
    try:
        for data in (RECORDED[protocol][:9], *[b"A" * 2000] * 20):
            dialogue.frames(data)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held < 20_000


def everything_said(protocol):
    talk = Conversation(protocol).run(1).run(130, MEASURED)
    talk.dialogue.restart()
    talk.run(1).run(2, MEASURED)
    return talk.spoken + talk.dialogue.farewell()


def test_an_s5_is_only_asked_to_start_and_stop_sending():
    asked = {
        s5.read_request(each) or (each.main_type, "alarms", each.subrecords[0][1][0])
        for each in s5.Framer().feed(everything_said("ge-s5"))
    }
    assert asked == {(1, 5), (4, 5), (1, 0), (4, 0), (4, "alarms", 2), (4, "alarms", 3)}


def test_an_intellivue_is_only_associated_with_and_polled():
    sent = intellivue.Framer().feed(everything_said("philips-intellivue"))
    assert {each[0] for each in sent} == {0x0D, 0x09, 0xE1}
    data = [envelope(each) for each in sent if each[0] == 0xE1]
    assert {(each.operation, each.command, each.body[10:12].hex()) for each in data} == {
        (2, 1, "0d06"),
        (1, 7, "0c16"),
        (1, 7, "f13b"),
    }


def test_a_medibus_machine_is_only_polled():
    sent = medibus.Framer().feed(everything_said("draeger-medibus"))
    commands = {(each.code, each.data) for each in sent if each.kind == medibus.COMMAND}
    assert commands == {(code, b"") for code in (0x51, 0x52, 0x28, 0x24, 0x2B, 0x27, 0x2E, 0x23, 0x55)}


@pytest.mark.parametrize("protocol", ["bis", "masimo", "nonin"])
def test_a_device_that_talks_unasked_is_sent_nothing(protocol):
    assert everything_said(protocol) == b""
