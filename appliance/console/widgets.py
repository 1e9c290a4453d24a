"""The widget that every part of the screen is made of."""

from collections.abc import Callable
from typing import ClassVar

from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from appliance.console.text import Line, fit_line

TONES = {"plain", "dim", "strong", "accent", "selected", "warning", "success", "simulated"} | {
    f"{priority}-{state}"
    for priority in ("high", "medium", "low")
    for state in ("active", "latched", "acknowledged")
}


class Pane(Widget):
    """Shows the lines that `draw` gives for its size, and repaints only those that changed."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {f"tone--{tone}" for tone in TONES}
    ALLOW_SELECT = False

    def __init__(self, name: str, draw: Callable[[int, int], list[Line]]) -> None:
        super().__init__(id=name)
        self._draw = draw
        self._drawn: list[Line] = []

    def redraw(self) -> None:
        width = self.app.size.width
        before, self._drawn = self._drawn, self._draw(width, self.size.height)
        if len(before) != len(self._drawn):
            self.refresh(layout=True)
            return
        for y, (old, new) in enumerate(zip(before, self._drawn, strict=True)):
            if old != new:
                self.refresh(Region(0, y, width, 1))

    def on_resize(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._drawn)

    def render_line(self, y: int) -> Strip:
        line = fit_line(self._drawn[y] if y < len(self._drawn) else [], self.size.width)
        return Strip([Segment(s.text, self.get_component_rich_style(f"tone--{s.tone}")) for s in line])
