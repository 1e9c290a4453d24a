"""Simulated patients: a course, and the reports that a monitor would make of it."""

import random
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from itertools import pairwise

from drivers.clinical.reading import Report, make_reading
from drivers.clinical.signals import SIGNALS, Kind

# The course of the first bed in each of the paper's five scenarios.
SCENARIOS = {1: "routine", 2: "bleeding", 3: "collapse_in_theatre", 4: "low_output", 5: "atrial_fibrillation"}
CHART_EVERY_S = 3600

_NOISE = {"hr": 1.2, "art_mean": 0.7, "spo2": 0.4, "rr": 0.7, "cvp": 0.3}
_BETWEEN_PATIENTS = {"hr": 8, "art_mean": 5, "rr": 2, "age": 10, "temp": 0.3}

Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Patient:
    bed: str
    setting: str
    id: str
    course: dict[str, Points]
    chance: random.Random

    def report(self, t_s: int, start: int) -> Report:
        """At `t_s` seconds into the demo, which began at `start` on the monitor's clock."""
        values = {
            name: _at(points, t_s / 60) + self.chance.gauss(0, _NOISE.get(name, 0))
            for name, points in self.course.items()
            if t_s % CHART_EVERY_S == 0 or SIGNALS[name].kind in (Kind.CONTINUOUS, Kind.SPOT)
        }
        mean = values["art_mean"]
        values |= {"art_sys": mean * 1.44, "art_dia": mean * 0.78, "pulse": values["hr"]}
        when = float(start + t_s)
        readings = tuple(
            make_reading(
                name, round(value, _decimals(name)), source="demo", device_time=when, arrival_time=when
            )
            for name, value in values.items()
        )
        return Report(
            source="demo", readings=readings, device_time=when, bed=self.bed, patient=self.id, simulated=True
        )


def make_patients(beds: int, scenario: int) -> list[Patient]:
    """The scenario's patient first. The rest do well, and the last of three or more is in theatre."""
    table = tomllib.loads(files("ops.demo").joinpath("courses.toml").read_text(encoding="utf-8"))
    patients = []
    for number in range(1, beds + 1):
        chance = random.Random(number)
        course = table["usual"] | table["courses"][SCENARIOS[scenario] if number == 1 else "routine"]
        setting = course.pop("setting")
        if number > 1:
            course |= {name: course[name] + chance.uniform(-by, by) for name, by in _BETWEEN_PATIENTS.items()}
        if number == beds >= 3:
            setting = "theatre"
        points: dict[str, Points] = {
            name: value if isinstance(value, list) else [(0, value)] for name, value in course.items()
        }
        bed = f"{'OR' if setting == 'theatre' else 'ICU'}-{number}"
        patients.append(Patient(bed, setting, f"SIM-{number:03}", points, chance))
    return patients


def _decimals(name: str) -> int:
    return 0 if SIGNALS[name].high > 50 else 1


def _at(points: Points, minute: float) -> float:
    for (t0, v0), (t1, v1) in pairwise(points):
        if minute < t1:
            return v0 + (v1 - v0) * max(0.0, minute - t0) / (t1 - t0)
    return points[-1][1]
