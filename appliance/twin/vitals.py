"""Safety rule 5: the latest value of each signal, given out only while it is valid and current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from appliance.twin.cuff import CuffSighting, sight
from appliance.twin.freshness import Cadence, Freshness
from drivers.clinical.reading import Reading, Validity
from drivers.clinical.signals import SIGNALS, Kind

MAX_UNKNOWN_SIGNALS = 200
FOR_THE_STAY_S = 1e9
# A gateway may stamp a message well after its readings. Beyond this they are history, not news.
LATE_S = 120
# A cuff or spot value that arrives this often is being streamed, and ends when its stream does.
STREAMED_LIMIT_S = 160

_KINDS = {name: signal.kind for name, signal in SIGNALS.items()}
_FROM_A_MONITOR = (Kind.CONTINUOUS, Kind.CUFF, Kind.SPOT)


@dataclass(slots=True)
class Track:
    """Times are on the stay's clock. `last_valid` is a time and value, kept so that loss is not recovery."""

    reading: Reading
    measured: float
    expires: float
    cadence: Cadence
    last_valid: tuple[float, float | str] | None = None


@dataclass(slots=True)
class Source:
    cadence: Cadence
    silent_at: float


@dataclass(slots=True)
class Vitals:
    tracks: dict[str, Track] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    cuffs: dict[str, CuffSighting] = field(default_factory=dict)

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
        if source is None or _KINDS.get(track.reading.signal, Kind.CONTINUOUS) not in _FROM_A_MONITOR:
            return track.expires
        return min(track.expires, source.silent_at)

    def silent_sources(self, now: float) -> list[str]:
        return [name for name, source in self.sources.items() if now >= source.silent_at]

    def observe(
        self,
        readings: Sequence[Reading],
        sent: float | None,
        now: float,
        freshness: Freshness,
        silence_s: Mapping[str, float],
    ) -> list[tuple[str, float | str, float]]:
        """Take one message, which the device stamped `sent`. Returns each new value with its time."""
        if not readings:
            return []
        source = readings[0].source
        fixed_limit = silence_s.get(source)
        self._hear(source, readings, now, freshness, fixed_limit)
        cuff = self._cuff(source, readings, sent, now)
        news = []
        for reading in readings:
            kind = _KINDS.get(reading.signal, Kind.CONTINUOUS)
            is_cuff = cuff is not None and kind is Kind.CUFF and reading.value is not None
            measured = cuff.measured if cuff and is_cuff else now - _age(reading, sent)
            track = self._track_for(reading, kind, measured, now)
            if track is None:
                continue
            if reading.value is not None:
                if not (is_cuff and track.last_valid and track.last_valid[0] >= measured):
                    news.append((reading.signal, reading.value, measured))
                track.last_valid = measured, reading.value
            track.reading, track.measured = reading, measured
            track.cadence.note(now)
            track.expires = _expires(track, kind, now, freshness, fixed_limit)
        return news

    def _hear(
        self, name: str, readings: Sequence[Reading], now: float, freshness: Freshness, limit: float | None
    ) -> None:
        """Only a monitor can fall silent: nobody expects a laboratory to keep talking."""
        if name not in self.sources:
            if not any(_KINDS.get(reading.signal) in (Kind.CONTINUOUS, Kind.CUFF) for reading in readings):
                return
            self.sources[name] = Source(Cadence(now), now)
        source = self.sources[name]
        source.cadence.note(now)
        source.silent_at = now + (limit or source.cadence.limit(freshness))

    def _cuff(
        self, source: str, readings: Sequence[Reading], sent: float | None, now: float
    ) -> CuffSighting | None:
        parts = [r for r in readings if r.value is not None and _KINDS.get(r.signal) is Kind.CUFF]
        if not parts:
            return None
        values = {part.signal: part.value for part in parts}
        self.cuffs[source] = sight(
            self.cuffs.get(source), values, parts[0].device_time, _age(parts[0], sent), now
        )
        return self.cuffs[source]

    def _track_for(self, reading: Reading, kind: Kind, measured: float, now: float) -> Track | None:
        """None if the reading should not replace what is held: a stream is followed until it fails."""
        track = self.tracks.get(reading.signal)
        if track is None:
            if reading.signal not in _KINDS and len(self.tracks) >= MAX_UNKNOWN_SIGNALS:
                return None
            track = self.tracks[reading.signal] = Track(reading, measured, now, Cadence(now))
        elif track.reading.source != reading.source:
            held = self.value(reading.signal, now) is not None
            if reading.value is None or (held and (kind is Kind.CONTINUOUS or measured < track.measured)):
                return None
            track.cadence = Cadence(now)
        elif kind is not Kind.CUFF and track.reading.value is not None and measured < track.measured - LATE_S:
            return None
        return track


def _age(reading: Reading, sent: float | None) -> float:
    if sent is None or reading.device_time is None:
        return 0.0
    return max(0.0, round(sent - reading.device_time, 3))


def _expires(track: Track, kind: Kind, now: float, freshness: Freshness, fixed_limit: float | None) -> float:
    if kind is Kind.FIXED:
        return now + FOR_THE_STAY_S
    limit = track.cadence.limit(freshness)
    if kind is Kind.CONTINUOUS:
        return min(now, track.measured + LATE_S) + max(limit, fixed_limit or 0)
    lifetime: float = getattr(freshness, kind)
    if kind in _FROM_A_MONITOR and track.cadence.known and limit <= STREAMED_LIMIT_S:
        return min(track.measured + lifetime, now + max(limit, fixed_limit or 0))
    return track.measured + lifetime
