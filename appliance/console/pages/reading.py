"""Pages that are only read: the system's state, and help."""

from appliance.console.pages.base import Desk, Key, Page, Scroller
from appliance.console.text import Line, Span, heading, wrap
from appliance.console.views.system import system

HELP = {
    "Keys": (
        ("↑ ↓", "select a bed; u selects the one with the most urgent alarm"),
        ("Enter", "show the selected bed in full; Esc goes back from any page"),
        ("a", "acknowledge the bed's alarms (no login)"),
        ("f  c", "confirm the suggested phase; choose any phase"),
        ("l", "ask for a patient's own limit, a suspension or comfort care"),
        ("r", "re-arm: end a suspension, comfort care and bypass limits"),
        ("i  m  d", "say who the patient is; move them to another bed; discharge"),
        ("p", "open the highlighted proposal; Tab highlights the next"),
        ("y  m  r", "approve, modify or reject the open proposal, with your PIN"),
        ("o", "sign out"),
        ("s", "show faults, feeds and workers"),
        ("q", "quit, from the list of beds; Ctrl+Q quits from anywhere"),
    ),
    "Marks": (
        ("*** ** *", "high, medium and low priority"),
        ("!  L  a", "active; latched (its cause has passed); acknowledged"),
        ("m", "the monitor's own alarm, which never rings here"),
        ("--", "not known: missing, stale or invalid"),
        ("p72  c4m", "a pulse, as there is no ECG rate; a cuff pressure, 4 minutes old"),
        ("3-9", "NEWS2 lies in this range, as inputs are missing"),
        ("Risk", "of deterioration within 6 hours: ↑ rising, ↓ falling, → steady"),
        ("P", "proposals waiting for a signature"),
        ("WHO? i", "the feeds disagree on who is in the bed: press i"),
        ("SAME? i", "the monitor has resumed after a long silence: press i"),
        ("phase?", "a change of phase is suggested: select the bed to see it"),
        ("(quiet)", "from an unqualified model alone; listed only on the bed's page"),
    ),
}
TERM_WIDTH = 11


class SystemPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._scroller = Scroller()

    def keys(self) -> list[Key]:
        return [self.back(), Key("s", self.back().action), *self._scroller.keys()]

    def draw(self, width: int, height: int) -> list[Line]:
        unit = self.desk.state.unit
        return self._scroller.window(system(unit, width) if unit else [], height)


class HelpPage(Page):
    def __init__(self, desk: Desk) -> None:
        super().__init__(desk)
        self._scroller = Scroller()

    def keys(self) -> list[Key]:
        return [self.back(), Key("question_mark", self.back().action), *self._scroller.keys()]

    def draw(self, width: int, height: int) -> list[Line]:
        lines = []
        for title, entries in HELP.items():
            lines.append(heading(title, width))
            for term, meaning in entries:
                for i, row in enumerate(wrap(meaning, width - TERM_WIDTH)):
                    lines.append([Span(f" {'' if i else term}".ljust(TERM_WIDTH), "accent"), *row])
        return self._scroller.window(lines, height)
