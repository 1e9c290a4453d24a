"""A core that holds whatever a test puts in it, behind the real server and socket."""

import asyncio
import hashlib
import itertools
from contextlib import suppress
from pathlib import Path
from typing import Any

from appliance.api import messages as m
from appliance.api import methods
from appliance.api.server import Call, Server
from drivers.clinical.errors import Refused

USER, PASSWORD, PIN = "nurse", "quad dya pass", "2468"
ACTS = (
    methods.ACKNOWLEDGE,
    methods.SET_PHASE,
    methods.IDENTIFY,
    methods.DISCHARGE,
    methods.SAME_PATIENT,
    methods.MOVE,
    methods.REARM,
)
PHASES = ["induction", "pre-bypass", "bypass", "circulatory-arrest", "icu", "ward"]
UNITS = {"hr": "/min", "pulse": "/min", "rr": "/min", "spo2": "%", "temp": "°C", "troponin": "ng/L"}
NORMAL = {"hr": 72, "art_sys": 118, "art_dia": 64, "art_mean": 82, "spo2": 97, "rr": 14, "temp": 36.8}


def signals(age_s: float = 1, **values: float | None) -> dict[str, m.SignalView]:
    return {
        name: m.SignalView(
            value=value,
            unit=UNITS.get(name, "mmHg"),
            age_s=age_s,
            validity="stale" if value is None else "valid",
            source="monitor",
            label=name.replace("_", " "),
        )
        for name, value in values.items()
    }


def alarm(name: str, priority: str = "high", state: str = "active", **fields: Any) -> m.AlarmView:
    usual = {"kind": "alarm", "text": name, "age_s": 12}
    return m.AlarmView(id=name, rule=name, priority=priority, state=state, **usual | fields)


def proposal(name: str, bed: str | None = "ICU-1", **fields: Any) -> m.ProposalView:
    usual = {
        "revision": 1,
        "patient": bed and "P0001",
        "what": f"Record {name}",
        "why": f"Because of {name}",
        "text": f"Text of {name}\n\nMean pressure 58 mmHg [line], 36.8 °C",
        "editable": {"note": "Seen"},
        "roles": ["doctor", "nurse"],
        "expires_in_s": 900,
        "quiet": False,
        "has_model_view": False,
    }
    return m.ProposalView(id=name, bed=bed, **usual | fields)


def bed(number: int, **fields: Any) -> m.BedView:
    usual = {
        "bed": f"ICU-{number}",
        "setting": "icu",
        "stay": f"stay-{number}",
        "patient": f"P{number:04}",
        "phase": "icu",
        "signals": signals(**NORMAL),
        "news2": m.News2View(low=1, high=1, missing=[]),
    }
    return m.BedView(**usual | fields)


class Session:
    lapsed = False

    def expired(self) -> bool:
        return self.lapsed


class StandIn:
    def __init__(self, socket: Path) -> None:
        self.socket = socket
        self.beds = {view.bed: view for view in (bed(1), bed(2))}
        self.unit = m.UnitView(
            simulated=False,
            feeds=[],
            workers=[m.WorkerView(name="language", pid=41, state="ready", model="SmolLM2-135M", detail="")],
            faults=[],
            proposals=[],
            phases=PHASES,
            counts=m.Counts(**dict.fromkeys(m.Counts.model_fields, 0)),
        )
        self.acts: list[m.Message] = []
        self.signatures: list[m.Sign] = []
        self.sessions: list[Session] = []
        self.watches = 0
        self.silent = False
        self.numbers = itertools.count()
        self._wake = asyncio.Event()

    async def start(self) -> None:
        self._server = Server(1 << 20)
        self._server.route(methods.WATCH, self._watch)
        self._server.route(methods.SIGN_IN, self._sign_in)
        self._server.route(methods.SIGN_OUT, self._sign_out)
        self._server.route(methods.SIGN, self._sign)
        for method in ACTS:
            self._server.route(method, self._act)
        for method in (methods.PROPOSE_LIMIT, methods.PROPOSE_SUSPENSION, methods.PROPOSE_COMFORT_CARE):
            self._server.route(method, self._propose)
        await self._server.listen(self.socket)

    async def stop(self) -> None:
        await self._server.close()

    def put(self, *beds: m.BedView, **unit: Any) -> None:
        self.beds |= {view.bed: view for view in beds}
        self.unit = self.unit.model_copy(update=unit)
        self._wake.set()

    async def _watch(self, _: m.Empty, call: Call) -> m.Change:
        self.watches += 1
        numbers = self.numbers = itertools.count()
        sent: dict[str, m.BedView] = {}
        while True:
            if not self.silent:
                changed = [view for name, view in self.beds.items() if sent.get(name) != view]
                call.event(m.Change(number=next(numbers), unit=self.unit, beds=changed))
                sent = dict(self.beds)
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.3):
                    await self._wake.wait()

    async def _act(self, request: m.StayRequest, _: Call) -> m.Empty:
        if all(view.stay != request.stay for view in self.beds.values()):
            raise Refused("that stay has ended")
        self.acts.append(request)
        return m.Empty()

    async def _propose(self, request: m.StayRequest, call: Call) -> m.ProposalView:
        """The next heartbeat lists the proposal, so the reply comes first."""
        await self._act(request, call)
        view = next(view for view in self.beds.values() if view.stay == request.stay)
        made = proposal(f"change {len(self.acts)}", view.bed, editable={})
        self.beds[view.bed] = view.model_copy(update={"proposals": [*view.proposals, made]})
        return made

    async def _sign_in(self, request: m.SignIn, call: Call) -> m.UserView:
        if (request.user, request.password) != (USER, PASSWORD):
            raise Refused("wrong user or password")
        self.sessions.append(Session())
        call.connection.credentials = self.sessions[-1]
        return m.UserView(user=USER, name="Night Nurse", role="nurse", key_id="key")

    async def _sign_out(self, _: m.Empty, call: Call) -> m.Empty:
        call.connection.credentials = None
        return m.Empty()

    async def _sign(self, request: m.Sign, _: Call) -> m.Signed:
        waiting = [p for holder in (self.unit, *self.beds.values()) for p in holder.proposals]
        signable = [(p.id, p.revision, hashlib.sha256(p.text.encode()).hexdigest()) for p in waiting]
        if (request.proposal, request.revision, request.text_sha256) not in signable:
            raise Refused("that is not the text of an open proposal")
        if request.pin != PIN:
            raise Refused("wrong PIN")
        self.signatures.append(request)

        def rest(holder: m.BedView | m.UnitView) -> list[m.ProposalView]:
            return [p for p in holder.proposals if p.id != request.proposal]

        beds = [view.model_copy(update={"proposals": rest(view)}) for view in self.beds.values()]
        self.put(*beds, proposals=rest(self.unit))
        return m.Signed(audit_seq=7, outcome=f"Signed: {request.decision}.")
