"""A recorded case, whatever file it came from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from drivers.clinical.reading import Reading


class Moment(NamedTuple):
    """The readings at one time. Their device and arrival times are both `t_s`."""

    t_s: float
    readings: tuple[Reading, ...]


@dataclass(frozen=True, slots=True)
class Case:
    """`name` is None when the file names no case. Moments come in time order, and none is empty.

    `span` is the times of its first and last rows, which may hold no reading.
    `traits` are its sex and unit type, where given, for grouping results.
    """

    name: str | None
    moments: Iterable[Moment]
    span: tuple[float, float] | None = None
    traits: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """A file's cases, which can be iterated any number of times.

    `unknown_columns` give no readings. `spare_columns` mean the same signal as a better column, and are
    read only until that one has its first value in a case.
    """

    cases: Iterable[Case]
    unknown_columns: list[str] = field(default_factory=list)
    spare_columns: list[str] = field(default_factory=list)
