"""Questions about one stay, asked under that bed's vitals."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from appliance.api.messages import BedView
from appliance.console.pages.base import Desk, Key, Page, keep_in_view
from appliance.console.pages.form import Field
from appliance.console.text import Line, Span, heading, wrap
from appliance.console.views import bed_detail

LONGEST_ENTRY = 200


@dataclass(frozen=True)
class Answer:
    label: str
    send: Callable[[], Awaitable[object]]
    done: str


@dataclass(frozen=True)
class Step:
    """A choice that leads to a further question."""

    label: str
    page: Page


class Mistyped(Exception):
    """Its text says what to type instead."""


class Question(Page):
    """It can be answered only while the stay that it was asked about is still in the bed."""

    def __init__(self, desk: Desk, bed: BedView, question: str) -> None:
        super().__init__(desk)
        self._bed = bed
        self._question = question

    def _obstacle(self) -> str:
        if not self.desk.state.live:
            return "There is no connection to the daemon."
        now = self.desk.state.beds.get(self._bed.bed)
        return "" if now and now.stay == self._bed.stay else "That patient has left this bed. Press Esc."

    def _opening(self, width: int) -> list[Line]:
        lines = [*self.vitals(self._bed.bed, width), heading(bed_detail.title(self._bed), width)]
        obstacle = self._obstacle()
        return lines + wrap(obstacle or self._question, width, "warning" if obstacle else "strong")

    def _give(self, answer: Answer | Step) -> None:
        if self._obstacle():
            return
        self.desk.dismiss(self)
        if isinstance(answer, Step):
            self.desk.open(answer.page)
        else:
            self.desk.attempt(answer.send(), answer.done)


class Confirmation(Question):
    def __init__(self, desk: Desk, bed: BedView, question: str, answer: Answer) -> None:
        super().__init__(desk, bed, question)
        self._answer = answer

    def draw(self, width: int, height: int) -> list[Line]:
        how = [] if self._obstacle() else [[], [Span("Press y to confirm, or Esc to cancel.")]]
        return self._opening(width) + how

    def keys(self) -> list[Key]:
        cancel = self.back("Cancel")
        return [
            Key("y", lambda: self._give(self._answer), self._answer.label),
            cancel,
            Key("n", cancel.action),
        ]


class Choice(Question):
    """With `start` None nothing is chosen at first, so Enter alone answers nothing."""

    def __init__(
        self, desk: Desk, bed: BedView, question: str, answers: Sequence[Answer | Step], start: int | None
    ) -> None:
        super().__init__(desk, bed, question)
        self._answers = answers
        self._index = start
        self._top = 0

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self._opening(width)
        if self._obstacle():
            return lines
        rows = max(height - len(lines), 1)
        if len(self._answers) > rows:
            rows = max(rows - 1, 1)
        self._top = keep_in_view(self._top, self._index or 0, rows, len(self._answers))
        for i, answer in list(enumerate(self._answers))[self._top : self._top + rows]:
            chosen = i == self._index
            lines.append([Span(f"> {answer.label} ", "selected") if chosen else Span(f"  {answer.label}")])
        if len(self._answers) > rows:
            shown = f"{self._top + 1} to {self._top + rows} of {len(self._answers)}"
            lines.append([Span(f"  {shown}; ↑↓ for the rest", "accent")])
        return lines

    def keys(self) -> list[Key]:
        return [
            Key("up", lambda: self._move(-1)),
            Key("down", lambda: self._move(1), "Choose", "↑↓"),
            Key("enter", self._confirm, "Confirm", "Enter"),
            self.back("Cancel"),
        ]

    def _move(self, step: int) -> None:
        if self._answers:
            self._index = (
                0 if self._index is None else max(0, min(self._index + step, len(self._answers) - 1))
            )

    def _confirm(self) -> None:
        if self._index is None:
            self.desk.say("Choose with ↑ and ↓ first.", "plain")
        else:
            self._give(self._answers[self._index])


class Entry(Question):
    """One line to type. `read` turns it into the answer, or raises `Mistyped`."""

    def __init__(
        self, desk: Desk, bed: BedView, question: str, label: str, read: Callable[[str], Answer]
    ) -> None:
        super().__init__(desk, bed, question)
        self._field = Field(label, LONGEST_ENTRY)
        self._read = read

    def draw(self, width: int, height: int) -> list[Line]:
        lines = self._opening(width)
        if self._obstacle():
            return lines
        return [*lines, [], *self._field.draw(len(self._field.label), width, True, 3)]

    def keys(self) -> list[Key]:
        return [Key("enter", self._confirm, "Confirm", "Enter"), self.back("Cancel"), *self._field.keys()]

    def typing(self) -> Callable[[str], None]:
        return self._field.insert

    def _confirm(self) -> None:
        try:
            self._give(self._read(self._field.text.strip()))
        except Mistyped as error:
            self.desk.say(str(error))
