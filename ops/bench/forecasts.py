"""How long DETER takes for a unit's beds, and `vigil predict` for a large file, on invented patients."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from appliance.config.load import build_config
from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from drivers.recordings.open import open_recording
from models.features.window import STEP_S, Window
from models.runtime.deter import Deter
from models.runtime.locate import weights_for
from ops.bench.processes import peak_memory_mb
from ops.predict import DETER, questions
from ops.predict_playback import Playback

BEDS = 10
REPEATS = 20
HOURS_A_CASE = 100
_HOUR_S = 3600
_BEDS_AT_HOUR = 24

# Each signal's usual value, how far it wanders, and the seconds between its readings.
_SIGNALS = {
    "hr": (88, 14, STEP_S),
    "spo2": (95, 1.5, STEP_S),
    "rr": (19, 4, STEP_S),
    "art_mean": (76, 8, STEP_S),
    "art_sys": (118, 12, STEP_S),
    "art_dia": (56, 6, STEP_S),
    "temp": (37, 0.5, _HOUR_S),
    "lactate": (2.2, 0.6, 6 * _HOUR_S),
    "creatinine": (110, 25, 24 * _HOUR_S),
    "age": (66, 10, HOURS_A_CASE * _HOUR_S),
}


@dataclass(frozen=True)
class ForecastTimes:
    model: str
    provider: str
    beds: int
    beds_p50_ms: float
    beds_max_ms: float
    drivers: int
    windows: int
    windows_scored: int
    predict_s: float
    predict_rss_mb: int


def bench_forecasts(windows: int, state: StateDir, progress: Callable[[str], None]) -> ForecastTimes:
    model = Deter(weights_for("deter", state.models))
    with tempfile.TemporaryDirectory(prefix="vigil-bench-") as folder:
        recording = Path(folder) / "patients.parquet"
        _invent(recording, BEDS * HOURS_A_CASE)
        beds, times = _bed_windows(recording), []
        forecasts = model.predict(beds, explain=True)
        for _ in range(REPEATS):
            began = time.perf_counter()
            model.predict(beds, explain=True)
            times.append(1000 * (time.perf_counter() - began))
        progress(f"Running vigil predict on {windows:,} hourly windows")
        _invent(recording, windows)
        counts, seconds, peak_mb = _run_predict(recording, state)
    return ForecastTimes(
        model=model.version,
        provider=model.provider,
        beds=sum(bool(forecast.risks) for forecast in forecasts),
        beds_p50_ms=round(median(times), 1),
        beds_max_ms=round(max(times), 1),
        drivers=sum(len(named) for forecast in forecasts for named in forecast.drivers.values()),
        windows=counts["rows"],
        windows_scored=counts["scored"],
        predict_s=round(seconds, 1),
        predict_rss_mb=round(peak_mb),
    )


def _invent(path: Path, hours: int) -> None:
    """Five-minute readings that drift over hours, with some noise."""
    random = np.random.default_rng(0)
    case, t_s = np.divmod(np.arange(0, hours * _HOUR_S, STEP_S), HOURS_A_CASE * _HOUR_S)
    columns = {"case": case, "t_s": t_s}
    for signal, (usual, spread, every_s) in _SIGNALS.items():
        period_s, phase = random.uniform((8 * _HOUR_S, 0), (30 * _HOUR_S, 1), (case[-1] + 1, 2))[case].T
        drift = np.sin(2 * np.pi * (t_s / period_s + phase)) + random.normal(0, 0.2, len(t_s))
        columns[signal] = np.where(t_s % every_s == 0, (usual + spread * drift).round(1), np.nan)
    pq.write_table(pa.table(columns), path)


def _bed_windows(recording: Path) -> list[Window]:
    policy = build_config({})
    playbacks = (
        Playback(case, DETER.setting, policy) for case in islice(open_recording(recording).cases, BEDS)
    )
    asked = (next(questions(playback, DETER, _BEDS_AT_HOUR * _HOUR_S, _HOUR_S)) for playback in playbacks)
    return [window for _, window in asked if isinstance(window, Window)]


def _run_predict(recording: Path, state: StateDir) -> tuple[dict[str, int], float, float]:
    """What it printed, its seconds from start to exit, and its peak memory."""
    command = [sys.executable, "-P", "-m", "ops", "predict", "deter", str(recording), "--every", str(_HOUR_S)]
    command += ["--out", str(recording.with_suffix(".csv")), "--state", str(state.root), "--json"]
    began, peak_mb = time.perf_counter(), 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            peak_mb = max(peak_mb, peak_memory_mb(process.pid))
            time.sleep(0.05)
        seconds, (printed, _) = time.perf_counter() - began, process.communicate()
    if process.returncode != 0:
        raise Refused(f"vigil predict ended with status {process.returncode}")
    return json.loads(printed), seconds, peak_mb
