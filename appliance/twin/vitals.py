"""Safety rule 5: the latest value of each signal, given out only while it is valid and current."""

from dataclasses import dataclass, field

from appliance.twin.cuff import CLOCK_JITTER_S, CuffSighting, sight
from appliance.twin.freshness import Cadence, Freshness
from appliance.twin.heard import Heard
from appliance.twin.outputs import OUTPUTS, Entries, add_entry
from appliance.twin.track import Track
from drivers.clinical.reading import Reading, Validity
from drivers.clinical.signals import SIGNALS, Kind

MAX_UNKNOWN_SIGNALS = 200
MAX_CUFFS = 16
AWAITED = "no monitor since the move"
FOR_THE_STAY_S = 1e9
# A gateway may stamp a message well after its readings. Beyond this they are history, not news.
LATE_S = 120
# A cuff or spot value that arrives this often is being streamed, and ends when its stream does.
STREAMED_LIMIT_S = 160

_KINDS = {name: signal.kind for name, signal in SIGNALS.items()}
_CONTINUOUS, _CUFF = Kind.CONTINUOUS, Kind.CUFF
_FROM_A_MONITOR = frozenset({Kind.CONTINUOUS, Kind.CUFF, Kind.SPOT})
_SAMPLED = frozenset({"hr", "pulse", "rr", "spo2", "art_sys", "etco2"})

News = list[tuple[str, float | str, float]]


@dataclass(slots=True)
class Source:
    cadence: Cadence
    silent_at: float


