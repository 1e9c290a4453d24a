"""Which values cannot be believed. Only another signal, or a shape that no patient makes, discredits one.

A witness must be up to date and steady. In a true collapse every signal falls, so there is none.
"""

from dataclasses import dataclass, field

from appliance.alarms.bedside import Bedside, at_least, under
from appliance.alarms.policy import Patterns
from appliance.twin.stay import Stay
from drivers.clinical.device_alarm import Event
from drivers.clinical.phase import ON_PUMP

IN_STEP_S = 3.0
LONGEST_LAG_S = 8.0  # For a witness that reports less often than the signal it speaks for.
_LINE = ("art_mean", "art_sys", "art_dia")

# The signals that each artefact discredits. A damped line's mean is still the best there is.
SPOILS = {
    "line_open": _LINE,
    "line_flush": _LINE,
    "line_damped": ("art_sys", "art_dia"),
    "leads_off": ("hr",),
    "ecg_noise": ("hr",),
    "probe_off": ("spo2",),
}


@dataclass(slots=True)
class Artefacts:
    """`since` holds those that are present, and when each began."""

    since: dict[str, float] = field(default_factory=dict)
    line_has_lived: bool = False
    line_settles_at: float = 0.0
    noise_since: float | None = None

    def suspects(self) -> dict[str, float]:
        return {signal: began for name, began in self.since.items() for signal in SPOILS[name]}

    def look(self, stay: Stay, now: Bedside, p: Patterns) -> None:
        found = (self._line(stay, now, p), self._ecg(stay, now, p), _probe(stay, now, p))
        self.since = {name: self.since.get(name, stay.now) for name in found if name}

    def moments(self, p: Patterns) -> list[float]:
        noise_ends = [] if self.noise_since is None else [self.noise_since + p.ecg_noise_lasts_s]
        return [self.line_settles_at, *noise_ends]

    def _line(self, stay: Stay, now: Bedside, p: Patterns) -> str | None:
        if now.mean is None:
            return None
        flat = under(now.pulse_pressure, p.flat_pulse_pressure)
        if now.mean >= p.flush_mean and (flat or under(now.diastolic, 0) or _mean_only(stay, now)):
            return "line_flush"
        is_open = now.mean <= p.open_line_mean or (now.mean < p.live_line_mean and under(now.diastolic, 5))
        settling = stay.now < self.line_settles_at and "line_open" in self.since
        if stay.phase not in ON_PUMP and (is_open or settling or flat) and self._has_a_pulse(stay, now, p):
            if is_open:
                self.line_settles_at = stay.now + p.line_settles_s
            return "line_open" if is_open or settling else "line_damped"
        self.line_has_lived |= now.mean >= p.live_line_mean
        return None

    def _has_a_pulse(self, stay: Stay, now: Bedside, p: Patterns) -> bool:
        """A line that has never shown a pressure is not yet connected, and needs a lesser witness."""
        if not self.line_has_lived and under(now.mean, p.live_line_mean):
            pleth = at_least(now.pulse, p.beating) or (
                now.pulse is None and at_least(now.spo2, p.witness_spo2)
            )
            return pleth and not under(now.hr, p.beating)
        if now.pulse is None and now.spo2 is None and not stay.vitals.tracks.keys() & {"pulse", "spo2"}:
            # With no oximeter fitted, CO2 can still vouch for a line that is flat at a living pressure.
            exhaling = at_least(now.etco2, p.ventilating_co2) and _keeps(stay, "etco2", p.steady_etco2)
            return exhaling and at_least(now.mean, p.damped_mean) and not under(now.hr, p.beating)
        heart = now.hr is None or (now.hr >= p.beating and _keeps(stay, "hr", p.steady_rate))
        return heart and _oximeter_vouches(stay, now, p, "art_mean")

    def _ecg(self, stay: Stay, now: Bedside, p: Patterns) -> str | None:
        noisy_since, self.noise_since = self.noise_since, None
        if now.hr is None or stay.phase in ON_PUMP:
            return None
        line_is_bad = under(now.pulse_pressure, p.flat_pulse_pressure) or under(now.mean, p.live_line_mean)
        if line_is_bad and "line_open" not in self.since:
            return None
        if now.hr <= p.no_beat:
            has_pulse = _line_vouches(stay, now, p, "hr") or _oximeter_vouches(stay, now, p, "hr")
            return "leads_off" if has_pulse or stay.device_alarms.says(Event.LEADS_OFF, stay.now) else None
        if now.pulse is None or max(now.hr, now.pulse) < p.ecg_disagrees * min(now.hr, now.pulse):
            return None
        usual = stay.vitals.tracks["pulse"].typical or now.pulse
        unmoved = abs(now.pulse - usual) <= p.unmoved * usual and _keeps(stay, "art_sys", 1 - p.unmoved)
        if not (unmoved and _oximeter_vouches(stay, now, p, "hr")):
            return None
        self.noise_since = stay.now if noisy_since is None else noisy_since
        return "ecg_noise" if stay.now < self.noise_since + p.ecg_noise_lasts_s else None


