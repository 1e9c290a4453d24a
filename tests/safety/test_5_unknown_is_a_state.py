import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drivers.clinical.reading import Validity, make_reading
from drivers.clinical.signals import SIGNALS
from tests.appliance.rig import NORMAL


@given(
    st.sampled_from(sorted(SIGNALS)), st.none() | st.floats() | st.text(max_size=3), st.sampled_from(Validity)
)
def test_a_reading_has_a_value_exactly_when_it_is_valid(signal, value, validity):
    reading = make_reading(signal, value, source="s", device_time=None, arrival_time=0, validity=validity)
    assert (reading.value is not None) == (reading.validity is Validity.VALID)
    assert reading.value is None or (reading.value == value and validity is Validity.VALID)


@pytest.mark.parametrize("bad", [None, math.nan, -100, 32767, "--"])
async def test_an_invalid_value_is_not_zero_normal_or_the_last_one(rig, bad):
    rig.stream(10, NORMAL)
    rig.stream(120, NORMAL | {"hr": bad})
    assert (rig.bed().signals["hr"].value, rig.bed().signals["hr"].validity) == (None, "invalid")
    assert "pulse" in rig.bed().news2.missing
    assert rig.events == [(40, "signal_lost", "raised")]


@pytest.mark.parametrize("after", [{"hr": 75}, NORMAL | {"art_mean": None}, None])
async def test_losing_a_signal_is_not_recovery(rig, after):
    await rig.hypotension()
    rig.stream(900, after) if after else rig.wait(900)
    rig.forecast(None)
    assert rig.alarms()["map_low"] == "active"
    assert rig.bed().alarms[0].text.endswith("no current value")
    assert len(await rig.proposals()) == 1


async def test_a_cuff_from_before_the_fall_is_not_recovery_but_a_new_one_is(rig):
    rig.stream(40, {"art_mean": 50, "nibp_mean": 90})
    rig.stream(300, {"art_mean": None, "nibp_mean": 90})
    assert rig.alarms() == {"map_low": "active"}
    rig.stream(70, {"art_mean": None, "nibp_mean": 91})
    assert rig.alarms() == {"map_low": "latched"}


async def test_news2_does_not_fall_because_a_bad_value_went_missing(rig):
    rig.stream(10, NORMAL | {"rr": 30, "spo2": 90, "hr": 100})
    rig.stream(600, NORMAL | {"rr": None, "spo2": 90, "hr": 100})
    assert rig.alarms()["news2_high"] == "active"
    assert rig.bed().news2.missing == ["rr", "on_oxygen", "alert"]
    rig.stream(500, NORMAL | {"rr": None})
    assert "news2_high" not in rig.alarms()


async def test_a_late_value_and_an_old_forecast_are_not_shown_as_current(rig):
    rig.send({"hr": 75}, sent=5000, measured=1000)
    assert (rig.bed().signals["hr"].value, rig.bed().signals["hr"].validity) == (None, "stale")
    rig.forecast(0.2)
    rig.wait(901)
    assert (rig.bed().risk.risks, rig.bed().risk.reason) == ({}, "the last forecast is out of date")


async def test_a_zero_is_a_value_and_alarms(rig):
    rig.stream(25, {"hr": 0})
    assert rig.alarms() == {"asystole": "active", "hr_low": "active"}
