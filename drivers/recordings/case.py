"""A recorded case, whatever file it came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from drivers.clinical.reading import Reading


class Moment(NamedTuple):
    """The readings at one time. Their device and arrival times are both `t_s`."""

    t_s: float
    readings: tuple[Reading, ...]


@dataclass(frozen=True, slots=True)
class Case:
    """`name` is None when the file names no case. Moments come in time order, and none is empty."""

    name: str | None
    moments: Iterable[Moment]
