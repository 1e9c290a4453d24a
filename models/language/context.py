"""llama.cpp's working memory: the tokens read so far, and the scores for the next one."""

import weakref
from collections.abc import Callable, Sequence

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from drivers.clinical.errors import Refused
from models.language import native
from models.language.weights import Weights

# The cache is allocated whole, and Mistral's full 32,768 tokens would take 4 GiB.
MAX_LENGTH = 8192

_BATCH = 256
_SEQUENCE = 0
_ABORTED = 2
_NO_CALLBACK = llama_cpp.ggml_abort_callback(0)


class Stopped(Exception):
    """The caller asked for the work to stop."""


class Context:
    def __init__(self, weights: Weights, *, threads: int, offload: bool) -> None:
        self.length = min(weights.trained_context, MAX_LENGTH)
        self.tokens: list[int] = []
        self._weights = weights
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx = self.length
        settings.n_batch = settings.n_ubatch = _BATCH
        settings.n_threads = settings.n_threads_batch = threads
        settings.offload_kqv = settings.op_offload = offload
        with native.complaints() as heard:
            context = llama_cpp.llama_init_from_model(weights.model, settings)
        memory = llama_cpp.llama_get_memory(context) if context else None
        if not context or not memory:
            raise Refused(f"llama.cpp cannot run it ({native.cause(heard)})")
        self._context, self._memory = context, memory
        weakref.finalize(self, _free, context, weights).atexit = False

    def keep(self, count: int) -> None:
        """Drops all but the first `count` tokens, or all of them if the model cannot rewind."""
        if llama_cpp.llama_memory_seq_rm(self._memory, _SEQUENCE, count, -1):
            del self.tokens[count:]
        else:
            self.wipe()

    def wipe(self) -> None:
        """Drops every token and overwrites the cache."""
        llama_cpp.llama_memory_clear(self._memory, True)
        self.tokens.clear()

    def read(self, tokens: Sequence[int], should_stop: Callable[[], bool]) -> None:
        for start in range(0, len(tokens), _BATCH):
            if should_stop():
                raise Stopped
            batch = tokens[start : start + _BATCH]
            status = self._evaluate(batch, should_stop)
            if status != 0:
                self.keep(len(self.tokens))
                raise Stopped if status == _ABORTED else Refused(f"llama.cpp failed with status {status}")
            self.tokens.extend(batch)

    def logits(self) -> NDArray[np.float32]:
        """A score for each token that could come next, valid until the next `read`."""
        pointer = llama_cpp.llama_get_logits_ith(self._context, -1)
        logits: NDArray[np.float32] = np.ctypeslib.as_array(pointer, (self._weights.vocabulary_size,))
        if np.isnan(logits).any():
            raise Refused("the model's scores are not numbers, so its file is damaged")
        return logits

    def _evaluate(self, tokens: Sequence[int], should_stop: Callable[[], bool]) -> int:
        # On a CPU a batch can take many seconds, so llama.cpp asks after each operation whether to go on.
        # One token is quick, and is spared those hundreds of calls into Python.
        callback = llama_cpp.ggml_abort_callback(lambda _: should_stop()) if len(tokens) > 1 else _NO_CALLBACK
        array = (llama_cpp.llama_token * len(tokens))(*tokens)
        llama_cpp.llama_set_abort_callback(self._context, callback, None)
        try:
            return int(
                llama_cpp.llama_decode(self._context, llama_cpp.llama_batch_get_one(array, len(array)))
            )
        finally:
            llama_cpp.llama_set_abort_callback(self._context, _NO_CALLBACK, None)


def _free(context: llama_cpp.llama_context_p, _weights: Weights) -> None:
    """Takes the weights only so that they outlive the context."""
    llama_cpp.llama_free(context)
