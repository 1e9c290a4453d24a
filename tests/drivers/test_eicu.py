import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from drivers.clinical.errors import InputError
from drivers.clinical.signals import SIGNALS
from drivers.recordings.eicu import read_people, read_stay, read_stays

STAY = 143870  # Aged 76, and left the unit alive after 793 minutes.


@pytest.fixture
def folder(data):
    return data / "icu" / "eicu_demo"


@pytest.fixture
def stay_with(folder, tmp_path):
    """Read a stay that has nothing but the given rows, as {signal: [(minute, value)]}."""

    def read(**tables):
        shutil.copy(folder / "patient.parquet", tmp_path)
        for path in set(folder.glob("*.parquet")) - {folder / "patient.parquet"}:
            schema = pq.read_schema(path)
            rows = [dict(zip(schema.names, (STAY, *row), strict=False)) for row in tables.get(path.stem, [])]
            pq.write_table(pa.Table.from_pylist(rows, schema), tmp_path / path.name)
        found = {}
        for t_s, readings in read_stay(tmp_path, STAY).moments:
            for reading in readings:
                found.setdefault(reading.signal, []).append((t_s / 60, reading.value))
        return found

    return read


def test_a_result_appears_when_charted_in_our_units_and_never_after_discharge(stay_with):
    labs = [(60, 95, "creatinine", 2.0), (100, 40, "Hgb", 9.5), (780, 800, "lactate", 3.0)]
    nursing = [(10, 45, "Glasgow coma score", "GCS Total", "13"), (10, 45, "Glasgow coma score", "Eyes", "4")]
    assert stay_with(lab=labs, nursecharting=nursing) == {
        "age": [(0, 76)],
        "gcs": [(45, 13)],
        "creatinine": [(95, 176.8)],
        "haemoglobin": [(100, 95)],
    }


def test_the_latest_recent_value_from_before_admission_is_placed_at_zero(stay_with):
    labs = [(-600, -590, "sodium", 130), (-90, -60, "sodium", 135), (-9000, -8990, "lactate", 9)]
    found = stay_with(lab=labs)
    assert found["sodium"] == [(0, 135)]
    assert "lactate" not in found


def test_an_old_value_charted_late_does_not_replace_a_newer_one(stay_with):
    assert stay_with(lab=[(10, 300, "lactate", 6), (100, 110, "lactate", 2)])["lactate"] == [(110, 2)]


def test_fahrenheit_and_fractions_are_converted_and_nonsense_is_invalid(stay_with):
    found = stay_with(vitalperiodic=[(5, 98.6, 0)], respiratorycharting=[(7, "FiO2", "0.4")])
    assert found["temp"] == [(5, 37)]
    assert found["spo2"] == [(5, None)]
    assert (found["fio2"], found["on_oxygen"]) == ([(7, 40)], [(7, 1)])


def test_the_vasopressor_flag_clears_only_when_every_one_has_stopped(stay_with):
    rows = [
        (5, "Propofol (ml/hr)", "20"),
        (10, "Norepinephrine (mcg/min)", "4"),
        (20, "Vasopressin (units/min)", "0.04"),
        (30, "Norepinephrine (mcg/min)", "0"),
        (35, "Vasopressin (units/min)", "ERROR"),
        (40, "Vasopressin (units/min)", "0"),
    ]
    assert stay_with(infusiondrug=rows)["vasopressor"] == [(10, 1), (20, 1), (30, 1), (40, 0)]


def test_only_invasive_ventilation_counts(stay_with):
    path = "pulmonary|ventilation and oxygenation|mechanical ventilation"
    treatments = [(10, f"{path}|non-invasive ventilation"), (20, path)]
    plans = [(30, "Ventilation", "Non-invasive ventilation"), (40, "Airway", "Intubated/oral ETT")]
    assert stay_with(treatment=treatments, careplangeneral=plans)["ventilated"] == [(20, 1), (30, 0), (40, 1)]


def test_real_stays_are_ordered_bounded_and_the_same_alone_or_together(folder):
    stays = list(read_stays(folder, list(read_people(folder))[::50]))
    for stay in stays:
        times = [moment.t_s for moment in stay.case.moments]
        assert times == sorted(set(times))
        assert all(0 <= t_s <= stay.discharge_s for t_s in times)
        assert stay.death_s is None or stay.death_s >= stay.discharge_s
        for t_s, readings in stay.case.moments:
            assert 0 < len(readings) == len({reading.signal for reading in readings})
            assert all(r.unit == SIGNALS[r.signal].unit and r.arrival_time == t_s for r in readings)
    assert read_stay(folder, stays[3].stay_id) == stays[3].case


@pytest.mark.parametrize("stay_id", [1, -5, 10**30])
def test_an_unknown_id_is_an_input_error(folder, stay_id):
    with pytest.raises(InputError, match=f"no eICU stay has the id {stay_id}"):
        read_stay(folder, stay_id)


def test_a_wrong_or_damaged_folder_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="not an eICU folder"):
        read_stay(tmp_path, STAY)
    (tmp_path / "patient.parquet").write_text("not a table")
    with pytest.raises(InputError, match="not a readable eICU table"):
        read_stay(tmp_path, STAY)
