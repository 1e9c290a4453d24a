"""Runs DETER's shipped weights, and declines to when a window cannot support a forecast."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads; its API switch comes too late.

import numpy as np
import onnxruntime

from drivers.clinical.errors import Refused
from models.features.tensors import Floats, Stack, encode, stack
from models.features.window import STEP_S, Window
from models.runtime.forecast import RISKS, Forecast
from models.runtime.locate import SHIPPED

ADULT_YEARS = 18
HEART_RATE_STEPS = 30 * 60 // STEP_S
PRESSURE_STEPS = 2 * 3600 // STEP_S
_BATCH = 64


def reason_to_abstain(window: Window) -> str | None:
    age = window.latest.get("age")
    if age is not None and age.value < ADULT_YEARS:
        return "a child: trained on adults only"
    heart_rate = window.steps.get("hr", [])
    if not _count(heart_rate[-HEART_RATE_STEPS:]):
        return "no heart rate in 30 minutes"
    if _count(heart_rate) < HEART_RATE_STEPS:
        return "too little data: under 30 minutes"
    if not _count(window.steps.get("map", [])[-PRESSURE_STEPS:]):
        return "too little data: no mean pressure in 2 hours"
    return None


def _count(steps: list[float | None]) -> int:
    return len(steps) - steps.count(None)


class Deter:
    """`weights` is a folder with the ONNX file and `deter.json`, which holds its SHA-256."""

    def __init__(self, weights: Path = SHIPPED) -> None:
        weights = weights / "deter.onnx"
        model, digest = _read_checked(weights)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(
                model, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
            self.score(stack([Window(steps={})]))
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            cause = " ".join(str(error).split())[:160]
            raise Refused(f"{weights}: these are not DETER weights for this version: {cause}") from error
        self.version: str = f"deter-{digest[:8]}"
        self.provider: str = self._session.get_providers()[0]

    def predict_held_out(self, windows: Sequence[Window], person: str) -> list[Forecast]:
        """Risks for an eICU `uniquepid`. Out of fold only once the weights are an ensemble."""
        return self.predict(windows, explain=False)

    def predict(self, windows: Sequence[Window], explain: bool = True) -> list[Forecast]:
        """One forecast for each window, in order."""
        reasons = [reason_to_abstain(window) for window in windows]
        usable = [window for window, reason in zip(windows, reasons, strict=True) if reason is None]
        rows = iter(self.score(stack(usable)))
        return [_forecast(next(rows)) if reason is None else Forecast(abstained=reason) for reason in reasons]

    def score(self, stacked: Stack) -> Floats:
        """The network's output as [window, risk], unchecked and with no abstention. For evaluation."""
        risks = np.empty((len(stacked.vitals), len(RISKS)), np.float32)
        for start in range(0, len(risks), _BATCH):
            rows = slice(start, start + _BATCH)
            inputs = encode(Stack(stacked.vitals[rows], stacked.slow[rows]))
            risks[rows] = self._session.run(None, inputs._asdict())[0]
        return risks


def _read_checked(weights: Path) -> tuple[bytes, str]:
    record = weights.with_suffix(".json")
    try:
        model = weights.read_bytes()
        expected = json.loads(record.read_bytes())["sha256"]
    except OSError as error:
        raise Refused(f"{error.filename}: cannot read DETER's weights: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{record}: damaged: it gives no sha256 for DETER's weights") from error
    digest = hashlib.sha256(model).hexdigest()
    if digest != expected:
        raise Refused(f"{weights}: damaged: its SHA-256 is not the one in {record.name}")
    return model, digest


def _forecast(risks: Floats) -> Forecast:
    if not np.isfinite(risks).all():
        return Forecast(abstained="the model's output was not finite")
    return Forecast(risks={name: round(float(risk), 4) for name, risk in zip(RISKS, risks, strict=True)})
