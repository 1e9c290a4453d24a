"""HTML and SVG as trees, so that text is always escaped."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element


def tag(name: str, /, *content: Element | str, **attributes: str | float) -> Element:
    """`class_` stands for `class`, and `text_anchor` for `text-anchor`."""
    element = Element(name, {key.rstrip("_").replace("_", "-"): str(v) for key, v in attributes.items()})
    for part in content:
        if isinstance(part, Element):
            element.append(part)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + part
        else:
            element.text = (element.text or "") + part
    return element


def table(header: Sequence[str], rows: Iterable[Sequence[str]], marked: str | None = None) -> Element:
    """A row's first cell names it. The last cell of a short row spans the rest."""
    body = tag("tbody")
    for name, *cells in rows:
        row = tag("tr", tag("th", name, scope="row"), *(tag("td", cell) for cell in cells))
        if (spare := len(header) - len(row)) > 0:
            row[-1].attrib |= {"colspan": str(spare + 1), "class": "remark"}
        if name == marked:
            row.set("class", "marked")
        body.append(row)
    head = tag("thead", tag("tr", *(tag("th", text, scope="col") for text in header)))
    return tag("div", tag("table", head, body), class_="scrolls")
