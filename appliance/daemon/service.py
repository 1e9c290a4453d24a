"""The core's side of each API method."""

import asyncio
import base64

from appliance.api import messages as m
from appliance.api import methods
from appliance.api.records import FILE_RECORD, Filed
from appliance.api.server import Call, Server
from appliance.daemon import views
from appliance.daemon.broadcast import Broadcast
from appliance.daemon.core import Core
from appliance.identity.clinician import Clinician
from appliance.identity.directory import SignedIn
from drivers.clinical.errors import InputError, Refused
from drivers.clinical.record import Notice

MAX_REQUEST_BYTES = 64 * 1024
CHECKPOINT_WITHIN_S = 10


class Service:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.server = server = Server(MAX_REQUEST_BYTES)
        server.route(methods.STATUS, self._status)
        server.route(methods.WATCH, Broadcast(core).watch)
        server.route(methods.ACKNOWLEDGE, self._acknowledge)
        server.route(methods.SET_PHASE, self._set_phase)
        server.route(methods.IDENTIFY, self._identify)
        server.route(methods.DISCHARGE, self._discharge)
        server.route(methods.SAME_PATIENT, self._same_patient)
        server.route(methods.MOVE, self._move)
        server.route(methods.PROPOSE_LIMIT, self._propose_limit)
        server.route(methods.PROPOSE_SUSPENSION, self._propose_suspension)
        server.route(methods.PROPOSE_COMFORT_CARE, self._propose_comfort_care)
        server.route(methods.REARM, self._rearm)
        server.route(methods.CAPTURE, self._capture)
        server.route(FILE_RECORD, self._file_record)
        server.route(methods.SIGN_IN, self._sign_in)
        server.route(methods.SIGN_OUT, self._sign_out)
        server.route(methods.SIGN, self._sign)
        server.route(methods.ADD_USER, self._add_user)
        server.route(methods.LIST_USERS, self._list_users)
        server.route(methods.CHECKPOINT, self._checkpoint)

    async def _status(self, _: m.Empty, __: Call) -> m.Status:
        return views.status(self._core)

    async def _acknowledge(self, request: m.Acknowledge, call: Call) -> m.Empty:
        self._core.monitoring.acknowledge(request.stay, request.alarms, _actor(call))
        return m.Empty()

    async def _set_phase(self, request: m.SetPhase, call: Call) -> m.Empty:
        self._core.monitoring.set_phase(request.stay, request.phase, _actor(call))
        return m.Empty()

    async def _identify(self, request: m.Identify, call: Call) -> m.Empty:
        self._core.census.identify(request.stay, request.patient, _actor(call))
        return m.Empty()

    async def _discharge(self, request: m.StayRequest, call: Call) -> m.Empty:
        self._core.census.discharge(request.stay, _actor(call))
        return m.Empty()

    async def _same_patient(self, request: m.SamePatient, call: Call) -> m.Empty:
        self._core.census.same_patient(request.stay, _actor(call), same=request.same)
        return m.Empty()

    async def _move(self, request: m.Move, call: Call) -> m.Empty:
        self._core.census.move_by_hand(request.stay, request.bed, _actor(call))
        return m.Empty()

    async def _propose_limit(self, request: m.ProposeLimit, call: Call) -> m.ProposalView:
        proposal = self._core.care.propose_limit(request.stay, request.rule, request.limit, _actor(call))
        return views.proposal_view(self._core, proposal)

    async def _propose_suspension(self, request: m.ProposeSuspension, call: Call) -> m.ProposalView:
        proposal = self._core.care.propose_suspension(request.stay, request.minutes, _actor(call))
        return views.proposal_view(self._core, proposal)

    async def _propose_comfort_care(self, request: m.StayRequest, call: Call) -> m.ProposalView:
        return views.proposal_view(
            self._core, self._core.care.propose_comfort_care(request.stay, _actor(call))
        )

    async def _rearm(self, request: m.StayRequest, call: Call) -> m.Empty:
        self._core.care.rearm(request.stay, _actor(call))
        return m.Empty()

    async def _capture(self, request: m.Capture, call: Call) -> m.Captured:
        feed = next((feed for feed, _ in self._core.feeds if feed.name == request.feed), None)
        if feed is None:
            raise InputError(f"there is no feed {request.feed!r}")
        self._core.journal.record("feed.captured", request.model_dump(), actor=_actor(call))

        def tap(data: bytes) -> None:
            call.event(m.Captured(base64=base64.b64encode(data).decode()))

        feed.health.taps.append(tap)
        try:
            await asyncio.sleep(request.seconds)
        finally:
            feed.health.taps.remove(tap)
        return m.Captured(base64="")

    async def _file_record(self, notice: Notice, call: Call) -> Filed:
        stays = self._core.hospital.take(notice.model_copy(update={"source": _actor(call)}))
        await self._core.stored()
        return Filed(bed=stays[0].stay.bed if stays else None)

    async def _sign_in(self, request: m.SignIn, call: Call) -> m.UserView:
        call.connection.credentials = None
        signed_in = await self._core.directory.sign_in(request.user, request.password)
        call.connection.credentials = signed_in
        return _user(signed_in.key.clinician)

    async def _sign_out(self, _: m.Empty, call: Call) -> m.Empty:
        call.connection.credentials = None
        return m.Empty()

    async def _sign(self, request: m.Sign, call: Call) -> m.Signed:
        signed_in = call.connection.credentials
        if not isinstance(signed_in, SignedIn):
            raise Refused("sign in first")
        return await self._core.gate.sign(request, self._core.directory.key_for(signed_in, request.pin))

    async def _add_user(self, request: m.AddUser, call: Call) -> m.UserView:
        secrets = request.password, request.pin
        enrol = self._core.directory.enrol(
            request.user, request.name, request.role, *secrets, by=_actor(call)
        )
        return _user(await enrol)

    async def _list_users(self, _: m.Empty, __: Call) -> m.Users:
        return m.Users(users=[_user(clinician) for clinician in self._core.directory.clinicians()])

    async def _checkpoint(self, _: m.Empty, call: Call) -> m.CheckpointText:
        journal = self._core.journal
        journal.record("audit.checkpoint_exported", {}, actor=_actor(call))
        try:
            checkpoint = await asyncio.wait_for(journal.checkpoint(), CHECKPOINT_WITHIN_S)
        except TimeoutError:
            raise Refused(f"the audit cannot be written: {journal.trouble()}") from None
        return m.CheckpointText(text=checkpoint.text(), records=checkpoint.size)


def _actor(call: Call) -> str:
    """An act that needs no secret proves only the system user. Whoever is signed in may have walked away."""
    return f"uid:{call.connection.uid}"


def _user(clinician: Clinician) -> m.UserView:
    return m.UserView(user=clinician.user, name=clinician.name, role=clinician.role, key_id=clinician.key_id)
