"""Simulated cardiac operations, with an anaesthetist who confirms each phase unless the test says not."""

import pytest

from tests.appliance.rig import FULL, rigged

NO_PULSE = {"pulse": None, "spo2": None, "rr": 0, "etco2": 0}
ON_BYPASS = FULL | NO_PULSE | {"art_sys": 60, "art_dia": 57, "art_mean": 58, "cpb_flow": 4.8}
CLAMPED = ON_BYPASS | {"hr": 0}
EJECTING = FULL | {"art_sys": 100, "art_dia": 60, "art_mean": 73}
OFF_PUMP = EJECTING | {"cpb_flow": 0}


def without_pump_feed(values):
    return {name: value for name, value in values.items() if name != "cpb_flow"}


@pytest.fixture
async def op(tmp_path):
    async with rigged(tmp_path, setting="theatre") as rig:
        rig.stream(120, FULL, every=2)
        rig.phase("pre-bypass")
        yield rig


def run_bypass(op, feed=dict):
    op.phase("bypass")
    op.stream(120, feed(ON_BYPASS), every=2)
    op.phase("cross-clamp")
    op.stream(600, feed(CLAMPED), every=2)
    op.phase("rewarming")
    op.stream(120, feed(ON_BYPASS), every=2)


def wean(op):
    for step in range(48, 0, -4):
        op.stream(60, EJECTING | {"cpb_flow": step / 10}, every=2)
        if op.bed().suggested_phase == "separation":
            op.phase("separation")
    op.stream(120, OFF_PUMP, every=2)


async def test_an_uneventful_operation_is_suggested_through_and_raises_nothing(op):
    op.stream(20, EJECTING | {"cpb_flow": 3}, every=2)
    assert (op.bed().phase, op.bed().suggested_phase) == ("pre-bypass", "bypass")
    run_bypass(op)
    assert op.bed().suggested_phase is None
    wean(op)
    assert (op.bed().phase, op.events) == ("separation", [])


async def test_bypass_has_its_own_pressure_limit_and_separation_keeps_65(op):
    run_bypass(op)
    op.stream(40, ON_BYPASS | {"art_sys": 47, "art_dia": 44, "art_mean": 45}, every=2)
    assert op.raised() == ["map_low"]
    assert [
        (limit.limit, limit.origin) for limit in op.bed().limits if limit.rule in ("map_low", "hr_low")
    ] == [(50, "phase"), (None, "phase")]
    op.stream(120, ON_BYPASS, every=2)
    op.phase("separation")
    op.stream(40, EJECTING | {"art_mean": 62, "cpb_flow": 0.2}, every=2)
    assert op.raised() == ["map_low", "map_low"]


@pytest.mark.parametrize("feed", [dict, without_pump_feed])
async def test_normal_limits_come_back_by_themselves_and_missing_ventilation_alarms(op, feed):
    run_bypass(op, feed)
    forgotten = feed(OFF_PUMP | {"rr": 0, "etco2": 0, "art_mean": 62})
    op.stream(28, forgotten, every=2)
    assert op.bed().phase == "rewarming"
    op.stream(40, forgotten, every=2)
    assert op.bed().phase == "separation"
    assert op.alarms().items() >= {"no_ventilation": "active", "map_low": "active"}.items()
    assert "apnoea" not in op.raised() and len(await op.audit("stay.rearmed")) == 1
    op.stream(10, feed(OFF_PUMP), every=2)
    assert op.alarms()["no_ventilation"] == "latched"


async def test_ventilation_that_cannot_be_seen_after_bypass_alarms_too(op):
    run_bypass(op)
    op.phase("separation")
    op.stream(40, OFF_PUMP | {"rr": None, "etco2": None}, every=2)
    assert op.raised() == ["no_ventilation"]


async def test_deliberate_low_flow_is_one_alarm_and_changes_no_limit(op):
    run_bypass(op)
    op.stream(200, ON_BYPASS | {"cpb_flow": 1.0}, every=2)
    op.acknowledge()
    op.stream(60, ON_BYPASS, every=2)
    assert (op.raised(), op.alarms(), op.bed().phase) == (["cpb_flow_drop"], {}, "rewarming")


async def test_circulatory_arrest_is_quiet_once_confirmed_and_its_end_is_suggested(op):
    run_bypass(op)
    op.phase("circulatory-arrest")
    op.stream(1200, CLAMPED | {"cpb_flow": 0, "art_sys": 8, "art_dia": 8, "art_mean": 8}, every=2)
    assert (op.events, op.bed().phase) == ([], "circulatory-arrest")
    op.stream(20, CLAMPED, every=2)
    assert op.bed().suggested_phase == "rewarming"


@pytest.mark.parametrize(
    "values",
    [
        EJECTING | {"cpb_flow": 3.5, "art_mean": 60},
        CLAMPED | {"art_sys": 85, "art_dia": 45, "pulse": 80, "spo2": 99},
        without_pump_feed(CLAMPED | {"art_sys": 85, "art_dia": 45, "pulse": 80, "spo2": 99}),
    ],
    ids=["partial bypass", "balloon pump", "balloon pump and no pump feed"],
)
async def test_a_pulse_that_is_not_the_hearts_alone_does_not_rearm(op, values):
    run_bypass(op, dict if "cpb_flow" in values else without_pump_feed)
    op.stream(900, values, every=2)
    assert (op.bed().phase, op.events) == ("rewarming", [])


async def test_a_second_pump_run_is_suggested_and_rearms_again(op):
    run_bypass(op)
    wean(op)
    op.stream(20, ON_BYPASS | {"art_sys": 70, "art_dia": 67, "art_mean": 68}, every=2)
    assert op.bed().suggested_phase == "bypass"
    run_bypass(op)
    assert op.events == []
    op.stream(40, OFF_PUMP, every=2)
    assert op.bed().phase == "separation"


@pytest.mark.parametrize("feed", [dict, without_pump_feed])
async def test_an_unconfirmed_phase_loosens_nothing(op, feed):
    op.stream(120, feed(CLAMPED), every=2)
    assert (op.bed().phase, op.bed().suggested_phase) == ("pre-bypass", "bypass")
    assert {"map_low", "asystole"} <= op.alarms().keys()
    op.phase("bypass")
    assert op.alarms() == {}


async def test_off_pump_surgery_suggests_no_bypass_and_a_mistaken_one_lapses(op):
    op.stream(300, FULL | {"art_sys": 75, "art_dia": 50, "art_mean": 58}, every=2)
    assert (op.raised(), op.bed().suggested_phase) == (["map_low"], None)
    op.phase("bypass")
    op.stream(290, FULL, every=2)
    assert op.bed().phase == "bypass"
    op.stream(20, FULL, every=2)
    assert op.bed().phase == "separation"


async def test_an_arrest_with_no_pump_is_not_suggested_as_bypass(op):
    op.stream(60, FULL | NO_PULSE | {"hr": 0, "art_sys": 15, "art_dia": 14, "art_mean": 14}, every=2)
    assert op.bed().suggested_phase is None


@pytest.mark.parametrize("flow", [None, 0.6])
async def test_a_weak_heart_or_an_idling_pump_does_not_keep_bypass_limits_on(op, flow):
    run_bypass(op)
    weak = {"art_sys": 70, "art_dia": 58, "art_mean": 62, "spo2": 70, "rr": 0, "etco2": 0, "cpb_flow": flow}
    op.stream(100, FULL | weak, every=2)
    assert {"no_ventilation", "spo2_low", "map_low"} <= op.alarms().keys()
