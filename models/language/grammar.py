"""Greedy choice of the next token within a GBNF grammar."""

from collections.abc import Iterator
from typing import Self

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from drivers.clinical.errors import Refused
from models.language import native
from models.language.weights import Weights

_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
_SHORTLIST = 256


class Grammar:
    """The state of one answer. Use it in a `with` block."""

    def __init__(self, weights: Weights, source: str) -> None:
        # llama.cpp reads an empty grammar as "anything", and stops reading at a NUL.
        if not source.strip() or "\0" in source:
            raise Refused("the grammar cannot be used: it is empty or holds a NUL")
        with native.complaints() as heard:
            text = source.encode(errors="replace")
            self._sampler = llama_cpp.llama_sampler_init_grammar(weights.vocabulary, text, b"root")
        if not self._sampler:
            raise Refused(f"the grammar cannot be used: {native.cause(heard)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        llama_cpp.llama_sampler_free(self._sampler)

    def choose(self, logits: NDArray[np.float32]) -> int:
        """The likeliest token that the grammar allows, which then counts as written."""
        for tokens in _widening(logits):
            allowed = self._masked(tokens, logits)
            best = allowed.argmax()
            if allowed[best] > -np.inf:
                token = int(tokens[best])
                llama_cpp.llama_sampler_accept(self._sampler, token)
                return token
        raise Refused("the grammar cannot be used: the model has no token that continues it")

    def _masked(self, tokens: NDArray[np.intp], logits: NDArray[np.float32]) -> NDArray[np.float32]:
        candidates = np.zeros(len(tokens), _CANDIDATE)
        candidates["id"] = tokens
        candidates["logit"] = logits[tokens]
        array = llama_cpp.llama_token_data_array(
            data=candidates.ctypes.data_as(llama_cpp.llama_token_data_p), size=len(tokens), selected=-1
        )
        llama_cpp.llama_sampler_apply(self._sampler, array)
        return candidates["logit"]


def _widening(logits: NDArray[np.float32]) -> Iterator[NDArray[np.intp]]:
    """The best token, the best few, then all: the answer is the same, and checking all is slow."""
    yield np.array([logits.argmax()])
    if len(logits) > _SHORTLIST:
        yield logits.argpartition(-_SHORTLIST)[-_SHORTLIST:]
    yield np.arange(len(logits))
