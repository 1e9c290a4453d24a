"""Asking for a patient's own limit, a suspension or comfort care. Each is a proposal until it is signed."""

import re
from functools import partial

from appliance.api import methods
from appliance.api.messages import (
    BedView,
    LimitView,
    ProposalView,
    ProposeLimit,
    ProposeSuspension,
    StayRequest,
)
from appliance.api.methods import Method, Request
from appliance.console.pages.base import Desk
from appliance.console.pages.question import Answer, Choice, Entry, Mistyped, Step
from appliance.console.views import limits

LONGEST_SUSPENSION_MIN = 30
# A comma before three digits could mark thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"-?[0-9]{1,9}(\.[0-9]{1,9}|,[0-9]{1,2})?")


def choose_limits(desk: Desk, bed: BedView, stay: str) -> None:
    minutes = f"Suspend alarms for how long? From 1 to {LONGEST_SUSPENSION_MIN} minutes."
    answers: list[Answer | Step] = [
        Step(
            "Suspend alarms for some minutes",
            Entry(desk, bed, minutes, "Minutes", partial(_suspend, desk, stay)),
        ),
        _proposing(desk, methods.PROPOSE_COMFORT_CARE, StayRequest(stay=stay), "Start comfort care"),
    ]
    for limit, row in zip(bed.limits, limits.rows(bed.limits), strict=True):
        question = (
            f"{limit.text} is now {limits.value(limit)} ({limits.ORIGINS[limit.origin]}). "
            "Type this patient's limit, or nothing to return to the standard one."
        )
        label = f"Limit in {limit.unit}" if limit.unit else "Limit"
        answers.append(Step(row, Entry(desk, bed, question, label, partial(_set, desk, stay, limit))))
    desk.open(Choice(desk, bed, "Change what? Nothing changes until it is signed.", answers, None))


def _suspend(desk: Desk, stay: str, typed: str) -> Answer:
    if not (typed.isdecimal() and 1 <= int(typed) <= LONGEST_SUSPENSION_MIN):
        raise Mistyped(f"Type a whole number from 1 to {LONGEST_SUSPENSION_MIN}.")
    return _proposing(desk, methods.PROPOSE_SUSPENSION, ProposeSuspension(stay=stay, minutes=int(typed)))


def _set(desk: Desk, stay: str, limit: LimitView, typed: str) -> Answer:
    if typed and not _NUMBER.fullmatch(typed):
        raise Mistyped("Type only a number, such as 60 or 0.5.")
    value = float(typed.replace(",", ".")) if typed else None
    return _proposing(desk, methods.PROPOSE_LIMIT, ProposeLimit(stay=stay, rule=limit.rule, limit=value))


def _proposing(
    desk: Desk, method: Method[Request, ProposalView], request: Request, label: str = ""
) -> Answer:
    return Answer(label, lambda: desk.propose(desk.link.call(method, request)), "")
