"""A gas module reads zero both when the patient stops breathing and when no patient is attached to it."""

from drivers.protocols.ge_s5.alarms import says_apnoea
from drivers.protocols.values import Candidate

ATTACHED_FOR_S = 300
"""For this long after its last breath, a module's zero is an apnoea even if the chest still moves."""

_AIRWAY_RATES = ("co2.rr", "flow.rr")
_AIRWAY = (*_AIRWAY_RATES, "co2.et")


class Breathing:
    def __init__(self) -> None:
        self._last_breath: dict[str, int] = {}

    def settle(self, candidates: list[Candidate], co2_status: int, now: int) -> list[Candidate]:
        """An idle module's zeros give way to a real rate, and keep their own codes. In doubt they stand."""
        rates = {
            each.code: each.value
            for each in candidates
            if each.meaning is not None and each.meaning.signal == "rr"
        }
        for code in _AIRWAY_RATES:
            # A clock that was set back must not end the wait early, nor make it endless.
            if rates.get(code) or self._last_breath.get(code, now) > now:
                self._last_breath[code] = now
        if says_apnoea(co2_status) or not any(rates.values()):
            return candidates
        idle = {
            code.partition(".")[0]
            for code in _AIRWAY_RATES
            if rates.get(code) == 0
            and (code not in self._last_breath or now - self._last_breath[code] > ATTACHED_FOR_S)
        }
        return [
            each._replace(meaning=None)
            if each.code in _AIRWAY and each.code.partition(".")[0] in idle
            else each
            for each in candidates
        ]
