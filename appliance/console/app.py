"""The console: a fixed frame around one page at a time.

No widget takes the focus. Every key goes, in order and at once, to the page on top, because
Textual moves the focus a moment later, and a quickly typed password would run as commands.
"""

import time
import traceback
from collections.abc import Awaitable
from pathlib import Path

from pydantic import ValidationError
from rich.text import Text
from textual import events
from textual.app import App, ComposeResult

from appliance.api.client import CallFailed
from appliance.api.messages import Change, ProposalView
from appliance.console.link import DemoUser, Link, NoAnswer
from appliance.console.pages.base import Key, Page
from appliance.console.pages.proposal import ProposalPage
from appliance.console.pages.reading import HelpPage, SystemPage
from appliance.console.pages.unit import UnitPage
from appliance.console.state import State
from appliance.console.text import Line, Span, wrap
from appliance.console.views import alarms, frame
from appliance.console.widgets import Pane

__all__ = ["Console", "DemoUser"]

NOTICE_S = 30.0
NOTICE_LINES = 3
TALL_FROM_HEIGHT = 36


class Console(App[None]):
    CSS_PATH = "console.tcss"
    TITLE = "Vigil"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, socket: Path, demo: DemoUser | None = None) -> None:
        super().__init__()
        self.state = State()
        self.link = Link(socket, demo)
        self._pages: list[Page] = [UnitPage(self)]
        self._notice: Span | None = None
        self._notice_until = 0.0
        self._panes = [
            Pane("header", self._header),
            Pane("alarms", self._alarms),
            Pane("page", lambda width, height: self._pages[-1].draw(width, height)),
            Pane("messages", self._messages),
            Pane("footer", self._footer),
        ]

    def compose(self) -> ComposeResult:
        yield from self._panes

    def on_mount(self) -> None:
        self._redraw()
        self.run_worker(self.link.run(self._changed, self._lost))

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        self._notice = None
        typing = self._pages[-1].typing()
        if typing and event.is_printable and event.character:
            typing(event.character)
        else:
            self._press(event.key)
        self._redraw()

    def on_paste(self, event: events.Paste) -> None:
        if typing := self._pages[-1].typing():
            typing(event.text)
            self._redraw()

    def on_mouse_scroll_down(self) -> None:
        self._press("down")
        self._redraw()

    def on_mouse_scroll_up(self) -> None:
        self._press("up")
        self._redraw()

    def open(self, page: Page) -> None:
        self._pages.append(page)

    def dismiss(self, page: Page) -> None:
        if page in self._pages:
            self._pages.remove(page)

    def leave(self) -> None:
        self.exit()

    def say(self, text: str, tone: str = "warning") -> None:
        """A line under the page, until the next key. Unlike a toast, it covers no vitals."""
        self._notice, self._notice_until = Span(text, tone), time.monotonic() + NOTICE_S

    def attempt(self, work: Awaitable[object], done: str = "") -> None:
        self.run_worker(self._attempt(work, done))

    async def propose(self, call: Awaitable[ProposalView]) -> None:
        """If the user has gone to another page meanwhile, their keys stay with that page."""
        asked_on = self._pages[-1]
        proposal = await call
        self.state.add_proposal(proposal)
        if self._pages[-1] is asked_on:
            self.open(ProposalPage(self, proposal))
        else:
            self.say(f"Waiting for a signature: {proposal.what}", "plain")

    async def _attempt(self, work: Awaitable[object], done: str) -> None:
        try:
            await work
        except CallFailed as error:
            self.say(f"Not done: {error}")
        except NoAnswer as error:
            self.say(str(error))
        except ValidationError as error:
            self.say(f"Not done: {error.errors()[0]['msg']}")
        else:
            if done:
                self.say(done, "success")
        self._redraw()

    def _press(self, name: str) -> None:
        name = name.lower() if len(name) == 1 else name  # Caps Lock must not stop an acknowledgement.
        if key := next((key for key in self._keys() if key.name == name), None):
            key.action()

    def _keys(self) -> list[Key]:
        """The page's keys, then those that work on every page unless it has taken them."""
        page = self._pages[-1]
        own = [*page.keys(), Key("ctrl+c", self.leave)]
        if page.typing():
            return own
        everywhere = [
            Key("s", lambda: self.open(SystemPage(self)), "System"),
            Key("o", self._sign_out, "Sign out" if self.link.user else ""),
            Key("question_mark", lambda: self.open(HelpPage(self)), "Help", "?"),
        ]
        return own + [key for key in everywhere if all(key.name != taken.name for taken in own)]

    def _sign_out(self) -> None:
        if self.link.user:
            self.attempt(self.link.sign_out(), "Signed out.")

    def _changed(self, change: Change) -> None:
        sounding = self.state.sounding()
        self.state.apply(change, time.monotonic())
        if self.state.sounding() - sounding:
            self.bell()
        self._follow()

    def _lost(self, problem: str) -> None:
        if self.state.live:
            self.bell()  # From now on, silence would not mean that all is well.
        self.state.blank(problem)
        self._follow()

    def _follow(self) -> None:
        for page in self._pages:
            page.follow()
        self._redraw()

    def _redraw(self) -> None:
        for pane in self._panes:
            pane.redraw()

    @property
    def _bar_height(self) -> int:
        return 4 if self.size.height >= TALL_FROM_HEIGHT else 2

    def _header(self, width: int, _height: int) -> list[Line]:
        return [frame.header(self.state.unit, self.state.simulated, self.link.user, width)]

    def _alarms(self, width: int, _height: int) -> list[Line]:
        if not self.state.live:
            return frame.banner(self.state.problem, width, self._bar_height)
        return alarms.bar(self.state.beds.values(), width, self._bar_height)

    def _messages(self, width: int, _height: int) -> list[Line]:
        lines: list[Line] = []
        if self._notice and time.monotonic() < self._notice_until:
            lines += wrap(self._notice.text, width, self._notice.tone)
            if len(lines) > NOTICE_LINES:
                lines[NOTICE_LINES - 1 :] = [[*lines[NOTICE_LINES - 1], Span("…")]]
        if self.state.unit:
            lines += alarms.faults(self.state.unit.faults, width, self._bar_height + 1)
        if demo := self.link.demo:
            who = Span(f" Demo user {demo.user}, PIN {demo.pin} ", "simulated")
            lines.append([who, Span(f" {self._pages[-1].hint()}", "accent")])
        return [*lines, [Span(frame.STATEMENT, "dim")]]

    def _footer(self, width: int, _height: int) -> list[Line]:
        return [
            frame.footer([(key.shown or key.name, key.label) for key in self._keys() if key.label], width)
        ]

    def _handle_exception(self, error: Exception) -> None:
        """Textual's own report prints local variables, which here hold secrets and patients' data."""
        super()._handle_exception(error)
        self._exit_renderables[:] = [Text("".join(traceback.format_exception(error)))]
