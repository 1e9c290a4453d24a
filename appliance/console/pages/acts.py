"""What anyone may do to a bed without signing in. Each act names the stay on screen at the keypress."""

from collections.abc import Awaitable, Callable
from functools import partial

from appliance.api import methods
from appliance.api.messages import Acknowledge, BedView, Identify, SetPhase, StayRequest
from appliance.console.pages.base import Desk, Key
from appliance.console.pages.question import Answer, Choice, Confirmation
from appliance.console.views import alarms

MOST_ALARMS_A_CALL = 100

Act = Callable[[Desk, BedView, str], None]


def acknowledge_key(desk: Desk, bed: BedView | None) -> Key:
    return Key("a", partial(_on_stay, _acknowledge, desk, bed), "Acknowledge")


def patient_keys(desk: Desk, bed: BedView | None) -> list[Key]:
    return [
        Key("i", partial(_on_stay, _identify, desk, bed), "Identify" if bed and bed.rival_patients else ""),
        Key("c", partial(_on_stay, _change_phase, desk, bed), "Phase"),
        Key("d", partial(_on_stay, _discharge, desk, bed), "Discharge"),
    ]


def _on_stay(act: Act, desk: Desk, bed: BedView | None) -> None:
    if not desk.state.live:
        desk.say("Not done: there is no connection to the daemon.")
    elif bed is None or bed.stay is None:
        desk.say("There is no patient in this bed.")
    else:
        act(desk, bed, bed.stay)


def _acknowledge(desk: Desk, bed: BedView, stay: str) -> None:
    seen = [alarm for alarm in sorted(bed.alarms, key=alarms.urgency) if alarm.state != "acknowledged"]
    if not seen:
        desk.say(f"{bed.bed} has no alarm to acknowledge. On the list of beds, u finds one.", "plain")
        return
    del seen[MOST_ALARMS_A_CALL:]
    call = desk.link.call(methods.ACKNOWLEDGE, Acknowledge(stay=stay, alarms=[alarm.id for alarm in seen]))
    desk.attempt(call, f"Acknowledged on {bed.bed}: {'; '.join(alarm.text for alarm in seen)}")


def _change_phase(desk: Desk, bed: BedView, stay: str) -> None:
    def send(phase: str) -> Awaitable[object]:
        return desk.link.call(methods.SET_PHASE, SetPhase(stay=stay, phase=phase))

    phases = desk.state.unit.phases if desk.state.unit else []
    answers = [Answer(p, partial(send, p), f"{bed.bed}: the phase is now {p}.") for p in phases]
    start = phases.index(bed.phase) if bed.phase in phases else None
    desk.open(Choice(desk, bed, "Which phase? Alarm limits follow it.", answers, start))


def _identify(desk: Desk, bed: BedView, stay: str) -> None:
    async def send(patient: str) -> object:
        return await desk.link.call(methods.IDENTIFY, Identify(stay=stay, patient=patient))

    if not bed.rival_patients:
        desk.say(f"{bed.bed} has no identity conflict.", "plain")
        return
    ids = dict.fromkeys(filter(None, [bed.patient, *bed.rival_patients]))
    answers = [Answer(p, partial(send, p), f"{bed.bed}: the patient is {p}.") for p in ids]
    desk.open(Choice(desk, bed, "Which id is right? Check the wristband.", answers, None))


def _discharge(desk: Desk, bed: BedView, stay: str) -> None:
    who = bed.patient or "the unidentified patient"
    question = f"Discharge {who} from {bed.bed}? This clears the bed's values, alarms and proposals."
    send = partial(desk.link.call, methods.DISCHARGE, StayRequest(stay=stay))
    desk.open(
        Confirmation(desk, bed, question, Answer("Discharge", send, f"Discharged {who} from {bed.bed}."))
    )
