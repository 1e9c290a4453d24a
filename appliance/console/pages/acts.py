"""What anyone may do to a bed without signing in. Each act names the stay on screen at the keypress."""

from collections.abc import Awaitable, Callable
from functools import partial

from appliance.api import methods
from appliance.api.messages import Acknowledge, BedView, Move, SetPhase, StayRequest
from appliance.console.pages.base import Desk, Key
from appliance.console.pages.identity import identify
from appliance.console.pages.limits import choose_limits
from appliance.console.pages.question import Answer, Choice, Confirmation
from appliance.console.views import alarms

MOST_ALARMS_A_CALL = 100

Act = Callable[[Desk, BedView, str], None]


def acknowledge_key(desk: Desk, bed: BedView | None) -> Key:
    return Key("a", partial(_on_stay, _acknowledge, desk, bed), "Acknowledge")


def pressing_keys(desk: Desk, bed: BedView | None) -> list[Key]:
    """Those that the footer offers only while the bed calls for them, and then ahead of the rest."""
    suggested = bed.suggested_phase if bed else None
    in_doubt = bed and (bed.rival_patients or bed.ask_same_patient)
    return [
        Key("f", partial(_on_stay, _confirm_phase, desk, bed), f"To {suggested}" if suggested else ""),
        Key("r", partial(_on_stay, _rearm, desk, bed), "Re-arm" if bed and alarms.switched_off(bed) else ""),
        Key("i", partial(_on_stay, identify, desk, bed), "Identify" if in_doubt else ""),
    ]


def patient_keys(desk: Desk, bed: BedView | None) -> list[Key]:
    return [
        Key("c", partial(_on_stay, _change_phase, desk, bed), "Phase"),
        Key("l", partial(_on_stay, choose_limits, desk, bed), "Limits"),
        Key("m", partial(_on_stay, _move, desk, bed), "Move"),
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
    waiting = [alarm for alarm in sorted(bed.alarms, key=alarms.urgency) if alarm.state != "acknowledged"]
    seen = [alarm for alarm in waiting if alarm.kind != "monitor"][:MOST_ALARMS_A_CALL]
    if seen:
        request = Acknowledge(stay=stay, alarms=[alarm.id for alarm in seen])
        done = f"Acknowledged on {bed.bed}: {'; '.join(alarm.text for alarm in seen)}"
        desk.attempt(desk.link.call(methods.ACKNOWLEDGE, request), done)
    elif waiting:
        desk.say("The monitor's own alarms are acknowledged on the monitor.", "plain")
    else:
        desk.say(f"{bed.bed} has no alarm to acknowledge. On the list of beds, u finds one.", "plain")


def _phase(desk: Desk, bed: BedView, stay: str, phase: str) -> Answer:
    send = partial(desk.link.call, methods.SET_PHASE, SetPhase(stay=stay, phase=phase))
    return Answer(phase, send, f"{bed.bed}: the phase is now {phase}.")


def _change_phase(desk: Desk, bed: BedView, stay: str) -> None:
    phases = desk.state.unit.phases if desk.state.unit else []
    answers = [_phase(desk, bed, stay, phase) for phase in phases]
    start = phases.index(bed.phase) if bed.phase in phases else None
    desk.open(Choice(desk, bed, "Which phase? Alarm limits follow it.", answers, start))


def _confirm_phase(desk: Desk, bed: BedView, stay: str) -> None:
    if bed.suggested_phase is None:
        desk.say(f"No change of phase is suggested for {bed.bed}. Press c to choose one.", "plain")
    else:
        answer = _phase(desk, bed, stay, bed.suggested_phase)
        desk.attempt(answer.send(), answer.done)


def _rearm(desk: Desk, bed: BedView, stay: str) -> None:
    desk.attempt(desk.link.call(methods.REARM, StayRequest(stay=stay)), f"{bed.bed}: alarms are armed.")


def _move(desk: Desk, bed: BedView, stay: str) -> None:
    def send(to: str) -> Awaitable[object]:
        return desk.link.call(methods.MOVE, Move(stay=stay, bed=to))

    others = [other for other in desk.state.beds.values() if other.bed != bed.bed]
    answers = [
        Answer(
            f"{other.bed} ({f'occupied by {_who(other)}' if other.stay else 'empty'})",
            partial(send, other.bed),
            f"Moved {_who(bed)} from {bed.bed} to {other.bed}.",
        )
        for other in sorted(others, key=lambda other: other.stay is not None)
    ]
    if answers:
        desk.open(Choice(desk, bed, f"Move {_who(bed)}, with their history, to which bed?", answers, None))
    else:
        desk.say("There is no other bed.", "plain")


def _discharge(desk: Desk, bed: BedView, stay: str) -> None:
    question = f"Discharge {_who(bed)} from {bed.bed}? This clears the bed's values, alarms and proposals."
    send = partial(desk.link.call, methods.DISCHARGE, StayRequest(stay=stay))
    answer = Answer("Discharge", send, f"Discharged {_who(bed)} from {bed.bed}.")
    desk.open(Confirmation(desk, bed, question, answer))


def _who(bed: BedView) -> str:
    return bed.patient or "the unidentified patient"
