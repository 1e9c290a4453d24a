"""Conditions that are present or not. Each is None when nothing can be said either way."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

from appliance.alarms.bedside import Bedside, at_least, under
from appliance.alarms.policy import Patterns
from appliance.twin.stay import Stay
from drivers.clinical.device_alarm import Event, event_in
from drivers.clinical.phase import ON_PUMP, Phase

# A capnograph that reads zero this long after the last breath it saw has been taken off.
CO2_JUST_LOST_S = 120

_meaning = lru_cache(maxsize=256)(event_in)


@dataclass(slots=True)
class Findings:
    """What must have been there before it can be called lost."""

    has_pulsed: bool = False
    has_breathed: bool = False
    co2_at: float | None = None
    co2_lost: bool = False
    ventilation_due: bool = False

    def look(
        self, stay: Stay, now: Bedside, artefacts: Mapping[str, float], p: Patterns
    ) -> dict[str, bool | None]:
        rhythm = stay.vitals.value("rhythm", stay.now)
        said = _meaning(rhythm) if isinstance(rhythm, str) else None

        def reported(event: Event) -> bool:
            return said is event or stay.device_alarms.says(event, stay.now)

        leads_off = "leads_off" in artefacts
        rate = now.pulse if now.hr is None or leads_off else now.hr
        no_beats = now.hr is not None and now.hr <= p.no_beat
        calm = False if at_least(rate, p.no_beat + 1) or leads_off else None
        return {
            "asystole": ((no_beats or reported(Event.ASYSTOLE)) and not leads_off) or calm,
            "vf_vt": reported(Event.VF_VT) or (False if rhythm is not None and not no_beats else calm),
            "pulse_lost": self._pulse_lost(now, artefacts, p),
            "apnoea": self._apnoea(stay, now, p),
            "no_ventilation": self._no_ventilation(stay, now, p),
        }

    def _pulse_lost(self, now: Bedside, artefacts: Mapping[str, float], p: Patterns) -> bool | None:
        if "line_flush" in artefacts:
            return None
        if "line_open" in artefacts or "line_damped" in artefacts or at_least(now.flow, p.pump_on):
            return False  # Something else shows a circulation.
        if now.pulse_pressure is not None:
            flat = now.pulse_pressure < p.flat_pulse_pressure
        elif now.mean is not None:
            flat = now.mean <= p.open_line_mean
        else:
            return False if at_least(now.pulse, p.beating) else None
        # In an arrest, compressions or noise can leave a ripple on a line that has no pressure.
        flat |= under(now.mean, p.live_line_mean) and now.pulse is None and now.spo2 is None
        self.has_pulsed |= not flat and at_least(now.mean or now.systolic, p.live_line_mean)
        return flat and self.has_pulsed

    def _apnoea(self, stay: Stay, now: Bedside, p: Patterns) -> bool | None:
        """A rate does not excuse lost CO2: a ventilator that has come off still counts its breaths."""
        since_co2 = math.inf if self.co2_at is None else stay.now - self.co2_at
        proved = since_co2 > p.breathing_proved_s and at_least(now.spo2, p.breathing_spo2)
        if at_least(now.etco2, p.no_co2):
            self.co2_at, self.co2_lost = stay.now, False
        elif now.etco2 is not None and since_co2 <= CO2_JUST_LOST_S:
            self.co2_lost = True
        elif proved:
            self.co2_lost = False
        breathing = now.rr is not None and now.rr > p.not_breathing
        self.has_breathed |= breathing or at_least(now.etco2, p.ventilating_co2)
        if self.co2_lost and now.etco2 is not None:
            return True
        if now.rr is not None:
            return self.has_breathed and not breathing
        return False if now.etco2 is not None or (proved and self.co2_at is not None) else None

    def _no_ventilation(self, stay: Stay, now: Bedside, p: Patterns) -> bool:
        """After bypass, ventilation has to be shown. Here no data is not good enough."""
        if stay.phase in ON_PUMP:
            self.ventilation_due = True
        elif stay.phase not in (Phase.SEPARATION, Phase.CLOSURE, Phase.TRANSFER):
            self.ventilation_due = False
        elif self.ventilation_due:
            breathing = now.rr is not None and now.rr > p.not_breathing and not under(now.etco2, p.no_co2)
            self.ventilation_due = not (breathing or at_least(now.etco2, p.ventilating_co2))
        return self.ventilation_due
