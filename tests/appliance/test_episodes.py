"""The rules beyond Table 2, and one alarm for each episode."""

import pytest

from drivers.clinical.device_alarm import DeviceAlarm, Event, event_in
from drivers.clinical.phase import Setting
from tests.appliance.rig import FULL, NORMAL, rigged

FLAT = {"art_sys": 22, "art_dia": 20, "art_mean": 21, "pulse": None, "spo2": None, "etco2": 8}


@pytest.mark.parametrize("setting", [Setting.THEATRE, Setting.ICU, Setting.WARD])
@pytest.mark.parametrize(
    ("change", "rule", "delay"),
    [
        (FLAT | {"hr": 0}, "asystole", 0),
        ({"rhythm": "Asystole"}, "asystole", 0),
        ({"rhythm": "VF"}, "vf_vt", 0),
        ({"rhythm": "ventricular tachycardia"}, "vf_vt", 0),
        (FLAT, "pulse_lost", 0),
        ({"rr": 0, "etco2": 0}, "apnoea", 30),
        ({"rr": None, "etco2": 0}, "apnoea", 30),
        ({"art_sys": 200, "art_dia": 100, "art_mean": 135}, "systolic_high", 60),
        ({"art_sys": 160, "art_dia": 115, "art_mean": 130}, "map_high", 60),
        ({"potassium": 6.8}, "potassium_high", 0),
        ({"glucose": 2.1}, "glucose_low", 0),
        ({"haemoglobin": 61}, "haemoglobin_low", 0),
    ],
)
async def test_each_danger_alarms_on_time_in_every_setting(tmp_path, setting, change, rule, delay):
    async with rigged(tmp_path, setting=setting) as rig:
        rig.stream(100, FULL)
        assert rig.events == []
        rig.stream(delay + 1, FULL | change)
        assert rig.of(rule) == [(100 + delay, "raised")]
        assert rig.raised().count("systolic_high") + rig.raised().count("map_high") <= 1


@pytest.mark.parametrize(
    ("text", "event"),
    [
        ("***Asystole", Event.ASYSTOLE),
        ("MDC_EVT_ECG_ASYSTOLE", Event.ASYSTOLE),
        ("V-Fib/V-Tach", Event.VF_VT),
        ("Vent Fib/Tach", Event.VF_VT),
        ("MDC_EVT_LEAD_OFF", Event.LEADS_OFF),
        ("SpO2 Sensor Off", Event.PROBE_OFF),
        ("Apnea", Event.APNOEA),
        *(
            (text, None)
            for text in ("SVT", "Non-Sustain VT", "Sinus tachy", "AF", "Asystole alarm off", "VTe low")
        ),
    ],
)
def test_what_an_alarms_words_mean(text, event):
    assert event_in(text) is event


async def test_a_monitors_own_alarm_is_shown_in_silence_until_it_ends(rig):
    high = DeviceAlarm(key="1", text="HR 130 > 120", priority="medium")
    rig.send(NORMAL, alarms=(high,), all_alarms=True)
    assert [(a.kind, a.text, a.sounds) for a in rig.bed().alarms] == [("monitor", "HR 130 > 120", False)]
    rig.send(NORMAL)
    assert len(rig.bed().alarms) == 1
    rig.send({}, all_alarms=True)
    assert rig.bed().alarms == [] and rig.core.alarms_raised == 0


async def test_a_monitors_lethal_rhythm_raises_ours_at_once(rig):
    rig.send(NORMAL, alarms=(DeviceAlarm(key="1", text="VTach", priority="high", event=Event.VF_VT),))
    assert [(alarm.rule, alarm.sounds) for alarm in rig.bed().alarms] == [("vf_vt", True), ("monitor", False)]


async def test_pressure_that_hovers_is_one_alarm_and_clears_within_two_minutes_of_reaching_70(rig):
    for _ in range(5):
        rig.stream(60, {"art_mean": 62})
        rig.stream(60, {"art_mean": 67})
    rig.stream(2, {"art_mean": 70})
    rig.stream(200, {"art_mean": 68})
    assert rig.of("map_low") == [(30, "raised"), (710, "cleared")]


async def test_worsening_sounds_again_through_an_acknowledgement(rig):
    rig.stream(40, {"art_mean": 62})
    rig.acknowledge()
    rig.stream(60, {"art_mean": 55})
    assert rig.alarms() == {"map_low": "acknowledged"}
    rig.stream(60, {"art_mean": 45})
    assert rig.of("map_low")[-1] == (120, "raised") and rig.bed().alarms[0].sounds


async def test_an_acknowledged_high_alarm_sounds_again_every_five_minutes_but_a_medium_one_does_not(rig):
    rig.stream(41, {"art_mean": 60, "lactate": 6})
    for _ in range(2):
        rig.acknowledge()
        rig.stream(299, {"art_mean": 60})
        assert not any(alarm.sounds for alarm in rig.bed().alarms)
        rig.stream(1, {"art_mean": None})
        rig.send({"art_mean": None})
        assert [alarm.rule for alarm in rig.bed().alarms if alarm.sounds] == ["map_low"]
    assert [at for at, state in rig.of("map_low") if state == "reminded"] == [340, 641]


async def test_news2_uses_five_minute_medians(rig):
    rig.stream(300, NORMAL)
    rig.stream(100, NORMAL | {"rr": 30, "spo2": 90, "hr": 120})
    assert (rig.bed().news2.low, rig.events) == (0, [])
    rig.stream(60, NORMAL | {"rr": 30, "spo2": 90, "hr": 120})
    assert (rig.bed().news2.low, rig.raised()) == (8, ["news2_high"])


