"""What `vigil decode` prints of a report, a hospital's notice or a device's remark."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime, timedelta

from drivers.clinical.device_alarm import DeviceAlarm
from drivers.clinical.reading import Reading, Report, Validity
from drivers.clinical.record import Item, Medication, Notice, Result
from drivers.clinical.site_map import Target, apply_map
from drivers.protocols.dialogue import Remark

Fields = dict[str, object]
SiteMap = Mapping[str, Target]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LISTS = {
    "allergies": "allergy",
    "conditions": "condition",
    "procedures": "procedure",
    "orders": "order",
    "prescriptions": "prescription",
    "administrations": "administration",
}


def as_fields(item: Report | Notice | Remark, site_map: SiteMap, *, events: bool) -> Iterator[Fields]:
    """Lines with no `kind` are readings. The others come only with `events`."""
    if isinstance(item, Report):
        about: Fields = {"bed": item.bed, "patient": item.patient, "simulated": item.simulated}
        yield from (_fields(reading) | about for reading in apply_map(item.readings, site_map))
        for alarm in item.alarms if events else ():
            yield {"kind": "alarm", **asdict(alarm), "time": _iso(item.device_time), **about}
    elif isinstance(item, Notice):
        about = {"bed": _bed(item), "patient": item.record.patient, "simulated": False}
        if events:
            yield {
                "kind": "notice",
                "notice": item.kind,
                "time": _iso(item.sent),
                **about,
                "other_patient": item.other_patient,
                "record": item.record.model_dump(mode="json", exclude={"results"}),
            }
        for result in item.record.results:
            yield (
                _fields(_result(result, site_map)) | about | {"status": result.status, "bound": result.bound}
            )
    elif events:
        yield {"kind": item.kind, **item.facts}


def as_text(item: Report | Notice | Remark, site_map: SiteMap) -> Iterator[str]:
    if isinstance(item, Remark):
        yield f"{item.kind}: {', '.join(f'{name} {value}' for name, value in item.facts.items())}"
    elif isinstance(item, Notice):
        yield from _notice(item, site_map)
    elif item.readings or item.alarms:
        yield _heading(item.device_time, item.bed, item.patient, "SIMULATED" if item.simulated else None)
        yield from (_reading(each, item.device_time) for each in apply_map(item.readings, site_map))
        yield from map(_alarm, item.alarms)


def _notice(notice: Notice, site_map: SiteMap) -> Iterator[str]:
    record = notice.record
    kind = f"{notice.kind} with patient {notice.other_patient}" if notice.other_patient else notice.kind
    yield _heading(notice.sent, _bed(notice), record.patient, kind)
    for name, label in _LISTS.items():
        yield from (f"  {label:<18} {_item(item)}" for item in getattr(record, name))
    for result in record.results:
        bound = f", {result.bound[0]} {result.bound[1]:g}" if result.bound else ""
        yield f"{_reading(_result(result, site_map), notice.sent)} ({result.status}{bound})"


def _item(item: Item) -> str:
    dose = f" {item.dose:g} {item.unit}" if isinstance(item, Medication) and item.dose is not None else ""
    return f"{item.text or item.code or item.id}{dose} ({item.status})"


def _result(result: Result, site_map: SiteMap) -> Reading:
    (reading,) = apply_map([result.reading], site_map)
    return (
        reading._replace(value=None, validity=Validity.INVALID) if result.status == "withdrawn" else reading
    )


def _bed(notice: Notice) -> str | None:
    return notice.beds[-1] if notice.beds else None


def _heading(time: float | None, bed: str | None, patient: str | None, extra: str | None) -> str:
    parts = _iso(time) or "no time", bed and f"bed {bed}", patient and f"patient {patient}", extra
    return ", ".join(filter(None, parts))


def _reading(reading: Reading, sent: float | None) -> str:
    value = f"{reading.value:g}" if isinstance(reading.value, float) else reading.value
    shown = f"-- ({reading.validity})" if value is None else f"{value} {reading.unit}"
    code = "" if reading.code == reading.signal else f"[{reading.code}]"
    measured = "" if reading.device_time in (None, sent) else f"measured {_iso(reading.device_time)}"
    return f"  {reading.signal:<18} {shown:<18} {code} {measured}".rstrip()


def _alarm(alarm: DeviceAlarm) -> str:
    label = "technical alarm" if alarm.technical else "alarm"
    about = alarm.priority, alarm.event, None if alarm.active else "ended"
    return f"  {label:<18} {alarm.text} ({', '.join(filter(None, about))})"


def _fields(reading: Reading) -> Fields:
    return {
        "signal": reading.signal,
        "value": reading.value,
        "unit": reading.unit,
        "time": _iso(reading.device_time),
        "code": reading.code,
        "validity": reading.validity,
    }


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else (_EPOCH + timedelta(seconds=seconds)).isoformat()
