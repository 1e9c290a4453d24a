import time

from appliance.api import messages as m
from appliance.api.frames import encode
from ops.bench.alarms import percentile
from ops.bench.watcher import Watcher
from tests.appliance.console.stand_in import StandIn, alarm, bed
from tests.end_to_end.site import lines, vigil


def test_every_reading_is_stored_and_alarms_are_timed_while_the_model_works(language_model, tmp_path):
    (result,) = lines(vigil("bench", "alarms", "--beds", 3, "--seconds", 4, "--state", tmp_path, "--json"))
    assert result["readings_sent"] == result["readings_stored"] == 3 * (2 + 4) * 30
    assert result["samples"] > 0
    assert result["samples"] + result["alarms_missed"] == 3 * 2
    assert {"p50_ms", "p99_ms", "max_ms", "core_rss_mb", "core_cpu_share"} <= set(result)
    assert result["language_model"] and result["language_busy_share"] > 0
    assert not any(tmp_path.iterdir())


def test_an_alarm_arrives_with_the_last_byte_of_the_first_frame_that_holds_it(tmp_path):
    change = m.Change(
        number=0, unit=StandIn(tmp_path).unit, beds=[bed(1, alarms=[alarm("low"), alarm("other")])]
    )
    frame, watcher = encode(1, "event", change), Watcher("low")
    for part in (frame[:2], frame[2:-1]):
        watcher.data_received(part)
        watcher.catch_up()
    before = time.monotonic()
    watcher.data_received(frame[-1:] + frame[:9])
    after = time.monotonic()
    watcher.data_received(frame[9:])
    watcher.catch_up()
    (arrived,) = watcher.arrivals["ICU-1"].values()
    assert before <= arrived <= after


def test_percentiles_are_by_nearest_rank():
    assert [percentile(list(range(1, 201)), percent) for percent in (50, 99, 100)] == [100, 198, 200]
    assert percentile([7], 50) == 7
