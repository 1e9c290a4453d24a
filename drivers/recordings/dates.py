"""One date and time as people write it."""

import re
from datetime import date
from typing import NamedTuple

DAY_S = 86_400

_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|of|at|t")
_COMPACT = re.compile(r"^(\d{4})(\d\d)(\d\d)(?:[t ]?(\d\d)(\d\d)(\d\d)?)?(?![\d/])")
_CLOCK = re.compile(
    r"(?<!\d)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*(?:([+-])(\d\d)(?::?(\d\d))?)?",
    re.ASCII,
)
_DOTTED = re.compile(r"\d\. ?\d")
_TOKEN = re.compile(r"[0-9]+|[^\W\d]+")
_EPOCH = date(1970, 1, 1).toordinal()
_MAX_CELL = 64


class Stamp(NamedTuple):
    """Seconds since 1970 if the day comes before the month, and if after; None where that gives no date.

    With no date, both are the seconds since midnight.
    """

    day_first: float | None
    month_first: float | None
    has_date: bool
    has_zone: bool


def read_stamp(cell: str) -> Stamp | None:
    if len(cell) > _MAX_CELL:
        return None
    text = _COMPACT.sub(_spread, " ".join(cell.lower().split()))
    clock = _CLOCK.search(text)
    seconds = _seconds(clock) if clock else 0.0
    if seconds is None:
        return None
    has_zone = bool(clock and (clock[6] or clock[7]))
    rest = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    tokens = [token for token in _TOKEN.findall(rest) if not _FILLER.fullmatch(token)]
    if clock and not tokens:
        return Stamp(seconds, seconds, has_date=False, has_zone=has_zone)
    first, second = (None if day is None else day * DAY_S + seconds for day in _days(tokens, rest))
    return (
        None if first is None and second is None else Stamp(first, second, has_date=True, has_zone=has_zone)
    )


def _spread(compact: re.Match[str]) -> str:
    year, month, day, hour, minute, second = compact.groups("00")
    return f"{year}-{month}-{day} " + (f"{hour}:{minute}:{second}" if compact[4] else "")


def _seconds(clock: re.Match[str]) -> float | None:
    hour, minute, second, fraction, half, _, sign, zone_hours, zone_minutes = clock.groups("0")
    hours = int(hour)
    if hours > (12 if clock[5] else 24) or int(minute) > 59 or int(second) > 60:
        return None
    if clock[5]:
        hours = hours % 12 + (12 if half == "p" else 0)
    zone = (int(zone_hours) * 3600 + int(zone_minutes) * 60) * (-1 if sign == "-" else 1)
    return hours * 3600 + int(minute) * 60 + float(f"{second}.{fraction}") - zone


def _days(tokens: list[str], text: str) -> tuple[int | None, int | None]:
    """Days since 1970, read day first and month first."""
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    words = [token for token in tokens if token not in numbers]
    if len(tokens) != 3 or len(words) > 1:
        return None, None
    if words:
        named = (
            n for n, name in enumerate(_MONTHS, start=1) if len(words[0]) >= 3 and name.startswith(words[0])
        )
        year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
        only = _day(year, str(next(named, 0)), day)
    elif len(numbers[0]) == 4:
        only = _day(*numbers)
    elif _DOTTED.search(text):
        only = _day(*reversed(numbers))  # No country puts the month first between dots.
    else:
        return _day(numbers[2], numbers[1], numbers[0]), _day(numbers[2], numbers[0], numbers[1])
    return only, only


def _day(year: str, month: str, day: str) -> int | None:
    try:
        return date(int(year) + (2000 if len(year) <= 2 else 0), int(month), int(day)).toordinal() - _EPOCH
    except (ValueError, OverflowError):
        return None
