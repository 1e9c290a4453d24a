"""A few lines of text to type."""

from dataclasses import dataclass
from functools import partial

from rich.cells import cell_len

from appliance.console.pages.base import Key
from appliance.console.text import Line, Span, clean, fit

EDITING_KEYS = ("left", "right", "home", "end", "backspace", "delete", "ctrl+u")


@dataclass(eq=False, repr=False)
class Field:
    label: str
    longest: int
    text: str = ""
    secret: bool = False
    required: bool = True

    def __post_init__(self) -> None:
        self._cursor = len(self.text)

    def clear(self) -> None:
        self.text, self._cursor = "", 0

    def insert(self, typed: str) -> None:
        typed = clean(typed)[: max(self.longest - len(self.text), 0)]
        self.text = self.text[: self._cursor] + typed + self.text[self._cursor :]
        self._cursor += len(typed)

    def keys(self) -> list[Key]:
        return [
            Key(name, partial(self._edit, name), "Clear" if name == "ctrl+u" else "", "Ctrl+U")
            for name in EDITING_KEYS
        ]

    def _edit(self, key: str) -> None:
        at, end = self._cursor, len(self.text)
        before = max(at - 1, 0)
        if key == "ctrl+u":
            self.clear()
        elif key == "backspace":
            self.text, self._cursor = self.text[:before] + self.text[at:], before
        elif key == "delete":
            self.text = self.text[:at] + self.text[at + 1 :]
        else:
            self._cursor = {"left": before, "right": min(at + 1, end), "home": 0, "end": end}[key]

    def draw(self, label_width: int, width: int, active: bool, most_rows: int) -> list[Line]:
        """The text over as many rows as it needs or, if it needs too many, the rows around the cursor."""
        shown = ("•" * len(self.text) if self.secret else clean(self.text)) + " "
        room = max(width - label_width - 4, 2)
        rows: list[Line] = [[]]
        used = cursor_row = 0
        for i, character in enumerate(shown):
            if used + cell_len(character) > room:
                rows.append([])
                used = 0
            used += cell_len(character)
            cursor_row = len(rows) - 1 if i == self._cursor else cursor_row
            rows[-1].append(Span(character, "selected" if active and i == self._cursor else "strong"))
        top = max(cursor_row - most_rows + 1, 0)
        label = f"{'>' if active else ' '}{fit(self.label + ':', label_width + 1)}{'…' if top else ' '}"
        lines = [[Span(" " * (label_width + 3)), *row] for row in rows[top : top + most_rows]]
        lines[0][0] = Span(label, "accent" if active else "plain")
        if top + most_rows < len(rows):
            lines[-1].append(Span("…"))
        return lines