def _probe(stay: Stay, now: Bedside, p: Patterns) -> str | None:
    """A saturation with no pulse behind it, while the line shows one."""
    if "spo2" not in stay.vitals.tracks or stay.phase in ON_PUMP or at_least(now.spo2, 90):
        return None
    if stay.device_alarms.says(Event.PROBE_OFF, stay.now):
        return "probe_off"
    pulse = stay.vitals.tracks.get("pulse")
    no_pulse = pulse is not None and pulse.last_valid is not None and not at_least(now.pulse, p.no_beat)
    return "probe_off" if no_pulse and _line_vouches(stay, now, p, "spo2") else None


def _mean_only(stay: Stay, now: Bedside) -> bool:
    """A monitor that can find no beats on a line stops giving its systolic, but goes on with the mean."""
    tracks = stay.vitals.tracks
    return "art_sys" in tracks and (now.systolic is None or not _in_step(stay, "art_sys", "art_mean"))


def _oximeter_vouches(stay: Stay, now: Bedside, p: Patterns, against: str) -> bool:
    tracks = stay.vitals.tracks
    pulse = tracks.get("pulse")
    if pulse is not None and pulse.last_valid is not None:
        steady = at_least(now.pulse, p.beating) and _keeps(stay, "pulse", p.steady_rate)
        if not (steady and _in_step(stay, "pulse", against)):
            return False
    elif now.spo2 is None:
        return False
    if "spo2" in tracks and tracks["spo2"].last_valid is not None:
        least = (tracks["spo2"].typical or 0) - p.steady_spo2_fall
        if not (at_least(now.spo2, max(least, p.witness_spo2)) and _in_step(stay, "spo2", against)):
            return False
    return _keeps(stay, "etco2", p.steady_etco2)


def _line_vouches(stay: Stay, now: Bedside, p: Patterns, against: str) -> bool:
    return (
        at_least(now.pulse_pressure, p.good_pulse_pressure)
        and at_least(now.diastolic, p.live_line_mean)
        and _in_step(stay, "art_sys", against)
        and _keeps(stay, "art_sys", p.steady_rate)
    )


def _keeps(stay: Stay, signal: str, share: float) -> bool:
    """It has not fallen below this share of its recent median. True of a signal with no current value."""
    value = stay.vitals.number(signal, stay.now)
    return value is None or value >= share * (stay.vitals.tracks[signal].typical or 0)


def _in_step(stay: Stay, witness: str, suspect: str) -> bool:
    """The witness is still reporting, and is not just the last value from before the trouble."""
    theirs, ours = stay.vitals.tracks[witness], stay.vitals.tracks[suspect]
    slower_by = (theirs.cadence.usual or 0) - (ours.cadence.usual or 0)
    return ours.measured - theirs.measured <= min(LONGEST_LAG_S, max(IN_STEP_S, slower_by + IN_STEP_S / 2))
