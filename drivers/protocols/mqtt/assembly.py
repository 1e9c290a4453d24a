"""What every form of payload does with its values: drop what only stands for none, and group them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from drivers.clinical.reading import Report, Validity
from drivers.clinical.signals import SIGNALS
from drivers.clinical.spellings import fold
from drivers.protocols.fhir.tree import whole_characters
from drivers.protocols.mqtt.names import MEANINGS, NAMES
from drivers.protocols.values import MAX_VALUES, Candidate, Unreadable, choose, number

LATEST_EPOCH = 32e9

_NO_VALUE = frozenset(NAMES["no_value"])
_ZERO_WITH = {signal: set(map(fold, names)) for signal, names in NAMES["zero_with"].items()}


class Origin(NamedTuple):
    bed: str | None = None
    patient: str | None = None
    device: str = ""
    simulated: bool = False


def named(name: str, code: str, sent: object, unit: str, time: float | None) -> Candidate | None:
    """A value under a folded name. Text under an unknown name is dropped: it may be the patient's name."""
    meaning = MEANINGS.get(name)
    value: float | str | None = None
    if isinstance(sent, str):
        is_word = meaning is not None and SIGNALS[meaning.signal].is_word
        value = whole_characters(sent) or None if is_word else number(sent)
    if meaning is None and (not name or (value is None and sent not in (None, "-"))):
        return None
    return Candidate(code, meaning, value, unit, Validity.VALID, time)


def by_time(found: Iterable[tuple[Origin, Candidate]], source: str, arrival_time: float) -> list[Report]:
    """One report for each origin and time, oldest first. Values with no time are the newest."""
    groups: dict[tuple[Origin, float | None], list[Candidate]] = defaultdict(list)
    for count, (origin, candidate) in enumerate(found):
        if count == MAX_VALUES:
            raise Unreadable(f"the message holds more than {MAX_VALUES} values")
        if not 0 <= (candidate.device_time or 0) < LATEST_EPOCH:
            raise Unreadable("a time is before 1970, or centuries ahead")
        groups[origin, candidate.device_time].append(candidate)
    order = sorted(groups, key=lambda key: LATEST_EPOCH if key[1] is None else key[1])
    return [report(origin, groups[origin, time], time, source, arrival_time) for origin, time in order]


def report(
    origin: Origin, candidates: Sequence[Candidate], time: float | None, source: str, arrival_time: float
) -> Report:
    readings = choose(_without_fillers(candidates), source, arrival_time)
    return Report(source=source, readings=readings, device_time=time, **origin._asdict())


def _without_fillers(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Blank reserved codes, and zeros that other values in the message show to be no measurement."""
    known = [
        (each.meaning.signal, each.value) for each in candidates if each.meaning and each.value is not None
    ]
    is_gap = all(value == 0 for _, value in known) and any(SIGNALS[signal].low > 0 for signal, _ in known)
    zeros = {
        fold(each.meaning.signal if each.meaning else each.code) for each in candidates if each.value == 0
    }

    def is_filler(candidate: Candidate) -> bool:
        signal = candidate.meaning.signal if candidate.meaning else ""
        if candidate.value != 0:
            return candidate.value in _NO_VALUE
        if is_gap and signal and signal not in NAMES["zero_may_be_arrest"]:
            return True
        return not zeros.isdisjoint(_ZERO_WITH.get(signal, ()))

    return [each._replace(value=None) if is_filler(each) else each for each in candidates]
