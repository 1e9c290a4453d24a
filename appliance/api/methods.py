"""The core's methods: name, request, reply and who may call each."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Generic, TypeVar

from pydantic import BaseModel

from appliance.api import messages as m

Request = TypeVar("Request", bound=BaseModel)
Reply = TypeVar("Reply", bound=BaseModel)


class Access(Enum):
    ANYONE = auto()  # who can open the socket
    SIGNED_IN = auto()  # a clinician who has signed in on this connection
    OWNER = auto()  # root, or the system user that the core runs as


@dataclass(frozen=True)
class Method(Generic[Request, Reply]):
    name: str
    request: type[Request]
    reply: type[Reply]
    access: Access


STATUS = Method("status", m.Empty, m.Status, Access.ANYONE)
WATCH = Method("watch", m.Empty, m.Change, Access.ANYONE)
ACKNOWLEDGE = Method("acknowledge", m.Acknowledge, m.Empty, Access.ANYONE)
SET_PHASE = Method("set_phase", m.SetPhase, m.Empty, Access.ANYONE)
IDENTIFY = Method("identify", m.Identify, m.Empty, Access.ANYONE)
DISCHARGE = Method("discharge", m.StayRequest, m.Empty, Access.ANYONE)
SAME_PATIENT = Method("same_patient", m.SamePatient, m.Empty, Access.ANYONE)
MOVE = Method("move", m.Move, m.Empty, Access.ANYONE)
# These three only open a proposal, which changes nothing until it is signed.
PROPOSE_LIMIT = Method("propose_limit", m.ProposeLimit, m.ProposalView, Access.ANYONE)
PROPOSE_SUSPENSION = Method("propose_suspension", m.ProposeSuspension, m.ProposalView, Access.ANYONE)
PROPOSE_COMFORT_CARE = Method("propose_comfort_care", m.StayRequest, m.ProposalView, Access.ANYONE)
# Ends a suspension, comfort care and bypass limits.
REARM = Method("rearm", m.StayRequest, m.Empty, Access.ANYONE)
CAPTURE = Method("capture", m.Capture, m.Captured, Access.OWNER)
SIGN_IN = Method("sign_in", m.SignIn, m.UserView, Access.ANYONE)
SIGN_OUT = Method("sign_out", m.Empty, m.Empty, Access.ANYONE)
SIGN = Method("sign", m.Sign, m.Signed, Access.SIGNED_IN)
ADD_USER = Method("add_user", m.AddUser, m.UserView, Access.OWNER)
LIST_USERS = Method("list_users", m.Empty, m.Users, Access.OWNER)
CHECKPOINT = Method("checkpoint", m.Empty, m.CheckpointText, Access.OWNER)
