import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.alarms.watch import Watch
from appliance.config.load import build_config
from appliance.twin.heard import Heard
from appliance.twin.identity import Identity
from appliance.twin.stay import Stay
from drivers.clinical.phase import Phase, Setting
from tests.appliance.rig import NORMAL, report, rigged

POLICY = build_config({})
LIMITS = [
    ("map_low", "art_mean", 65, 64, 30),
    ("hr_low", "hr", 40, 39, 20),
    ("hr_high", "hr", 160, 161, 20),
    ("spo2_low", "spo2", 88, 87, 60),
]


@pytest.mark.parametrize("setting", list(Setting))
@pytest.mark.parametrize(("rule", "signal", "at_limit", "beyond", "delay"), LIMITS)
async def test_table_2_limits_and_delays_hold_in_every_setting(
    tmp_path, setting, rule, signal, at_limit, beyond, delay
):
    async with rigged(tmp_path, setting=setting) as rig:
        rig.stream(100, NORMAL | {signal: at_limit})
        rig.stream(delay, NORMAL | {signal: beyond})
        rig.stream(200 - delay - 100, NORMAL)
        assert rig.of(rule) == []
        rig.stream(delay + 1, NORMAL | {signal: beyond})
        assert rig.of(rule) == [(200 + delay, "raised")]


async def test_an_alarm_latches_until_it_is_acknowledged(rig):
    rig.stream(40, NORMAL | {"art_mean": 55})
    rig.stream(70, NORMAL)
    assert rig.of("map_low") == [(30, "raised"), (80, "cleared")]
    assert rig.alarms() == {"map_low": "latched"}
    rig.core.monitoring.acknowledge(rig.bed().stay, [rig.bed().alarms[0].id], "test")
    assert rig.alarms() == {}
    kinds = [record.kind for record in await rig.audit("alarm.raised", "alarm.cleared", "alarm.acknowledged")]
    assert kinds == ["alarm.raised", "alarm.cleared", "alarm.acknowledged"]


async def test_an_acknowledged_alarm_stays_shown_until_its_cause_passes(rig):
    rig.stream(40, NORMAL | {"art_mean": 55})
    rig.core.monitoring.acknowledge(rig.bed().stay, [rig.bed().alarms[0].id], "test")
    rig.stream(200, NORMAL | {"art_mean": 66})
    assert rig.alarms() == {"map_low": "acknowledged"}
    rig.stream(70, NORMAL)
    assert rig.alarms() == {}


async def test_acknowledging_one_episode_does_not_cover_the_next(rig):
    rig.stream(40, NORMAL | {"art_mean": 55})
    seen = rig.bed().alarms[0].id
    rig.stream(70, NORMAL)
    rig.stream(40, NORMAL | {"art_mean": 55})
    rig.core.monitoring.acknowledge(rig.bed().stay, [seen], "test")
    assert rig.alarms() == {"map_low": "active"}


async def test_the_line_is_followed_before_the_cuff(rig):
    rig.stream(120, NORMAL | {"nibp_mean": 50})
    assert rig.of("map_low") == []
    rig.stream(40, NORMAL | {"art_mean": None, "nibp_mean": 51})
    assert rig.of("map_low") == [(150, "raised")]
    assert "cuff" in rig.bed().alarms[0].text


async def test_a_second_feed_does_not_interleave_with_the_first(rig):
    for _ in range(40):
        rig.send({"art_mean": 55})
        rig.send({"art_mean": 90}, source="other")
        rig.wait(1)
    assert rig.of("map_low") == [(30, "raised")]
    rig.stream(20, {"art_mean": 90}, source="other")
    assert rig.bed().signals["art_mean"].source == "other"


async def test_a_repeated_cuff_value_keeps_its_first_time(rig):
    cuff = {"hr": 70, "nibp_sys": 120, "nibp_mean": 85}
    rig.stream(600, cuff, every=2)
    rig.wait(0)
    assert rig.bed().signals["nibp_mean"].age_s == 600
    rig.stream(4000, cuff, every=2)
    assert (rig.bed().signals["nibp_mean"].value, rig.alarms()) == (None, {"signal_lost": "active"})
    rig.send(cuff | {"nibp_sys": 121})
    assert (rig.bed().signals["nibp_mean"].value, rig.bed().signals["nibp_mean"].age_s) == (85, 0)


async def test_a_cuff_is_dated_by_the_device_even_if_its_clock_is_years_out(rig):
    rig.send({"nibp_mean": 85}, sent=1000, measured=700)
    assert rig.bed().signals["nibp_mean"].age_s == 300
    rig.wait(60)
    rig.send({"nibp_mean": 85}, sent=1060, measured=1050)
    assert rig.bed().signals["nibp_mean"].age_s == 10


async def test_a_once_a_minute_feed_alarms_and_is_not_called_silent(rig):
    rig.stream(600, NORMAL, every=60)
    rig.send(NORMAL | {"art_mean": 50})
    rig.wait(31)
    assert rig.events == [(630, "map_low", "raised")]


async def test_a_flickering_probe_still_alarms(rig):
    for _ in range(10):
        rig.stream(5, {"spo2": 80})
        rig.stream(3, {"spo2": None})
    assert [state for _, state in rig.of("spo2_low")] == ["raised"]


async def test_a_silent_feed_alarms_and_its_values_turn_stale(rig):
    rig.stream(10, NORMAL | {"nibp_mean": 80, "lactate": 1})
    rig.wait(20)
    assert rig.events == [(24, "feed_silent", "raised")]
    assert {name for name, signal in rig.bed().signals.items() if signal.value is not None} == {"lactate"}
    rig.send(NORMAL)
    assert rig.alarms() == {}


