"""A stand-in for the core, and other helpers for feed tests."""

import asyncio
import time
from contextlib import asynccontextmanager
from itertools import pairwise

from hypothesis import strategies as st

from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report, Validity, make_reading
from drivers.clinical.signals import SIGNALS

NOW = 1_750_000_000.0
LOOPBACK = "127.0.0.1"


class Collector:
    """Refuses the bed "nowhere", and fails on the bed "broken". While `stalled`, it refuses notices."""

    def __init__(self):
        self.reports = []
        self.notices = []
        self.stored = None
        self.stalled = False

    def now(self):
        return time.time()

    def deliver(self, report):
        if report.bed == "nowhere":
            raise Refused("no such bed")
        if report.bed == "broken":
            raise KeyError(report.patient)
        self.reports.append(report)
        return self._storing()

    def notify(self, notice):
        if self.stalled:
            raise Refused("storage has stalled")
        self.notices.append(notice)
        return self._storing()

    def _storing(self):
        if self.stored is not None:
            return self.stored
        done = asyncio.get_running_loop().create_future()
        done.set_result(None)
        return done


@asynccontextmanager
async def opened(simulator):
    await simulator.open()
    try:
        yield simulator
    finally:
        await simulator.close()


@asynccontextmanager
async def running(feed):
    sink = Collector()
    await feed.start(sink)
    try:
        yield sink
    finally:
        await feed.stop()


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def report(*, at=NOW, bed="ICU-1", patient="P1", **sent):
    readings = (
        make_reading(name, value, source="test", device_time=at, arrival_time=at)
        for name, value in sent.items()
    )
    return Report(source="test", readings=tuple(readings), device_time=at, bed=bed, patient=patient)


def values(report):
    return {reading.signal: reading.value for reading in report.readings}


def by_signal(report):
    return {reading.signal: reading for reading in report.readings}


def essence(report):
    """What must survive the wire."""
    readings = [(r.signal, r.value, r.unit, r.validity, r.device_time) for r in report.readings]
    return report.bed, report.patient, report.device_time, readings


def split(data, cuts):
    places = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[start:end] for start, end in pairwise(places)]


CUTS = st.lists(st.integers(0, 1 << 20), max_size=30)
_NAMES = st.text(st.sampled_from('ab1 |^~\\&"é患'), min_size=1, max_size=12).filter(
    lambda name: name == name.strip()
)
_TIMES = st.integers(0, 10**8).map(lambda ms: NOW + ms / 1000)


@st.composite
def reports(draw):
    readings = []
    for name in draw(st.lists(st.sampled_from(list(SIGNALS)), unique=True, max_size=8)):
        signal = SIGNALS[name]
        value = draw(
            st.text(min_size=1, max_size=12) if signal.is_word else st.floats(signal.low, signal.high)
        )
        validity = draw(st.sampled_from([each for each in Validity if each is not Validity.STALE]))
        readings.append(
            make_reading(
                name, value, source="test", device_time=draw(_TIMES), arrival_time=NOW, validity=validity
            )
        )
    return Report(
        source="test",
        readings=tuple(readings),
        device_time=draw(_TIMES),
        bed=draw(_NAMES),
        patient=draw(_NAMES),
    )


def every_signal():
    return report(**{name: "sinus" if s.is_word else (s.low + 2 * s.high) / 3 for name, s in SIGNALS.items()})
