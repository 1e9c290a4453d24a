"""Safety rule 6: whether a message is about the patient of this stay."""

from dataclasses import dataclass, field
from enum import Enum, auto

CLAIM_LASTS_S = 600
MAX_CLAIMS = 16
HOSPITAL = "hospital"


class Verdict(Enum):
    SAME = auto()
    IDENTIFIED = auto()
    RIVAL = auto()
    ANOTHER_PATIENT = auto()


@dataclass(slots=True)
class Identity:
    """`claims` holds the id that each sender last gave, and when. `previous` had the bed before.

    `merged` are ids that the hospital has retired in favour of `patient`. `unsure` is set when a feed with
    no id has come back from a long silence, and `also_in` when another bed has the same patient.
    """

    patient: str | None
    previous: str | None = None
    claims: dict[str, tuple[str, float]] = field(default_factory=dict)
    overruled: dict[str, str] = field(default_factory=dict)
    merged: list[str] = field(default_factory=list)
    unsure: bool = False
    also_in: str | None = None

    def is_(self, patient: str) -> bool:
        return patient == self.patient or patient in self.merged

    def merge(self, surviving: str) -> None:
        if self.patient is not None and self.patient != surviving:
            self.merged = [*self.merged[-MAX_CLAIMS:], self.patient]
        self.claims = {s: (surviving if self.is_(p) else p, at) for s, (p, at) in self.claims.items()}
        self.patient = surviving

    def hear(self, patient: str | None, sender: str, now: float, quiet_s: float) -> Verdict:
        """`quiet_s` is how long the stay has had no message. A rival id is noted, and the stay goes on."""
        if patient is None or self.overruled.get(sender) == patient:
            return Verdict.SAME
        if self.patient is not None and patient in self.merged:
            patient = self.patient
        if self.patient is None:
            if quiet_s >= CLAIM_LASTS_S:
                return Verdict.ANOTHER_PATIENT
            self.patient = patient
            self._note(sender, patient, now)
            return Verdict.IDENTIFIED
        if patient != self.patient:
            backers = {name for name, claimed in self._live(now).items() if claimed == self.patient}
            alternating = f"{sender}\n{patient}"
            if self.overruled.get(alternating) == patient and backers:
                return Verdict.SAME
            # Ids that alternate are a dispute. A new stay for each would restart every alarm's delay.
            if sender in backers and (
                alternating in self._live(now) or (patient == self.previous and now < CLAIM_LASTS_S)
            ):
                sender = alternating
            elif sender in backers or not backers:
                return Verdict.ANOTHER_PATIENT
        self._note(sender, patient, now)
        return Verdict.SAME if patient == self.patient else Verdict.RIVAL

    def rivals(self, now: float) -> list[str]:
        return sorted({claimed for claimed in self._live(now).values() if claimed != self.patient})

    def decide(self, patient: str, now: float) -> None:
        """A person has said who is here. Senders that say otherwise are wrong until they change their id."""
        live = self._live(now)
        self.patient, self.unsure = patient, False
        self.overruled = {sender: claimed for sender, claimed in live.items() if claimed != patient}
        self.claims = {sender: (patient, now) for sender, claimed in live.items() if claimed == patient}

    def _live(self, now: float) -> dict[str, str]:
        """The hospital says a thing once, so its claim does not lapse."""
        return {
            name: claimed
            for name, (claimed, at) in self.claims.items()
            if now < at + CLAIM_LASTS_S or name == HOSPITAL
        }

    def _note(self, sender: str, patient: str, now: float) -> None:
        self.overruled.pop(sender, None)
        self.claims[sender] = patient, now
        if len(self.claims) > MAX_CLAIMS:
            del self.claims[min(self.claims, key=lambda name: self.claims[name][1])]