@dataclass(slots=True)
class Vitals:
    tracks: dict[str, Track] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    cuffs: dict[str, CuffSighting] = field(default_factory=dict)
    outputs: dict[str, Entries] = field(default_factory=dict)

    def value(self, signal: str, now: float) -> float | str | None:
        track = self.tracks.get(signal)
        return track.reading.value if track is not None and now < self.expiry(track) else None

    def number(self, signal: str, now: float) -> float | None:
        value = self.value(signal, now)
        return None if isinstance(value, str) else value

    def validity(self, track: Track, now: float) -> Validity:
        return track.reading.validity if now < self.expiry(track) else Validity.STALE

    def expiry(self, track: Track) -> float:
        source = self.sources.get(track.reading.source)
        if source is None or track.expires <= source.silent_at:
            return track.expires
        from_monitor = _KINDS.get(track.reading.signal, _CONTINUOUS) in _FROM_A_MONITOR
        return source.silent_at if from_monitor else track.expires

    def silent_sources(self, now: float) -> list[str]:
        return [name for name, source in self.sources.items() if now >= source.silent_at]

    def observe(self, heard: Heard, now: float, freshness: Freshness, fixed_limit: float | None) -> News:
        """Returns each new value with its time. From a rival, only what an alarm needs is taken."""
        if not heard.readings:
            return []
        self._hear(heard, now, freshness, fixed_limit)
        sender, cuff, news = heard.sender, self._cuff(heard, now), []
        for reading in heard.readings:
            signal, value = reading.signal, reading.value
            kind = _KINDS.get(signal, _CONTINUOUS)
            if heard.rival and kind is not _CONTINUOUS and kind is not _CUFF:
                continue
            if cuff is not None and kind is _CUFF and value is not None:
                measured = cuff.measured
            else:
                measured = now if reading.device_time == heard.sent else now - heard.age(reading)
            if signal in OUTPUTS and isinstance(value, float):
                add_entry(self.outputs.setdefault(signal, []), measured, value)
            track = self._track_for(reading, sender, measured, now, rival=heard.rival)
            if track is None:
                continue
            if value is not None:
                if not (kind is _CUFF and track.last_valid and track.last_valid[0] >= measured):
                    news.append((signal, value, measured))
                track.last_valid = measured, value
                if signal in _SAMPLED and isinstance(value, float):
                    track.sample(measured, value)
            track.reading, track.measured = reading, measured
            track.cadence.note(now)
            track.expires = _expires(track, kind, now, freshness, fixed_limit)
        return news

    def enter(self, reading: Reading, measured: float, now: float, freshness: Freshness) -> None:
        """A result from the hospital, in place of what is held."""
        if (
            reading.signal in _KINDS
            or reading.signal in self.tracks
            or len(self.tracks) < MAX_UNKNOWN_SIGNALS
        ):
            track = self.tracks[reading.signal] = Track(reading, reading.source, measured, now, Cadence(now))
            track.expires = _expires(track, _KINDS.get(reading.signal, Kind.LABORATORY), now, freshness, None)
            track.last_valid = None if reading.value is None else (measured, reading.value)

    def drop_rivals(self) -> None:
        self.tracks = {name: track for name, track in self.tracks.items() if not track.rival}

    def leave_monitors(self, now: float) -> None:
        """Any monitor will do from here on, but one is expected."""
        self.drop_rivals()
        silent_at = max((source.silent_at for source in self.sources.values()), default=None)
        for source in list(self.sources):
            self.retire(source)
        if silent_at is not None:
            self.sources[AWAITED] = Source(Cadence(now), silent_at)

    def live(self, now: float) -> list[Heard]:
        """The current streamed values, as their senders would repeat them."""
        by_sender: dict[str, list[Reading]] = {}
        for name, track in self.tracks.items():
            if _KINDS.get(name) is _CONTINUOUS and not track.rival and self.value(name, now) is not None:
                by_sender.setdefault(track.sender, []).append(track.reading)
        return [
            Heard(readings[0].source, sender.removeprefix(f"{readings[0].source} "), None, readings)
            for sender, readings in by_sender.items()
        ]

    def retire(self, source: str) -> None:
        """Expect no more from a feed. What it had sent ends when it would have."""
        for track in self.tracks.values():
            if track.reading.source == source:
                track.expires, track.sender = self.expiry(track), ""
        del self.sources[source]

    def _hear(self, heard: Heard, now: float, freshness: Freshness, limit: float | None) -> None:
        """Only a monitor can fall silent: nobody expects a laboratory to keep talking."""
        if heard.source not in self.sources:
            if not any(_KINDS.get(reading.signal) in (_CONTINUOUS, _CUFF) for reading in heard.readings):
                return
            self.sources.pop(AWAITED, None)
            self.sources[heard.source] = Source(Cadence(now), now)
        source = self.sources[heard.source]
        source.cadence.note(now)
        source.silent_at = now + (limit or source.cadence.limit(freshness))

    def _cuff(self, heard: Heard, now: float) -> CuffSighting | None:
        parts = [r for r in heard.readings if _KINDS.get(r.signal) is _CUFF and r.value is not None]
        if not parts:
            return None
        values, last = {part.signal: part.value for part in parts}, self.cuffs.pop(heard.sender, None)
        if len(self.cuffs) >= MAX_CUFFS:
            del self.cuffs[next(iter(self.cuffs))]
        self.cuffs[heard.sender] = sight(last, values, parts[0].device_time, heard.age(parts[0]), now)
        return self.cuffs[heard.sender]

    def _track_for(
        self, reading: Reading, sender: str, measured: float, now: float, *, rival: bool
    ) -> Track | None:
        """None if the reading should not replace what is held: a stream is followed until it fails."""
        signal = reading.signal
        track = self.tracks.get(signal)
        if track is None and signal not in _KINDS and len(self.tracks) >= MAX_UNKNOWN_SIGNALS:
            return None
        if track is None or (track.rival and not rival and reading.value is not None):
            track = self.tracks[signal] = Track(reading, sender, measured, now, Cadence(now), rival)
            return track
        same = track.sender == sender and track.rival == rival
        if same and (reading.value is None or measured >= track.measured - CLOCK_JITTER_S):
            return track
        if reading.value is None:
            return None
        if self.value(signal, now) is not None:
            streaming = _KINDS.get(signal, _CONTINUOUS) is _CONTINUOUS and bool(track.sender)
            if same or streaming or rival or measured < track.measured:
                return None
        if not same:
            track.sender, track.rival, track.cadence = sender, rival, Cadence(now)
        return track


def _expires(track: Track, kind: Kind, now: float, freshness: Freshness, fixed_limit: float | None) -> float:
    limit = track.cadence.limit(freshness)
    if kind is _CONTINUOUS:
        return min(now, track.measured + LATE_S) + max(limit, fixed_limit or 0)
    if kind is Kind.FIXED:
        return now + FOR_THE_STAY_S
    lifetime: float = getattr(freshness, kind)
    if kind in _FROM_A_MONITOR and track.cadence.usual is not None and limit <= STREAMED_LIMIT_S:
        return min(track.measured + lifetime, now + max(limit, fixed_limit or 0))
    return track.measured + lifetime
