"""Runs feeds with no daemon, to hear what they send. Nothing is stored and no patient id is kept."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from appliance.api.messages import FeedView
from appliance.config.model import Config
from drivers.clinical.errors import Refused
from drivers.clinical.reading import Report
from drivers.clinical.record import Notice
from drivers.clinical.signals import SIGNALS
from drivers.transports.catalogue import make_feed
from drivers.transports.feed import FeedHealth
from drivers.transports.settings import FeedSettings

MOST_NAMES = 1000
NO_BED = "(none given)"

_SEND_AGAIN = "Vigil is being tested and stores nothing; send this again later"


@dataclass
class Heard:
    """`beds` has the signals with a valid value, and `unknown_parameters` an example value of each code."""

    beds: dict[str, list[str]] = field(default_factory=dict)
    unknown_beds: list[str] = field(default_factory=list)
    unknown_parameters: dict[str, str] = field(default_factory=dict)
    hospital_messages: int = 0


class _Sink:
    def __init__(self, config: Config, health: FeedHealth) -> None:
        self.heard = Heard()
        self._config = config
        self._health = health
        self._other_rejection = ""
        self._last_notice: float | None = None
        self._done: asyncio.Future[None] = asyncio.Future()
        self._done.set_result(None)

    def now(self) -> float:
        return time.time()

    def deliver(self, report: Report) -> Awaitable[None]:
        """Unlike the core it refuses no bed, so that frames are judged apart from their routing."""
        heard, names = self.heard, [name.strip() for name in (*report.bed_names, report.bed) if name]
        if bed := self._config.bed_named(*names):
            valid = {r.signal for r in report.readings if r.signal in SIGNALS and r.value is not None}
            heard.beds[bed.name] = sorted(valid.union(heard.beds.get(bed.name, ())))
        elif (name := next(iter(names), NO_BED)) not in heard.unknown_beds:
            heard.unknown_beds = [*heard.unknown_beds, name][:MOST_NAMES]
        for reading in report.readings:
            if reading.signal not in SIGNALS and len(heard.unknown_parameters) < MOST_NAMES:
                # Free text is left out, as it may name the patient.
                number = f"{reading.value:g}" if isinstance(reading.value, float) else "no number"
                heard.unknown_parameters[reading.signal] = f"{number} {reading.unit}".strip()
        return self._done

    def notify(self, notice: Notice) -> Awaitable[None]:
        self.heard.hospital_messages += 1
        self._last_notice, self._other_rejection = self.now(), self._real_rejection()
        raise Refused(_SEND_AGAIN)

    def view(self, settings: FeedSettings) -> FeedView:
        """A hospital's message that only we refused counts as a good frame."""
        health, refused = self._health, min(self.heard.hospital_messages, self._health.rejected)
        last_good = max(filter(None, (health.last_good, self._last_notice)), default=None)
        return FeedView(
            name=settings.label,
            protocol=settings.protocol,
            connected=health.connected,
            detail=health.detail,
            frames=health.frames + refused,
            rejected=health.rejected - refused,
            last_rejection=self._real_rejection(),
            silence_s=settings.silence_s,
            bytes_received=health.bytes_received,
            last_good_age_s=None if last_good is None else round(self.now() - last_good, 1),
            clock_drift_s=None if health.clock_drift_s is None else round(health.clock_drift_s, 1),
        )

    def _real_rejection(self) -> str:
        last = self._health.last_rejection
        return self._other_rejection if _SEND_AGAIN in last else last


async def probe(
    settings: FeedSettings, config: Config, seconds: float, tap: Callable[[bytes], None] | None
) -> tuple[FeedView, Heard]:
    feed = make_feed(settings)
    sink = _Sink(config, feed.health)
    if tap is not None:
        feed.health.taps.append(tap)
    try:
        await feed.start(sink)
    except Refused as error:
        feed.health.detail = str(error).removeprefix(f"feed {feed.name}: ")
        return sink.view(settings), sink.heard
    try:
        await asyncio.sleep(seconds)
        return sink.view(settings), sink.heard
    finally:
        await feed.stop()
