"""Opens an ONNX file that matches its record, with telemetry off. Every forecasting model loads this way."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library loads; its API switch comes too late.

import onnxruntime

from drivers.clinical.errors import Refused

NOT_FINITE = "the model's output was not finite"


def read_checked(weights: Path, title: str) -> tuple[bytes, dict[str, Any]]:
    """An ONNX file, and the JSON record of the same name beside it, which holds its `sha256`."""
    path = weights.with_suffix(".json")
    try:
        model = weights.read_bytes()
        record = json.loads(path.read_bytes())
        expected = record["sha256"]
    except OSError as error:
        raise Refused(f"{error.filename}: cannot read {title}'s weights: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise Refused(f"{path}: damaged: it gives no sha256 for {title}'s weights") from error
    if hashlib.sha256(model).hexdigest() != expected:
        raise Refused(f"{weights}: damaged: its SHA-256 is not the one in {path.name}")
    return model, record


def open_session(model: bytes) -> onnxruntime.InferenceSession:
    """On one thread, and never on another provider than the one that it reports."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


@contextmanager
def refusing_misfits(weights: Path, title: str) -> Iterator[None]:
    """Around a model's loading and first run."""
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower base class.
        cause = " ".join(str(error).split())[:160]
        raise Refused(f"{weights}: these are not {title} weights for this version: {cause}") from error
