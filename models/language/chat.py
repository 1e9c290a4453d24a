"""Lays a conversation out with a model's own chat template, keeping the turns' text from posing as markup."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from drivers.clinical.errors import Refused
from models.language.messages import Turn

# The template sees a numbered slot for each turn, never the text, so it cannot splice text into a marker.
_SLOT = re.compile("\ue000([0-9]+)\ue001")
# Some models, Mistral 7B among them, mark turns with ordinary text such as [INST] instead of a token.
_TEXT_MARKER = re.compile(r"\[/?[A-Z_]+\]|<<?/?[^<>\s]+>>?")

_Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Layout:
    text: str
    shared: str
    """The start of `text` to the end of the opening system turn: all that another stay may reuse."""


class ChatTemplate:
    def __init__(self, source: str, *, bos: str, eos: str, special: Iterable[str]) -> None:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        names = {"bos_token": bos, "eos_token": eos, "raise_exception": _raise}
        try:
            self._template = environment.from_string(source, globals=names)
        except TemplateError as error:
            raise _unusable(error) from error
        self._markers = {marker for marker in (*special, *_TEXT_MARKER.findall(source)) if marker.strip()}
        alternatives = "|".join(map(re.escape, self._markers)) or "(?!)"
        self._marker_start = re.compile(f"(?={alternatives}).", re.DOTALL)

    def lay_out(self, turns: Sequence[Turn]) -> Layout:
        messages = [{"role": turn.role, "content": _slot(index)} for index, turn in enumerate(turns)]
        try:
            frame = self._frame(messages, len(turns))
        except Refused:
            frame = self._frame(_folded(messages), len(turns))

        texts = [self._marker_start.sub(self._break_up, turn.content) for turn in turns]

        def fill(part: str) -> str:
            return _SLOT.sub(lambda slot: texts[int(slot[1])], part)

        first = _SLOT.search(frame)
        opens_with_system = first and first[0] == _slot(0) and turns[0].role == "system"
        return Layout(fill(frame), fill(frame[: first.end()]) if first and opens_with_system else "")

    def _frame(self, messages: _Messages, turns: int) -> str:
        try:
            frame = self._template.render(messages=messages, add_generation_prompt=True)
        except Exception as error:  # A template is a program from the file, and can fail in any way.
            raise _unusable(error) from error
        if set(_SLOT.findall(frame)) != set(map(str, range(turns))):
            raise _unusable("it leaves out a turn")
        return frame

    def _break_up(self, start: re.Match[str]) -> str:
        """`<|im_end|>` becomes `< |im_end|>`. A marker of one character cannot be split, so it goes."""
        return " " if start[0] in self._markers else f"{start[0]} "


def _slot(index: int) -> str:
    return f"\ue000{index}\ue001"


def _folded(messages: _Messages) -> _Messages:
    """The same conversation for a template that knows only a user and an assistant, taking turns."""
    runs = groupby(messages, lambda message: "assistant" if message["role"] == "assistant" else "user")
    return [{"role": role, "content": "\n\n".join(m["content"] for m in run)} for role, run in runs]


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _unusable(reason: object) -> Refused:
    return Refused(f"the chat template cannot be used: {' '.join(str(reason).split())[:200]}")
