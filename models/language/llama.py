"""A local language model that continues conversations within a grammar."""

import hashlib
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from drivers.clinical.errors import Refused
from models.language import native
from models.language.context import Context, Stopped
from models.language.grammar import Grammar
from models.language.messages import Completion, Prompt
from models.language.weights import Encoded, Weights, common_length

__all__ = ["LanguageModel", "Stopped"]


class LanguageModel:
    """Remembers the latest conversation, so a prompt that extends it costs only its new tokens.

    Any thread may call it; calls wait for each other. By default it computes on half of the CPUs,
    which leaves the rest to the alarms.
    """

    def __init__(self, path: Path, threads: int | None = None) -> None:
        offload = native.has_cuda()
        threads = threads or max(1, len(os.sched_getaffinity(0)) // 2)
        try:
            self._weights = Weights(path, offload=offload)
            self._context = Context(self._weights, threads=threads, offload=offload)
        except Refused as error:
            remedy = "replace it with `vigil model import`, or delete it and run `vigil model fetch`"
            raise Refused(f"{path}: {error}; {remedy}") from error
        self.name = path.stem
        self.device: Literal["cpu", "cuda"] = "cuda" if offload else "cpu"
        with path.open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        self._lock = threading.Lock()
        self._stay: str | None = None
        self._shared = 0

    def complete(self, prompt: Prompt, should_stop: Callable[[], bool]) -> Completion:
        """The greedy answer. `should_stop` is asked very often: it must be quick and must not raise."""
        with self._lock, Grammar(self._weights, prompt.grammar) as grammar:
            encoded = self._weights.encode(prompt.turns)
            if len(encoded.tokens) + prompt.max_tokens > self._context.length:
                raise Refused(
                    f"a prompt of {len(encoded.tokens)} tokens and an answer of {prompt.max_tokens} "
                    f"do not fit {self.name}'s context of {self._context.length}"
                )
            cached = self._reuse(encoded, prompt.stay)
            self._context.read(encoded.tokens[cached:], should_stop)

            answer: list[int] = []
            while True:
                token = grammar.choose(self._context.logits())
                finished = self._weights.is_end(token)
                if finished or len(answer) == prompt.max_tokens:
                    break
                answer.append(token)
                self._context.read([token], should_stop)
            return Completion(
                text=self._weights.decode(answer),
                finished=finished,
                prompt_tokens=len(encoded.tokens),
                cached_tokens=cached,
                generated_tokens=len(answer),
            )

    def forget(self, stay: str) -> None:
        """Wipes the cache if it holds this stay's conversation."""
        with self._lock:
            if stay == self._stay:
                self._context.wipe()
                self._stay, self._shared = None, 0

    def _reuse(self, encoded: Encoded, stay: str) -> int:
        """Hands the cache to this stay, and says how many of the prompt's tokens it still holds."""
        # The last token is always read again, since that is what scores the first token of the answer.
        reusable = common_length(self._context.tokens, encoded.tokens[:-1])
        if stay != self._stay:
            reusable = min(reusable, self._shared, encoded.shared)  # Safety rule 6: the right patient.
        self._context.keep(reusable)
        self._stay, self._shared = stay, encoded.shared
        return len(self._context.tokens)
