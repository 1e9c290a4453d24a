"""A GGUF file loaded by llama.cpp: its weights, vocabulary and chat template."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import llama_cpp

from drivers.clinical.errors import Refused
from models.language import native
from models.language.chat import ChatTemplate
from models.language.messages import Turn

_MAGIC = b"GGUF"
_ALL_LAYERS = -1
_SPECIAL = (
    llama_cpp.LLAMA_TOKEN_ATTR_CONTROL
    | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
    | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
)


@dataclass(frozen=True)
class Encoded:
    tokens: list[int]
    shared: int
    """How many of the first tokens hold nothing but the system turn."""


class Weights:
    """Loading is also the check that a file is whole: if not, `Refused` gives the cause without the path."""

    def __init__(self, path: Path, *, offload: bool = False) -> None:
        self.model = _load(path, offload)
        weakref.finalize(self, llama_cpp.llama_model_free, self.model).atexit = False
        vocabulary = llama_cpp.llama_model_get_vocab(self.model)
        source = llama_cpp.llama_model_chat_template(self.model, None)
        if not vocabulary or not source:
            raise Refused("it has no chat template, so it is not an instruction-tuned language model")
        self.vocabulary = vocabulary
        self.vocabulary_size = llama_cpp.llama_vocab_n_tokens(vocabulary)
        self.trained_context = llama_cpp.llama_model_n_ctx_train(self.model)
        self._bos = llama_cpp.llama_vocab_bos(vocabulary)
        self._template = ChatTemplate(
            source.decode(errors="replace"),
            bos=self._spelling(self._bos),
            eos=self._spelling(llama_cpp.llama_vocab_eos(vocabulary)),
            special=(
                self._spelling(token)
                for token in range(self.vocabulary_size)
                if llama_cpp.llama_vocab_get_attr(vocabulary, token) & _SPECIAL
            ),
        )
        self._template.lay_out([Turn(role="system", content=""), Turn(role="user", content="")])

    def encode(self, turns: Sequence[Turn]) -> Encoded:
        layout = self._template.lay_out(turns)
        tokens = self._tokenise(layout.text)
        return Encoded(tokens, common_length(tokens, self._tokenise(layout.shared)) if layout.shared else 0)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of generated tokens. A character cut in half at the end is left out."""
        return b"".join(map(self._piece, tokens)).decode(errors="ignore")

    def is_end(self, token: int) -> bool:
        return bool(llama_cpp.llama_vocab_is_eog(self.vocabulary, token))

    def _tokenise(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        # A token holds at least a byte, but SentencePiece adds a space after each marker.
        room = (llama_cpp.llama_token * (2 * len(data) + 1))()
        count = llama_cpp.llama_tokenize(self.vocabulary, data, len(data), room, len(room), False, True)
        tokens: list[int] = room[:count]
        if llama_cpp.llama_vocab_get_add_bos(self.vocabulary) and tokens[:1] != [self._bos]:
            tokens.insert(0, self._bos)
        return tokens

    def _piece(self, token: int) -> bytes:
        room = ctypes.create_string_buffer(len(llama_cpp.llama_vocab_get_text(self.vocabulary, token)) + 1)
        length = llama_cpp.llama_token_to_piece(self.vocabulary, token, room, len(room), 0, False)
        return room.raw[:length]

    def _spelling(self, token: int) -> str:
        if token == llama_cpp.LLAMA_TOKEN_NULL:
            return ""
        return str(llama_cpp.llama_vocab_get_text(self.vocabulary, token), errors="replace")


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _load(path: Path, offload: bool) -> llama_cpp.llama_model_p:
    try:
        with path.open("rb") as file:
            magic = file.read(len(_MAGIC))
    except OSError as error:
        raise Refused(str(error.strerror).lower()) from error
    if magic != _MAGIC:
        raise Refused("it is not a GGUF file")

    with native.complaints() as heard:
        settings = llama_cpp.llama_model_default_params()
        settings.n_gpu_layers = _ALL_LAYERS if offload else 0
        settings.check_tensors = True
        model = llama_cpp.llama_model_load_from_file(os.fsencode(path), settings)
    if not model:
        raise Refused(f"llama.cpp cannot load it ({native.cause(heard)})")
    return llama_cpp.llama_model_p(model)
