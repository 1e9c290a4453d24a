"""HL7 time stamps."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Some monitors send milliseconds with no point before them. A second component is the precision.
_STAMP = re.compile(
    r"((?:19|2\d)\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(?:(\d\d)\.?(\d{1,9})?)?(?:([+-])([01]\d):?([0-5]\d))?"
    r"(?:\^[A-Z]?)?",
    re.ASCII,
)
_DAY_OR_HOUR = re.compile(r"(\d{8}(?:\d\d)?)([+-].*)?", re.ASCII)

OTHER_CLOCK_S = 30 * 86_400
"""No monitor holds a message back for this long, so two stamps further apart come from different clocks."""


def read_times(stamps: Iterable[str], *, coarse: bool = False) -> dict[str, float]:
    """Seconds since 1970 for each readable stamp of one message.

    A stamp with no zone takes the message's first zone, else UTC, so that any two can be subtracted.
    With `coarse`, a stamp that gives only a day or an hour means the latest other stamp within it, else
    its beginning. Otherwise a result dated "today" would seem older than this morning's.
    """
    unique = dict.fromkeys(stamps)
    parsed = {
        stamp: time for stamp in unique if (time := _read(_to_the_minute(stamp, unique) if coarse else stamp))
    }
    usual = next((zone for _, zone in parsed.values() if zone is not None), 0)
    return {stamp: local - (usual if zone is None else zone) for stamp, (local, zone) in parsed.items()}


def write_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    stamp = f"{_EPOCH + timedelta(seconds=seconds):%Y%m%d%H%M%S.%f}"
    return f"{stamp.rstrip('0').removesuffix('.')}+0000"


def read_date(stamp: str) -> date | None:
    """None if the stamp is not a whole date."""
    try:
        return date.fromisoformat(stamp[:8])
    except ValueError:
        return None


def age_in_years(born: date, now: float) -> float:
    """Completed years."""
    today = _EPOCH + timedelta(seconds=now)
    return float(today.year - born.year - ((today.month, today.day) < (born.month, born.day)))


def _to_the_minute(stamp: str, others: Iterable[str]) -> str:
    match = _DAY_OR_HOUR.fullmatch(stamp.strip())
    if match is None:
        return stamp
    within = (other for other in others if other.startswith(match[1]) and _STAMP.fullmatch(other))
    return max(within, default=match[1].ljust(12, "0") + (match[2] or ""))


def _read(stamp: str) -> tuple[float, int | None] | None:
    match = _STAMP.fullmatch(stamp.strip())
    if match is None:
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    fraction, sign, zone_hours, zone_minutes = match.groups()[6:]
    try:
        whole = datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
    zone = int(f"{sign}1") * (int(zone_hours) * 3600 + int(zone_minutes) * 60) if sign else None
    return whole + float(f"0.{fraction or 0}"), zone
