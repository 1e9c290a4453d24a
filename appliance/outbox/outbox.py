"""The outbox folder: one file for each resource, named by its proposal so that a repeat changes nothing."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path

from appliance.gate.statement import Statement
from appliance.outbox.fhir import observation
from appliance.store.files import write_durably
from appliance.tools.observation import WriteObservation


@dataclass(frozen=True)
class Outbox:
    folder: Path

    async def write_observation(self, action: WriteObservation, statement: Statement) -> str:
        name = f"Observation-{statement.proposal}.json"
        content = json.dumps(observation(action, statement), indent=2, ensure_ascii=False) + "\n"
        await asyncio.to_thread(write_durably, self.folder / name, content.encode())
        return "Signed, recorded and written to the outbox."
