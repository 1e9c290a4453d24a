"""The actions that change one patient's alarms. Each needs a signature."""

from pydantic import Field

from appliance.gate.proposal import Action
from appliance.identity.clinician import Role

LONGEST_SUSPENSION_MINUTES = 30


class SetLimit(Action):
    """With no `limit`, the standard one comes back."""

    kind = "set_limit"
    roles = (Role.DOCTOR, Role.NURSE)

    rule: str
    text: str
    comparison: str
    limit: float | None
    unit: str

    def describe(self) -> list[str]:
        if self.limit is None:
            return [f'Signing returns "{self.text}" to the standard limit for this patient.']
        limit = f"{self.comparison} {self.limit:g} {self.unit}".rstrip()
        return [f'Signing makes "{self.text}" alarm at {limit} for this patient, until the stay ends.']


class SuspendAlarms(Action):
    kind = "suspend_alarms"
    roles = (Role.DOCTOR, Role.NURSE)
    editable = ("minutes",)

    minutes: int = Field(ge=1, le=LONGEST_SUSPENSION_MINUTES)

    def describe(self) -> list[str]:
        return [
            f"Signing suspends this patient's alarms for {self.minutes} minutes.",
            "Asystole, VF or VT and loss of the arterial pulse still alarm. Recording goes on.",
        ]


class StartComfortCare(Action):
    kind = "start_comfort_care"
    roles = (Role.DOCTOR,)

    def describe(self) -> list[str]:
        return [
            "Signing stops ALL of Vigil's alarms and advice for this patient, asystole included,",
            "until someone re-arms the bed or the stay ends. Recording goes on.",
        ]
