"""The base of everything that people write in TOML."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Strict(BaseModel):
    """A misspelt key is an error, never a setting that silently does nothing."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def overlay(base: dict[str, Any], site: dict[str, Any]) -> dict[str, Any]:
    """`base` with the site's keys laid over it, table by table."""
    merged = base | site
    for key in base.keys() & site.keys():
        if isinstance(base[key], dict) and isinstance(site[key], dict):
            merged[key] = overlay(base[key], site[key])
    return merged
