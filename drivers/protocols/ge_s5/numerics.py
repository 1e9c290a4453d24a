"""Reports from the monitor's displayed values and alarms."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from drivers.clinical.reading import Reading, Report, Validity
from drivers.clinical.spellings import Meaning
from drivers.protocols.bis import LOWEST_SQI
from drivers.protocols.ge_s5 import layout
from drivers.protocols.ge_s5.alarms import Alarms, leads_are_off
from drivers.protocols.ge_s5.breathing import Breathing
from drivers.protocols.ge_s5.cuff import CuffClock
from drivers.protocols.ge_s5.frames import ALARMS, AUXILIARY, DISPLAYED, NUMERICS, Record
from drivers.protocols.ge_s5.layout import Field, Group
from drivers.protocols.values import Candidate, Unreadable, choose

_MEANINGS = {
    source: Meaning(signal, rank)
    for signal, sources in layout.SOURCES.items()
    for rank, source in enumerate(sources)
}
_ETCO2 = Field("et", 10, "mmHg")
_ECG_ONLY_HR = Field("ecg_hr", 1, "/min")


class Module(NamedTuple):
    """One group as sent, before scaling."""

    group: Group
    status: int
    label: int
    values: dict[Field, int]


def displayed_classes(record: Record) -> dict[int, bytes]:
    """The subrecords of displayed values by class, which their position does not tell."""
    classes = {}
    for kind, subrecord in record.subrecords:
        if kind == DISPLAYED:
            if len(subrecord) < layout.SUBRECORD_SIZE:
                raise Unreadable("a numeric subrecord is cut short")
            classes[subrecord[layout.SUBRECORD_SIZE - 1] & 0x0F] = subrecord
    return classes


def modules(classes: dict[int, bytes]) -> Iterator[Module]:
    """The groups whose module is present."""
    for group in layout.GROUPS:
        if group.record_class in classes:
            subrecord, start = classes[group.record_class], layout.BODY_START + group.offset
            status, label = layout.GROUP_HEADER.unpack_from(subrecord, start)
            if status & layout.PRESENT:
                values = struct.unpack_from(
                    f"<{len(group.fields)}h", subrecord, start + layout.GROUP_HEADER.size
                )
                yield Module(group, status, label, dict(zip(group.fields, values, strict=True)))


class Decoder:
    """Reads one monitor's records in the order that they came."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._cuff = CuffClock()
        self._breathing = Breathing()
        self._alarms = Alarms()

    def report(self, record: Record, arrival_time: float) -> Report | None:
        """None for a record with neither displayed values nor alarms, such as waveforms or trends."""
        if record.main_type == ALARMS:
            return self._report(record, ()) if self._alarms.read_record(record) else None
        if record.main_type != NUMERICS:
            return None
        for kind, subrecord in record.subrecords:
            if kind == AUXILIARY:
                self._cuff.announced = int.from_bytes(subrecord[:4], "little")
        classes = displayed_classes(record)
        if not classes:
            return None
        present = {module.group.name: module for module in modules(classes)}
        statuses = {name: module.status for name, module in present.items()}
        candidates = [
            each for module in present.values() for each in self._candidates(module, classes, record)
        ]
        candidates = self._breathing.settle(candidates, statuses.get("co2", 0), record.time)
        if 0 in classes:
            self._alarms.read_status(statuses.get("ecg", 0), statuses.get("co2", 0))
        return self._report(record, choose(candidates, self._source, arrival_time))

    def forget_alarms(self) -> None:
        self._alarms = Alarms()

    def _report(self, record: Record, readings: tuple[Reading, ...]) -> Report:
        return Report(
            source=self._source,
            readings=readings,
            device_time=float(record.time),
            device="S/5",
            simulated=record.simulated,
            alarms=self._alarms.current(),
            all_alarms=True,
        )

    def _candidates(self, module: Module, classes: dict[int, bytes], record: Record) -> Iterator[Candidate]:
        group, values = module.group, module.values
        validity = Validity.CALIBRATING if module.status & group.calibrating else Validity.VALID
        site = layout.SITES.get(group.name, {}).get(module.label, group.name)
        sites: dict[str, str] = {}
        time: int | None = record.time
        if group.name == "co2":
            values = values | {_ETCO2: _end_tidal_tenths_of_mmhg(*values.values())}
        elif group.name == "ecg" and _rate_is_a_pulse(module.status):
            (ecg_only,) = struct.unpack_from("<h", classes[0], layout.BODY_START + layout.ECG_ONLY_HR_OFFSET)
            values, sites = values | {_ECG_ONLY_HR: ecg_only}, {"hr": "PULSE"}
        elif group.name == "nibp" and max(result := tuple(values.values())[:3]) > layout.LARGEST_CODE:
            time = self._cuff.measured(
                result, is_old=bool(module.label & layout.CUFF_IS_OLD), now=record.time
            )
            validity = Validity.QUESTIONABLE if time is None else validity
        for field, raw in (values | _disowned(module)).items():
            # In a recording that our simulator plays, the signals of one group come at different moments.
            if not (record.simulated and raw == layout.NOT_UPDATED):
                yield Candidate(
                    f"{group.name}.{field.name}",
                    _MEANINGS.get(f"{sites.get(field.name, site)}.{field.name}"),
                    None if raw <= layout.LARGEST_CODE else raw / field.divisor,
                    field.unit,
                    validity,
                    None if time is None else float(time),
                )


def _disowned(module: Module) -> dict[Field, int]:
    """Values that the module's own flags say not to use."""
    first, *others = module.values
    if module.group.name == "bis" and 0 <= module.values[others[0]] < LOWEST_SQI:
        return {first: layout.INVALID}
    if module.group.name == "ecg" and leads_are_off(module.status) and not _rate_is_a_pulse(module.status):
        return {first: layout.INVALID}
    return {}


def _rate_is_a_pulse(ecg_status: int) -> bool:
    return ecg_status >> layout.HR_SOURCE_SHIFT & 0x0F in layout.HR_FROM_A_PULSE


def _end_tidal_tenths_of_mmhg(end_tidal: int, _inspired: int, _rate: int, ambient: int) -> int:
    if end_tidal <= layout.LARGEST_CODE:
        return end_tidal
    return round(end_tidal * ambient / 10_000) if ambient > 0 else layout.INVALID