async def test_a_feed_can_have_its_own_silence_limit(tmp_path):
    feeds = [{"protocol": "hl7", "name": "monitor", "listen": "127.0.0.1:1", "silence_s": 400}]
    async with rigged(tmp_path, feeds=feeds) as rig:
        rig.send(NORMAL)
        rig.wait(399)
        assert rig.bed().signals["hr"].value == 75
        rig.wait(2)
        assert rig.of("feed_silent") == [(400, "raised")]


async def test_pump_flow_alarms_on_a_sudden_fall_and_keeps_its_baseline(rig):
    rig.stream(100, {"cpb_flow": 5.0})
    rig.stream(100, {"cpb_flow": 3.5})
    assert rig.of("cpb_flow_drop") == []
    rig.stream(300, {"cpb_flow": 2.4})
    rig.stream(20, {"cpb_flow": 3.4})
    assert rig.of("cpb_flow_drop") == [(200, "raised"), (510, "cleared")]


async def test_pump_flow_is_quiet_for_a_slow_fall_and_during_separation(rig):
    for step in range(200):
        rig.stream(3, {"cpb_flow": 5 - step * 0.015})
    rig.core.monitoring.set_phase(rig.bed().stay, "separation", "test")
    rig.stream(30, {"cpb_flow": 0})
    assert rig.of("cpb_flow_drop") == []


async def test_news2_alarms_at_7_even_with_inputs_missing(rig):
    rig.stream(5, {"rr": 26, "spo2": 91})
    assert rig.of("news2_high") == []
    rig.send({"rr": 26, "spo2": 91, "hr": 95})
    assert rig.of("news2_high") == [(5, "raised")]
    assert (rig.bed().news2.low, rig.bed().news2.high) == (7, 18)


async def test_score_rules_do_not_alarm_in_theatre(tmp_path):
    async with rigged(tmp_path, setting="theatre") as rig:
        rig.stream(5, {"rr": 26, "spo2": 91, "hr": 135})
        assert rig.events == []


@pytest.mark.parametrize(
    ("risks", "expected"),
    [
        ([0.9, 0.84, 0.9], []),
        ([0.9, None, 0.9], []),
        ([0.85, 0.85], ["raised"]),
        ([0.9, 0.9, None, None, 0.1], ["raised"]),
        ([0.9, 0.9, 0.1, 0.1], ["raised", "cleared"]),
    ],
)
async def test_risk_alarms_on_two_forecasts_in_a_row(rig, risks, expected):
    for risk in risks:
        rig.stream(300, NORMAL, every=60)
        rig.forecast(risk)
    assert [state for _, state in rig.of("deter_high")] == expected


async def test_a_site_overrides_a_limit(tmp_path):
    async with rigged(tmp_path, rules={"map_low": {"raise_when": "< 55", "for_s": 10}}) as rig:
        rig.stream(60, {"art_mean": 60})
        rig.stream(20, {"art_mean": 50})
        assert rig.of("map_low") == [(70, "raised")]


def play(messages, tick=None):
    stay = Stay("s", "A", Setting.ICU, Phase.ICU, Identity("P"), 0, False)
    watch, events, now = Watch(), [], 0
    for gap, values in messages:
        for step in range(1, int(gap / tick) + 1) if tick else ():
            events += watch.advance(stay, POLICY, now + step * tick)
        now += gap
        events += watch.advance(stay, POLICY, now)
        stay.observe(Heard("monitor", "", None, report(values).readings), POLICY.freshness[stay.setting], {})
        events += watch.look(stay, POLICY)
    return [(event.at, event.cause.rule, event.state) for event in events]


VALUES = st.dictionaries(
    st.sampled_from(["hr", "art_mean", "nibp_mean", "spo2", "rr"]),
    st.sampled_from([None, 0, 30, 60, 66, 90, 170]),
    min_size=1,
)


@given(st.lists(st.tuples(st.sampled_from([1, 2, 10, 29, 30, 61, 400]), VALUES), max_size=40))
def test_alarms_do_not_depend_on_how_often_the_timer_ticks(messages):
    assert play(messages) == play(messages, tick=0.5) == play(messages, tick=7)


@given(st.lists(st.tuples(st.integers(1, 45), st.integers(50, 80)), min_size=2, max_size=30))
def test_pressure_is_in_alarm_whenever_it_has_been_low_for_30_s_and_is_raised_only_then(runs):
    pressures = [value for length, value in runs for _ in range(length)]
    events = play([(1, {"art_mean": value}) for value in pressures])
    changes = {at - 1: state == "raised" for at, rule, state in events if rule == "map_low"}
    alarming = False
    for t in range(len(pressures)):
        low = t >= 30 and max(pressures[t - 30 : t + 1]) < 65
        worse = alarming and t >= 20 and max(pressures[t - 20 : t + 1]) < 53
        alarming = changes.get(t, alarming)
        assert alarming or not low
        assert low or worse or not changes.get(t)


def test_the_table_has_every_rule_of_the_interface_and_its_wording_fits_a_row():
    paper = {name for name, rule in POLICY.rules.items() if "Table 2" in rule.source}
    assert paper == {"map_low", "hr_low", "hr_high", "spo2_low", "cpb_flow_drop", "news2_high", "deter_high"}
    assert all(rule.priority == "high" for rule in POLICY.rules.values() if rule.lethal)
    assert max(len(entry.text) for entry in (*POLICY.rules.values(), *POLICY.technical.values())) <= 48