async def test_news2_is_shown_but_quiet_for_a_sedated_ventilated_patient(rig):
    ill = NORMAL | {"gcs": 3, "fio2": 50, "hr": 115}
    rig.stream(60, ill | {"sedated": 1, "ventilated": 1})
    assert (rig.bed().news2.low, rig.events) == (7, [])
    rig.send(ill | {"sedated": 0})
    assert rig.raised() == ["news2_high"]


@pytest.mark.parametrize(
    ("every", "millilitres", "alarms"),
    [(900, 70, True), (3600, 250, True), (3600, 150, False), (28_800, 600, False)],
)
async def test_drain_loss_is_a_rate(rig, every, millilitres, alarms):
    rig.stream(5 * every, {"drain_output": 0}, every=5 * every)
    rig.stream(6 * every, {"drain_output": millilitres}, every=every)
    assert rig.raised() == ["drain_loss"] * alarms


@pytest.mark.parametrize(
    ("weight", "millilitres", "alarms"), [(100, 40, True), (60, 40, False), (None, 20, True)]
)
async def test_oliguria_takes_six_hours_and_the_patients_weight(rig, weight, millilitres, alarms):
    rig.send({"weight": weight})
    rig.stream(5 * 3600, {"urine_output": millilitres}, every=3600)
    assert rig.events == []
    rig.stream(2 * 3600, {"urine_output": millilitres}, every=3600)
    assert rig.raised() == ["oliguria"] * alarms


async def test_a_resent_volume_is_counted_once(rig):
    for second in range(10):
        rig.stream(1, {"drain_output": 100}, sent=5000.0 + second, measured=5000.0)
    assert rig.events == []


async def test_a_feed_with_no_mean_pressure_alarms_on_an_estimate(rig):
    rig.stream(35, {"nibp_sys": 70, "nibp_dia": 40})
    assert rig.bed().alarms[0].text == "Mean pressure low: 50 mmHg (estimated)"
    assert "nibp_mean" not in rig.bed().signals


async def test_a_signal_that_only_ever_arrives_invalid_is_noticed(rig):
    rig.stream(35, {"hr": 70, "spo2": 0.8})
    assert [alarm.text for alarm in rig.bed().alarms] == ["No current value: SpO2"]


async def test_two_devices_on_one_feed_do_not_cancel_each_other(rig):
    for _ in range(25):
        rig.send({"hr": 30}, device="monitor")
        rig.stream(1, {"hr": 60}, device="defibrillator")
    assert rig.of("hr_low") == [(20, "raised")]


@pytest.mark.parametrize("signal", ["art_mean", "nibp_mean"])
async def test_an_older_measurement_never_displaces_a_newer_one(rig, signal):
    for second in range(35):
        rig.send({signal: 45}, sent=5000.0 + second, measured=5000.0 + second * (signal == "art_mean"))
        rig.stream(1, {signal: 90}, sent=5000.0 + second, measured=4900.0)
    assert rig.of("map_low") == [(30, "raised")]


async def test_a_silent_feed_is_given_up_on_acknowledgement_only_while_another_talks(rig):
    rig.stream(10, {"bis": 40}, source="removed")
    rig.wait(20)
    rig.acknowledge()
    assert rig.alarms() == {"feed_silent": "acknowledged"}
    rig.send(NORMAL)
    rig.acknowledge()
    assert rig.alarms() == {} and rig.bed().signals["bis"].value is None


async def test_pump_flow_has_no_baseline_from_before_a_long_gap(rig):
    rig.stream(60, {"cpb_flow": 5, "hr": 60})
    rig.stream(800, {"hr": 60})
    rig.stream(10, {"cpb_flow": 3, "hr": 60})
    assert rig.events == []


async def test_advice_follows_an_alarm_as_it_worsens(rig):
    await rig.hypotension()
    rig.stream(12, NORMAL | {"art_mean": 52})
    (proposal,) = await rig.proposals()
    assert "52 mmHg" in proposal.why


async def test_a_lethal_rhythm_lasts_until_the_monitor_ends_it(rig):
    alarm = DeviceAlarm(key="1", text="VTach", priority="high", event=Event.VF_VT)
    rig.send(NORMAL, alarms=(alarm,))
    rig.stream(600, NORMAL | {"hr": 150})
    rig.stream(30, NORMAL, all_alarms=True)
    assert rig.of("vf_vt") == [(0, "raised"), (620, "cleared")]


async def test_one_good_sample_and_then_nothing_is_not_recovery(rig):
    rig.stream(600, {"art_mean": 60}, every=60)
    rig.send({"art_mean": 72})
    rig.wait(600)
    assert rig.alarms()["map_low"] == "active"


async def test_lost_co2_alarms_through_a_set_rate_and_ends_once_breathing_is_proved(rig):
    rig.stream(60, FULL)
    rig.stream(700, FULL | {"etco2": 0})
    assert rig.of("apnoea") == [(90, "raised"), (675, "cleared")]


async def test_an_arrest_with_a_ripple_alarms_and_ends_on_the_oximeter_if_the_line_is_lost(rig):
    rig.stream(60, FULL)
    rig.stream(60, FULL | FLAT | {"art_sys": 26, "art_dia": 15, "art_mean": 19})
    rig.stream(60, FULL | dict.fromkeys(("art_sys", "art_dia", "art_mean")))
    assert rig.of("pulse_lost") == [(60, "raised"), (140, "cleared")]
