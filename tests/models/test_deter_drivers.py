import subprocess
import sys

import pytest

from models.features.tensors import stack
from models.features.window import STEPS, Window
from models.runtime.deter import MOST_DRIVERS, Deter
from models.runtime.findings import findings
from models.runtime.forecast import RISKS
from models.runtime.jump import unexplained_jump
from tests.models.patients import window


@pytest.fixture(scope="module")
def deter():
    return Deter()


def ending(**tails):
    """A steady patient whose signals end with these values."""
    steady = {"hr": 80.0, "map": 85.0, "spo2": 97.0}
    steps = {name: ([level] * STEPS + tails.get(name, []))[-STEPS:] for name, level in steady.items()}
    return Window(steps=steps)


def words(patient):
    vitals, slow = stack([patient])
    return [finding.if_raising for finding in findings(vitals[0], slow[0])]


@pytest.mark.parametrize(
    ("patient", "risk", "driver", "without"),
    [
        (window(drift=0.7), "hypotension_6h", "mean pressure falling for", window()),
        (window(lactate=7.1), "death_24h", "lactate 7.1 mmol/L", window(lactate=1)),
        (window(gcs=4), "death_24h", "Glasgow Coma Scale 4", window(gcs=15)),
    ],
)
def test_a_patient_without_the_named_driver_has_a_lower_risk(deter, patient, risk, driver, without):
    named, other = deter.predict([patient, without])
    assert any(each.startswith(driver) for each in named.drivers[risk])
    assert not any(each.startswith(driver) for each in other.drivers[risk])
    assert other.risks[risk] < 0.9 * named.risks[risk]


def test_every_risk_names_a_few_drivers_and_says_when_they_reassure(deter):
    sick, well = deter.predict(
        [window(drift=0.9, lactate=5, age=84, gcs=9, ventilated=1), ending(map=[104] * STEPS)]
    )
    assert all(0 < len(sick.drivers[name]) <= MOST_DRIVERS for name in RISKS)
    assert well.drivers["hypotension_6h"][0].endswith(" (lowers risk)")


def test_findings_are_worded_from_the_values():
    assert {"mean pressure falling for 40 min", "mean pressure 61 mmHg"} <= set(
        words(ending(map=list(range(82, 60, -3))))
    )
    assert "SpO2 down to 86% 3 h ago" in words(ending(spo2=[86] + [97] * 36))
    slow = words(window(ph=7.21, vasopressor=1, ventilated=0, sodium=140))
    assert [each for each in slow if "averaging" not in each] == ["on a vasopressor", "pH 7.21"]


def test_one_stray_value_is_no_trend():
    assert not any("for" in each.split() for each in words(ending(hr=[130, 80, 80])))


@pytest.mark.parametrize(
    ("before", "after", "patient", "flagged"),
    [
        (0.1, 0.3, ending(), True),
        (0.7, 0.2, ending(), True),
        (0.1, 0.5, ending(map=[None, None]), True),
        (0.1, 0.25, ending(), False),
        (0.1, 0.5, ending(map=[72]), False),
        (0.1, 0.5, ending(hr=[110, 112]), False),
        (0.1, 0.5, ending(spo2=[None] * 47 + [90]), False),
        (0.5, 0.8, ending(map=[60] * 12), False),
    ],
)
def test_a_jump_is_unexplained_only_while_vital_signs_stay_as_they_were(before, after, patient, flagged):
    assert unexplained_jump(before, after, patient) is flagged


def test_the_core_can_check_jumps_and_find_weights_without_numpy():
    code = "import sys, models.runtime.jump, models.runtime.locate; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
