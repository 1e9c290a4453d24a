"""A role is data: the shape of roles.toml."""

import tomllib
from importlib.resources import files

from pydantic import PositiveFloat, PositiveInt, field_validator

from appliance.config.strict import Strict
from appliance.tools.registry import TOOLS
from drivers.clinical.phase import Phase


class AgentRole(Strict):
    """Its playbook holds its triggers and is its fallback."""

    name: str
    phases: tuple[Phase, ...]
    playbook: str
    tools: tuple[str, ...]
    action: str
    tool_calls: PositiveInt
    proposal_lasts_s: PositiveFloat
    prompt: str

    @field_validator("tools")
    @classmethod
    def _exist(cls, tools: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := set(tools) - TOOLS.keys():
            raise ValueError(f"there is no tool {min(unknown)}")
        return tools


def load_roles() -> list[AgentRole]:
    tables = tomllib.loads(files("appliance.agents").joinpath("roles.toml").read_text(encoding="utf-8"))
    return [AgentRole.model_validate({"name": name, **table}) for name, table in tables.items()]
