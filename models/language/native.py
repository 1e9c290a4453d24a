"""Starts llama.cpp and keeps it quiet, saving its complaints for our own one-line refusals."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import llama_cpp

_ERROR_LEVEL = 4  # GGML_LOG_LEVEL_ERROR in ggml.h; the binding's own table is out of date.
_STDERR = 2
_FUNCTION_NAMES = re.compile(r"^(\w+_\w+: |parse: )+")

_listeners: list[list[str]] = []


def _log(level: int, text: bytes, _: object) -> None:
    if level == _ERROR_LEVEL and _listeners:
        _listeners[-1].append(text.decode(errors="replace"))


_LOG_CALLBACK = llama_cpp.llama_log_callback(_log)


@cache
def start() -> None:
    llama_cpp.llama_log_set(_LOG_CALLBACK, None)
    llama_cpp.llama_backend_init()


def has_cuda() -> bool:
    """Whether llama.cpp was built for CUDA and finds a card."""
    start()
    return b"CUDA" in llama_cpp.llama_print_system_info() and llama_cpp.llama_supports_gpu_offload()


@contextmanager
def complaints() -> Iterator[list[str]]:
    """Collects llama.cpp's errors; read the list after the block.

    The grammar parser and the tensor check bypass the log and write to the process's standard error,
    so that is diverted too.
    """
    start()
    heard: list[str] = []
    with os.fdopen(os.memfd_create("llama"), "w+b") as diverted:
        original = os.dup(_STDERR)
        os.dup2(diverted.fileno(), _STDERR)
        _listeners.append(heard)
        try:
            yield heard
        finally:
            _listeners.pop()
            os.dup2(original, _STDERR)
            os.close(original)
            diverted.seek(0)
            heard.insert(0, diverted.readline().decode(errors="replace"))


def cause(heard: list[str]) -> str:
    """The first complaint, which is the most specific, as one short line."""
    lines = "\n".join(heard).strip().splitlines() or ["llama.cpp gave no reason"]
    return "".join(c for c in _FUNCTION_NAMES.sub("", lines[0]) if c.isprintable())[:200]
