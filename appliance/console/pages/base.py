"""What a page is, and what it may ask of the console."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from appliance.api.messages import ProposalView
from appliance.console.link import Link
from appliance.console.state import State
from appliance.console.text import Line, Span, padded
from appliance.console.views.bed_table import BedTable


@dataclass(frozen=True)
class Key:
    """`name` is Textual's name for the key. One with a label is offered in the footer, as `shown`."""

    name: str
    action: Callable[[], object]
    label: str = ""
    shown: str = ""


class Desk(Protocol):
    state: State
    link: Link

    def open(self, page: "Page") -> None: ...

    def dismiss(self, page: "Page") -> None: ...

    def leave(self) -> None: ...

    def say(self, text: str, tone: str = "warning") -> None: ...

    def attempt(self, work: Awaitable[object], done: str = "") -> None:
        """Run a call to the core without holding up the screen, then say `done` or what went wrong."""

    async def propose(self, call: Awaitable[ProposalView]) -> None:
        """Open the proposal that a call returns, for signing."""


class Page(ABC):
    def __init__(self, desk: Desk) -> None:
        self.desk = desk

    @abstractmethod
    def draw(self, width: int, height: int) -> list[Line]: ...

    @abstractmethod
    def keys(self) -> list[Key]: ...

    def typing(self) -> Callable[[str], None] | None:
        """Where printable keys go while they are text and not commands."""
        return None

    def follow(self) -> None:  # noqa: B027
        """The state has changed."""

    def hint(self) -> str:
        """The next step, for a newcomer to the demo."""
        return "Esc goes back."

    def back(self, label: str = "Back") -> Key:
        return Key("escape", lambda: self.desk.dismiss(self), label, "Esc")

    def vitals(self, name: str | None, width: int) -> list[Line]:
        """One bed's row of the table, for the top of a page about that bed."""
        state = self.desk.state
        if name not in state.beds:
            return []
        table = BedTable(list(state.beds.values()), width, state.live)
        return [table.titles(), table.row(state.beds[name])]


class Scroller:
    """A window on lines that may not fit. Its last line then says how many are out of sight."""

    def __init__(self) -> None:
        self.top = 0
        self._height = 1

    def keys(self) -> list[Key]:
        return [
            Key("up", lambda: self._move(-1)),
            Key("down", lambda: self._move(1), "Scroll", "↑↓"),
            Key("pageup", lambda: self._move(-self._height)),
            Key("pagedown", lambda: self._move(self._height)),
        ]

    def window(self, lines: list[Line], height: int) -> list[Line]:
        if len(lines) <= height:
            self.top = 0
            return padded(lines, height)
        self._height = max(height - 1, 1)
        self.top = min(self.top, len(lines) - self._height)
        below = len(lines) - self._height - self.top
        above = f"↑ {self.top} more above (PgUp)" if self.top else ""
        remark = "   ".join(filter(None, (above, f"↓ {below} more below (PgDn)" if below else "")))
        return padded([*lines[self.top : self.top + self._height], [Span(remark, "accent")]], height)

    def _move(self, step: int) -> None:
        self.top = max(self.top + step, 0)


def keep_in_view(top: int, index: int, rows: int, total: int) -> int:
    """The first row of a list's window, moved no further than it takes to show `index`."""
    return max(0, min(max(top, index - rows + 1), index, total - rows))
