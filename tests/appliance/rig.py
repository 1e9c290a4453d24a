"""The real core in this process, on a clock that the test moves."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

from appliance.api.messages import Sign
from appliance.audit.reader import read_records
from appliance.clock import ManualClock
from appliance.config.load import build_config
from appliance.config.paths import StateDir
from appliance.daemon import views
from appliance.daemon.core import Core
from appliance.gate.proposal import Proposal
from appliance.identity.clinician import LockedKey
from appliance.store.files import writer_lock
from appliance.store.keys import StayKeys
from appliance.twin.stay import Scored
from appliance.workers.messages import Health
from drivers.clinical.reading import Report, make_reading
from models.language.messages import Completion

EPOCH = 1_800_000_000.0
NORMAL = {"hr": 75, "spo2": 98, "rr": 14, "art_sys": 120, "art_mean": 85, "temp": 37}
FULL = NORMAL | {"pulse": 75, "art_dia": 68, "etco2": 36}
PASSWORD, PIN = "correct horse", "2468"

_keys = {}


def key(role="doctor"):
    if role not in _keys:
        _keys[role] = LockedKey.create(f"a-{role}", f"A {role}", role, PASSWORD, PIN).unlock(PASSWORD)
    return _keys[role]


def report(
    values, *, bed="A", patient="P1", source="monitor", sent=None, measured=None, simulated=False, **more
):
    readings = tuple(
        make_reading(
            name, value, source=source, device_time=sent if measured is None else measured, arrival_time=0
        )
        for name, value in values.items()
    )
    return Report(
        source=source,
        readings=readings,
        device_time=sent,
        bed=bed,
        patient=patient,
        simulated=simulated,
        **more,
    )


def decision(proposal: Proposal, choice="approve", **changes):
    fields = {"revision": proposal.revision, "text_sha256": proposal.text_sha256, "pin": PIN} | changes
    return Sign(proposal=proposal.id, decision=choice, **fields)


def audit(state, *kinds):
    """The records of these kinds, decrypted."""
    keys, found = StayKeys(state.keys), []
    for record in read_records(state.audit_db):
        kind, stay = record.kind.decode(), record.stay.decode() or None
        if kind in kinds:
            body = json.loads(keys.unseal(stay, kind, record.body))
            found.append(
                SimpleNamespace(seq=record.seq, kind=kind, stay=stay, ref=record.ref.decode(), body=body)
            )
    return found


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        await asyncio.sleep(0.01)
    return result


class Rig:
    def __init__(self, core, state):
        self.core, self.state, self.clock = core, state, core.clock
        self.events = []
        core.monitoring.alarmed.add(lambda _, e: self.events.append((e.at, e.cause.rule, e.state)))

    def send(self, values, **about):
        self.core.deliver(report(values, **about))

    def stream(self, seconds, values, every=1, **about):
        """A message now and at each interval, ending `seconds` later with none sent at that moment."""
        for _ in range(round(seconds / every)):
            self.send(values, **about)
            self.clock.elapsed += every

    def wait(self, seconds):
        self.clock.elapsed += seconds
        self.core.tick()

    def forecast(self, risk, bed="A"):
        occupant = self.core.monitoring.occupants[bed]
        risks = {} if risk is None else {"deterioration_6h": risk}
        scored = Scored(occupant.stay.now // 300 * 300, risks, None if risks else "too little data")
        self.core.monitoring.add_forecast(occupant, scored)
        self.core.forecasting.scored(occupant, scored)

    def raised(self):
        return [rule for _, rule, state in self.events if state == "raised"]

    def acknowledge(self, bed="A"):
        self.core.monitoring.acknowledge(
            self.bed(bed).stay, [alarm.id for alarm in self.bed(bed).alarms], "test"
        )

    def phase(self, phase, bed="A"):
        self.core.monitoring.set_phase(self.bed(bed).stay, phase, "test")

    def of(self, rule):
        return [(at, state) for at, name, state in self.events if name == rule]

    def bed(self, name="A"):
        return next(bed for bed in views.status(self.core).beds if bed.bed == name)

    def alarms(self, name="A"):
        return {alarm.rule: alarm.state for alarm in self.bed(name).alarms}

    async def proposals(self, name="A"):
        self.core.review()
        return self.core.gate.of(self.bed(name).stay)

    async def hypotension(self, **about):
        self.stream(35, NORMAL | {"art_mean": 60}, **about)
        (proposal,) = await self.proposals(about.get("bed", "A"))
        return proposal

    async def audit(self, *kinds):
        await self.core.journal.committed()
        return audit(self.state, *kinds)

    def outbox(self):
        return [json.loads(path.read_text()) for path in sorted(self.state.outbox.glob("*.json"))]

    def script(self, answer):
        """Stand a function from prompt to reply in the language worker's place. Returns the prompts."""
        link, prompts = self.core.language, []

        async def call(method, job):
            if method.name == "forget":
                return prompts.append(job)
            prompts.append(job.prompt)
            reply = answer(job.prompt)
            reply = await reply if asyncio.iscoroutine(reply) else reply
            text = reply if isinstance(reply, str) else json.dumps(reply)
            return Completion(text=text, finished=True, prompt_tokens=1, cached_tokens=0, generated_tokens=1)

        link.call, link.state = call, "ready"
        link.health = Health(state="ready", model="scripted", device="cpu")
        link.ready.set()
        return prompts

    async def thought(self):
        self.core.review()
        await asyncio.wait_for(self.core.thinking.idle.wait(), 30)


def model(tool=None, draft=None, critique=None):
    """A scripted model: sound answers, with these fields changed."""

    def answer(prompt):
        if "thought" in prompt.grammar:
            return {"thought": "Look", "tool": "patient_read"} | (tool or {})
        if "rationale" in prompt.grammar:
            sound = {"rationale": "Pressure is falling.", "cause": "hypovolaemia", "step": "losses"}
            return sound | {"action": "fhir_observation_write"} | (draft or {})
        return {"review": "Sound", "flaw": "none", "novel": False, "confidence": 0.9} | (critique or {})

    return answer


@asynccontextmanager
async def rigged(folder, clock=None, setting="icu", **site):
    """Two beds, A and B, and no worker process."""
    beds = [{"name": name, "setting": setting} for name in "AB"]
    config = build_config({"beds": beds, "language_model": {"enabled": False}} | site)
    state = StateDir(folder)
    with writer_lock(state):
        core = Core(config, state, clock or ManualClock(EPOCH))
        core.analysis._arguments = None
        rig = Rig(core, state)
        async with core.running():
            yield rig
