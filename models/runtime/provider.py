"""Moves a model to the GPU, but only where that is seen to work."""

import ctypes
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from models.features.tensors import Floats
from models.runtime.session import open_session

CUDA = "CUDAExecutionProvider"

_log = logging.getLogger(__name__)


def open_fastest(models: Sequence[bytes], inputs: Mapping[str, Floats]) -> list[Any]:
    """Sessions that all use CUDA, if there is a GPU and each gives the CPU's answer to `inputs` there.

    Otherwise they all use the CPU, and a GPU that failed is logged with the cause.
    """
    on_cpu = [open_session(model) for model in models]
    if not _has_gpu():
        return on_cpu
    try:
        return [
            _on_gpu(model, inputs, cpu.run(None, inputs)[0])
            for model, cpu in zip(models, on_cpu, strict=True)
        ]
    except Exception as error:  # noqa: BLE001 (onnxruntime's errors share no narrower base class)
        _log.warning("DETER runs on the CPU, as CUDA does not work: %s", " ".join(str(error).split())[:160])
        return on_cpu


def _on_gpu(model: bytes, inputs: Mapping[str, Floats], expected: Floats) -> Any:
    session = open_session(model)
    session.set_providers([(CUDA, {"use_tf32": "0"})])
    if session.get_providers()[0] != CUDA:
        raise RuntimeError("ONNX Runtime could not load it")
    if not np.allclose(session.run(None, inputs)[0], expected, atol=1e-3):
        raise RuntimeError("its answer differs from the CPU's")
    return session


def _has_gpu() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1").cuInit(0) == 0)
    except OSError:
        return False
