"""HL7 v2 syntax: segments, fields and escapes. Nothing is checked against a message structure."""

import codecs
import re
from dataclasses import dataclass

from drivers.protocols.values import MAX_TEXT, Unreadable

Segment = list[str]
"""A segment's fields as sent. Item n is field n, in MSH too."""

_NULL = '""'
_HEADER = re.compile(rb"MSH[!-/:-@\[-`{-~]{5}")
_ISO_8859 = re.compile(rb"8859/([1-9]|15)")
_HEX = re.compile(r"X(?:[0-9A-Fa-f]{2})+")
_ESCAPES = {code: f"\\X{code:02X}\\" for code in (*range(32), ord('"'))} | {
    ord(mark): f"\\{letter}\\" for mark, letter in zip("|^~\\&", "FSRET", strict=True)
}


@dataclass(frozen=True, slots=True)
class Message:
    """`marks` are the field, component, repeat, escape and subcomponent characters."""

    segments: list[Segment]
    marks: str
    encoding: str

    @property
    def header(self) -> Segment:
        return self.segments[0]

    def components(self, segment: Segment, field: int) -> list[str]:
        """The components of a field's first repeat, with escapes undone."""
        raw = segment[field] if field < len(segment) else ""
        parts = raw.partition(self.marks[2])[0].split(self.marks[1])
        if self.marks[3] in raw or _NULL in raw:
            return [self._unescape(part) for part in parts]
        return parts

    def text(self, segment: Segment, field: int, component: int = 1, subcomponent: int = 1) -> str:
        """One item of a field's first repeat, or "" if it is absent."""
        try:
            first = segment[field].partition(self.marks[2])[0]
            return self._unescape(
                first.split(self.marks[1])[component - 1].split(self.marks[4])[subcomponent - 1]
            )
        except IndexError:
            return ""

    def repeats(self, segment: Segment, field: int, component: int = 1) -> list[str]:
        """One item from each of a field's repeats."""
        raw = segment[field] if field < len(segment) else ""
        return [self.text([repeat], 0, component) for repeat in raw.split(self.marks[2])] if raw else []

    def _unescape(self, text: str) -> str:
        mark = self.marks[3]
        if mark not in text:
            return "" if text == _NULL else text
        parts = text.split(mark)
        if len(parts) % 2 == 0:
            return text
        parts[1::2] = map(self._escaped, parts[1::2])
        return "".join(parts)

    def _escaped(self, sequence: str) -> str:
        if len(sequence) == 1 and sequence in "FSRET":
            return self.marks["FSRET".index(sequence)]
        if _HEX.fullmatch(sequence):
            return bytes.fromhex(sequence[1:]).decode(self.encoding, "replace")
        return f"{self.marks[3]}{sequence}{self.marks[3]}"


def parse(data: bytes) -> Message:
    """Split one unframed message."""
    data = data.strip().removeprefix(codecs.BOM_UTF8).lstrip()
    if not _HEADER.match(data) or len(set(data[3:8])) < 5:
        raise Unreadable("the message does not begin with an MSH segment")
    # A line feed may be part of a note, so it ends segments only where there is no carriage return.
    end = b"\r" if b"\r" in data else b"\n"
    text, encoding = _decode(data, data.partition(end)[0].split(data[3:4]))
    marks = text[3:8]
    lines = text.split("\r") if end == b"\r" else _split_on_line_feeds(text, marks[0])
    segments = [line.split(marks[0]) for line in map(str.strip, lines) if line]
    segments[0].insert(1, marks[0])
    return Message(segments, marks, encoding)


def escape(text: str) -> str:
    """Text that stays one item in a message written with the usual marks."""
    return text.translate(_ESCAPES)


def printable(text: str) -> str:
    """Free text on one line, short enough to keep, and with nothing that a terminal would obey."""
    return " ".join("".join(each if each.isprintable() else " " for each in text[:MAX_TEXT]).split())


def first(segments: list[Segment], name: str) -> Segment:
    """The first segment of that name, or one whose every field is absent."""
    return next((segment for segment in segments if segment[0] == name), [])


def groups(segments: list[Segment], name: str) -> list[list[Segment]]:
    """Each segment of that name, with those that follow it up to the next."""
    found: list[list[Segment]] = []
    for segment in segments:
        if segment[0] == name:
            found.append([])
        if found:
            found[-1].append(segment)
    return found


def _split_on_line_feeds(text: str, separator: str) -> list[str]:
    """A line that does not begin as a segment does is the rest of a field."""
    return re.split(rf"\n[ \t]*(?=[A-Z][A-Z0-9]{{2}}(?:{re.escape(separator)}|\n|\Z))", text)


def _decode(data: bytes, header: list[bytes]) -> tuple[str, str]:
    named = _ISO_8859.match(header[17]) if len(header) > 17 else None
    encoding = f"iso8859-{int(named[1])}" if named else "utf-8"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return data.decode("latin-1"), "latin-1"
