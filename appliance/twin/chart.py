"""What the hospital's systems have said about a stay's patient."""

from dataclasses import dataclass, field
from typing import TypeVar

from drivers.clinical.record import Allergy, Item, Medication, PatientRecord, Result

MAX_ITEMS = 500
MAX_RESULTS = 2000
# A result dated further ahead than this has a clock that cannot say how old it is.
FUTURE_S = 86_400
UNKNOWN_AGE_S = 1e9

T = TypeVar("T", bound=Item)


@dataclass(slots=True)
class Chart:
    """Each result is kept with its time on the stay's clock."""

    name: str = ""
    sex: str = ""
    allergies: dict[str, Allergy] = field(default_factory=dict)
    conditions: dict[str, Item] = field(default_factory=dict)
    procedures: dict[str, Item] = field(default_factory=dict)
    orders: dict[str, Item] = field(default_factory=dict)
    prescriptions: dict[str, Medication] = field(default_factory=dict)
    administrations: dict[str, Medication] = field(default_factory=dict)
    results: dict[str, tuple[float, Result]] = field(default_factory=dict)

    def take(self, record: PatientRecord, sent: float, now: float) -> list[tuple[float, Result]]:
        """Returns the earlier results that this record corrects or withdraws."""
        self.name, self.sex = record.name or self.name, record.sex or self.sex
        _merge(self.allergies, record.allergies)
        _merge(self.conditions, record.conditions)
        _merge(self.procedures, record.procedures)
        _merge(self.orders, record.orders)
        _merge(self.prescriptions, record.prescriptions)
        _merge(self.administrations, record.administrations)
        replaced = []
        for result in record.results:
            earlier = self.results.get(result.id)
            if earlier is not None and _STANDING[result.status] < _STANDING[earlier[1].status]:
                continue  # A resent message, out of order.
            if earlier is not None and earlier[1].reading.device_time == result.reading.device_time:
                at = earlier[0]
            else:
                age = sent - (result.reading.device_time or sent)
                at = now - (max(0.0, age) if age > -FUTURE_S else UNKNOWN_AGE_S)
            replaced += [earlier] if earlier else []
            self.results[result.id] = at, result
        if len(self.results) > MAX_RESULTS:
            self.results = dict(sorted(self.results.items(), key=lambda item: item[1][0])[-MAX_RESULTS:])
        return replaced

    def as_record(self, patient: str) -> PatientRecord:
        parts = ("allergies", "conditions", "procedures", "orders", "prescriptions", "administrations")
        items = {part: tuple(getattr(self, part).values()) for part in parts}
        results = tuple(result for _, result in self.results.values())
        return PatientRecord.model_validate({"patient": patient, "results": results, **items})

    def latest(self, signal: str) -> tuple[float, Result] | None:
        standing = [
            (at, result)
            for at, result in self.results.values()
            if result.reading.signal == signal and result.status not in ("pending", "withdrawn")
        ]
        return max(reversed(standing), key=lambda timed: timed[0], default=None)


_STANDING = {"pending": 0, "preliminary": 1, "final": 2, "corrected": 3, "withdrawn": 3}


def _merge(kept: dict[str, T], items: tuple[T, ...]) -> None:
    """A cancellation often gives only an id, so what it leaves out is kept. Ended items make room first."""
    for item in items:
        earlier = kept.pop(item.id, None)
        said = {name: value for name, value in item if value not in ("", None)}
        kept[item.id] = earlier.model_copy(update=said) if earlier else item
    for name in sorted(kept, key=lambda name: kept[name].status == "active")[: max(0, len(kept) - MAX_ITEMS)]:
        del kept[name]
