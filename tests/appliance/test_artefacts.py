import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.device_alarm import DeviceAlarm, Event
from tests.appliance.rig import FULL
from tests.appliance.test_rules import play

ZERO = {"art_sys": 0, "art_dia": 0, "art_mean": 0}
NO_OXIMETER = {"pulse": None, "spo2": None}


def kinds(rig):
    return {alarm.kind for alarm in rig.bed().alarms}


@pytest.mark.parametrize(
    ("change", "technical"),
    [
        (ZERO, "line_open"),
        ({"art_sys": 290, "art_dia": 288, "art_mean": 289}, "line_flush"),
        ({"art_sys": None, "art_dia": None, "art_mean": 200}, "line_flush"),
        ({"art_sys": 84, "art_dia": 80, "art_mean": 82}, "line_damped"),
        ({"hr": 0}, "leads_off"),
        ({"hr": 220}, "ecg_noise"),
        ({"hr": 30}, "ecg_noise"),
        ({"spo2": 60, "pulse": None}, "probe_off"),
    ],
)
async def test_an_artefact_with_a_witness_is_only_a_technical_alarm(rig, change, technical):
    rig.stream(120, FULL)
    rig.stream(100, FULL | change)
    assert kinds(rig) == {"technical"}
    rig.stream(60, FULL)
    assert (rig.raised(), rig.alarms()) == ([technical], {})


async def test_an_artefact_is_shown_as_unknown_and_the_cuff_takes_over(rig):
    rig.stream(120, FULL)
    rig.stream(60, FULL | ZERO)
    assert (rig.bed().signals["art_mean"].value, rig.bed().signals["art_mean"].validity) == (
        None,
        "questionable",
    )
    rig.send(FULL | ZERO | {"nibp_mean": 50})
    assert rig.of("map_low") == [(180, "raised")]


@pytest.mark.parametrize(
    ("before", "after", "rule", "delay"),
    [
        ({"hr": 75}, {"hr": 0}, "asystole", 0),
        ({"hr": 75}, {"hr": 220}, "hr_high", 20),
        ({"art_mean": 85}, {"art_mean": 0}, "pulse_lost", 0),
        (FULL, FULL | ZERO | NO_OXIMETER, "pulse_lost", 0),
        (FULL, FULL | ZERO | {"etco2": 10}, "pulse_lost", 0),
        (FULL, FULL | {"art_sys": 20, "art_dia": 18, "art_mean": 19, "hr": 0}, "asystole", 0),
        (FULL, FULL | {"art_sys": 54, "art_dia": 50, "art_mean": 52}, "map_low", 30),
        (FULL, FULL | {"hr": 190, "art_sys": 75, "art_dia": 50, "art_mean": 58}, "hr_high", 20),
        (FULL, FULL | {"hr": 220}, "hr_high", 180),
        (FULL, FULL | {"spo2": 75}, "spo2_low", 60),
    ],
)
async def test_when_in_doubt_it_alarms(rig, before, after, rule, delay):
    rig.stream(120, before)
    rig.stream(delay + 1, after)
    assert rig.of(rule) == [(120 + delay, "raised")]


async def test_a_witness_that_stops_reporting_stops_vouching(rig):
    rig.stream(120, FULL)
    rig.stream(10, {"hr": 75} | ZERO)
    assert rig.of("pulse_lost") == [(123, "raised")]


async def test_time_taken_for_an_artefact_counts_if_it_proves_real(rig):
    rig.stream(120, FULL)
    rig.stream(40, FULL | ZERO)
    rig.send(FULL | ZERO | NO_OXIMETER)
    assert rig.of("map_low") == rig.of("pulse_lost") == [(160, "raised")]


async def test_an_artefact_is_not_recovery(rig):
    rig.stream(60, FULL | {"art_sys": 80, "art_dia": 45, "art_mean": 57})
    rig.stream(200, FULL | {"art_sys": 250, "art_dia": 249, "art_mean": 250})
    assert rig.alarms()["map_low"] == "active"


async def test_a_monitors_leads_off_explains_a_zero_but_not_for_ever(rig):
    rig.stream(10, {"hr": 75})
    rig.send({}, alarms=(DeviceAlarm(key="1", text="Leads off", priority="low", event=Event.LEADS_OFF),))
    rig.stream(200, {"hr": 0})
    assert rig.of("asystole") == [(130, "raised")]


@given(
    st.integers(1, 240),
    st.sampled_from([1, 2, 5]),
    st.fixed_dictionaries({name: st.floats(0, 0.25) for name in ("art", "hr", "etco2")}),
    st.booleans(),
)
def test_a_true_collapse_alarms_no_later_than_the_plain_rules(seconds, every, floors, oximeter_drops_out):
    def at(t):
        def fallen(name):
            return 1 - min(1, max(0, t - 300) / seconds) * (1 - floors[name])

        values = {name: FULL[name] * fallen("art") for name in ("art_sys", "art_dia", "art_mean")}
        values |= {"hr": 75 * fallen("hr"), "pulse": 75 * fallen("hr"), "etco2": 36 * fallen("etco2")}
        values["spo2"] = 60 + 38 * fallen("art")
        return values | (NO_OXIMETER if oximeter_drops_out and values["art_mean"] < 40 else {})

    times = range(every, 620, every)
    events = play([(every, at(t)) for t in times])
    for rule, signal, limit, delay in (("map_low", "art_mean", 65, 30), ("hr_low", "hr", 40, 20)):
        onset = next(t for t in times if at(t)[signal] < limit)
        assert next(t for t, name, _ in events if name == rule) == onset + delay


@pytest.mark.parametrize("every", [10, 60])
async def test_a_witness_from_before_a_collapse_vouches_for_nothing(rig, every):
    rig.stream(600, {"hr": 75, "pulse": 75, "spo2": 98}, every=every)
    rig.send({"hr": 0})
    assert rig.of("asystole") == [(600, "raised")]


async def test_a_tachycardia_with_a_pulse_deficit_is_not_taken_for_diathermy(rig):
    rig.stream(120, FULL)
    rig.stream(21, FULL | {"hr": 185, "pulse": 95, "art_sys": 98})
    assert rig.of("hr_high") == [(140, "raised")]
