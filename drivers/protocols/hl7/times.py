"""HL7 time stamps."""

import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Some monitors send milliseconds with no point before them.
_STAMP = re.compile(
    r"((?:19|2\d)\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(?:(\d\d)\.?(\d{1,9})?)?(?:([+-])([01]\d):?([0-5]\d))?",
    re.ASCII,
)


def read_times(stamps: Iterable[str]) -> dict[str, float]:
    """Seconds since 1970 for each readable stamp of one message.

    A stamp with no zone takes the message's first zone, else UTC, so that any two can be subtracted.
    """
    parsed = {stamp: time for stamp in dict.fromkeys(stamps) if (time := _read(stamp))}
    usual = next((zone for _, zone in parsed.values() if zone is not None), 0)
    return {stamp: local - (usual if zone is None else zone) for stamp, (local, zone) in parsed.items()}


def write_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    stamp = f"{_EPOCH + timedelta(seconds=seconds):%Y%m%d%H%M%S.%f}"
    return f"{stamp.rstrip('0').removesuffix('.')}+0000"


def age_in_years(birth_stamp: str, now: float) -> float | None:
    """Completed years, or None if the stamp is not a whole date."""
    try:
        born = date(int(birth_stamp[:4]), int(birth_stamp[4:6]), int(birth_stamp[6:8]))
    except ValueError:
        return None
    today = _EPOCH + timedelta(seconds=now)
    return float(today.year - born.year - ((today.month, today.day) < (born.month, born.day)))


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
