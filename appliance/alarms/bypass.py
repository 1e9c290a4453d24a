"""Following a bypass run. Looser limits are only ever suggested; the normal ones come back by themselves."""

from dataclasses import dataclass

from appliance.alarms.bedside import Bedside, at_least, under
from appliance.alarms.policy import Patterns
from appliance.twin.stay import Stay
from drivers.clinical.phase import ON_PUMP, Phase

_MAY_GO_ON = (Phase.INDUCTION, Phase.PRE_BYPASS, Phase.SEPARATION, Phase.CLOSURE)


@dataclass(slots=True)
class Bypass:
    """`supported` is whether this run has yet been seen to take over from the heart."""

    began: float | None = None
    supported: bool = False
    highest_flow: float = 0.0
    native_since: float | None = None
    hint: Phase | None = None
    hint_since: float = 0.0

    def suggestion(self, now: float, p: Patterns) -> Phase | None:
        return self.hint if now >= self.hint_since + p.suggest_after_s else None

    def rearm_at(self, stay: Stay, now: Bedside, p: Patterns) -> float | None:
        """When the normal limits are due back, if things stay as they are."""
        if stay.phase not in ON_PUMP:
            self.began, self.supported, self.highest_flow, self.native_since = None, False, 0.0, None
            return None
        if self.began is None:
            self.began = stay.now
        self.highest_flow = max(self.highest_flow, now.flow or 0)
        ejecting = _ejecting(now, p)
        # With a pump feed, pulsatility alone proves nothing: it may be partial bypass or a balloon pump.
        unsupported = ejecting and not at_least(now.flow, p.pump_on)
        native = _beating(now, p) and (unsupported or under(now.flow, p.pump_off))
        if not native:
            self.supported, self.native_since = True, None
            return None
        if self.native_since is None:
            self.native_since = stay.now
        due = self.native_since + (p.rearm_after_s if ejecting else p.rearm_pulseless_after_s)
        return due if self.supported else max(due, self.began + p.bypass_must_start_s)

    def suggest(self, stay: Stay, now: Bedside, p: Patterns) -> None:
        hint = self._hint(stay.phase, now, p)
        if hint != self.hint:
            self.hint, self.hint_since = hint, stay.now

    def _hint(self, phase: Phase, now: Bedside, p: Patterns) -> Phase | None:
        pumping = at_least(now.flow, p.pump_on)
        if phase in _MAY_GO_ON:
            pulseless = under(now.pulse_pressure, p.flat_pulse_pressure) and at_least(
                now.mean, p.live_line_mean
            )
            if now.flow is None:
                # Pressure with no pulse and no ventilation. A heart that has stopped holds no such pressure.
                return Phase.BYPASS if pulseless and under(now.etco2, p.no_co2) else None
            return Phase.BYPASS if pumping and (phase is not Phase.SEPARATION or pulseless) else None
        if phase is Phase.CIRCULATORY_ARREST:
            return Phase.REWARMING if pumping else None
        if phase not in ON_PUMP or now.flow is None:
            return None
        if _beating(now, p):
            weaning = _ejecting(now, p) and now.flow < p.weaning_share * self.highest_flow
            return Phase.SEPARATION if weaning else None
        return Phase.CIRCULATORY_ARREST if now.flow < p.pump_off <= self.highest_flow else None


def _beating(now: Bedside, p: Patterns) -> bool:
    """The ECG is asked first, because a balloon pump gives the oximeter a pulse. Any escape rhythm counts."""
    rate = now.pulse if now.hr is None else now.hr
    return (
        at_least(rate, p.beating / 2)
        if rate is not None
        else at_least(now.pulse_pressure, p.good_pulse_pressure)
    )


def _ejecting(now: Bedside, p: Patterns) -> bool:
    """It must not take ventilation to show this, or a forgotten ventilator would hide its own alarm."""
    perfusing = at_least(now.pulse, p.beating) or at_least(now.etco2, p.ventilating_co2)
    pulse_pressure = now.pulse_pressure
    if pulse_pressure is None:
        return perfusing
    return pulse_pressure >= (p.flat_pulse_pressure if perfusing else p.ejecting_pulse_pressure)
