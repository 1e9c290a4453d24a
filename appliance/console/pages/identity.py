"""Saying who is in a bed."""

from functools import partial

from appliance.api import methods
from appliance.api.messages import BedView, Identify, SamePatient
from appliance.console.pages.base import Desk
from appliance.console.pages.question import Answer, Choice, Entry, Mistyped


def identify(desk: Desk, bed: BedView, stay: str) -> None:
    """Ask whichever question the bed has open, the gravest first."""

    def named(patient: str) -> Answer:
        async def send() -> object:  # Built here, so that an id which is too long is reported like a refusal.
            return await desk.link.call(methods.IDENTIFY, Identify(stay=stay, patient=patient))

        if not patient:
            raise Mistyped("Type the id, or press Esc.")
        return Answer(patient, send, f"{bed.bed}: the patient is {patient}.")

    def same(label: str, done: str, *, yes: bool) -> Answer:
        send = partial(desk.link.call, methods.SAME_PATIENT, SamePatient(stay=stay, same=yes))
        return Answer(label, send, f"{bed.bed}: {done}")

    if bed.rival_patients:
        answers = [named(each) for each in dict.fromkeys(filter(None, [bed.patient, *bed.rival_patients]))]
        desk.open(Choice(desk, bed, "Which id is right? Check the wristband.", answers, None))
    elif bed.ask_same_patient:
        answers = [
            same("Yes, the same patient", "the stay goes on.", yes=True),
            same("No: start a new stay, without this one's history", "a new stay has begun.", yes=False),
        ]
        question = "The monitor has resumed after a long silence. Is this the same patient?"
        desk.open(Choice(desk, bed, question, answers, None))
    elif bed.patient is None:
        desk.open(Entry(desk, bed, "Who is this? Type the id on the wristband.", "Hospital id", named))
    else:
        desk.say(f"{bed.bed} has no question of identity.", "plain")
