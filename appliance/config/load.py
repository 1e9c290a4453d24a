"""From a TOML file to a `Config`, or to one line saying what is wrong and where."""

import codecs
import difflib
import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from appliance.alarms.policy import Rule, shipped_table
from appliance.config.model import Bed, Config, LanguageConfig, StorageConfig
from appliance.config.strict import overlay
from drivers.clinical.errors import InputError
from drivers.transports.settings import FeedSettings

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 8

_KEYS = sorted(
    {
        key
        for model in (Config, Bed, FeedSettings, LanguageConfig, StorageConfig, Rule)
        for key in model.model_fields
    }
)


def build_config(site: dict[str, Any]) -> Config:
    """The shipped policy with a site's keys laid over it."""
    return Config.model_validate(overlay(shipped_table(), site))


def load_config(path: Path) -> Config:
    text = _read(path)
    try:
        config = build_config(_lower_keys(tomllib.loads(text), 0))
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error, text)}") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        hint = '; use straight quotes (")' if re.search("[\u201c\u201d\u2018\u2019]", text) else ""
        raise InputError(f"{path}: {error}{hint}") from None
    if not config.beds:
        raise InputError(f"{path}: no beds; add a [[beds]] table with a name and a setting")
    return config


def _read(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: over the limit of {MAX_BYTES} bytes")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    return re.sub(r"\r\n?", "\n", text).replace("\u00a0", " ")


def _lower_keys(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [_lower_keys(item, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise ValueError(f"{key} is given twice, in different letter case")
        lowered[key.lower()] = _lower_keys(item, depth + 1)
    return lowered


def _explain(error: ValidationError, text: str) -> str:
    # A misspelt key also shows up as a missing one. The misspelling is the cause.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])[1:]
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        found = re.search(rf"^[ \t\[]*{re.escape(key)}\s*[=\].]", text, re.MULTILINE | re.IGNORECASE)
        line = f"line {len(text[: found.start() + 1].splitlines())}: " if found else ""
        close = difflib.get_close_matches(key, _KEYS, 1)
        if close == [key]:
            return f"{line}{place}: this key belongs under another table, or above the first"
        return f"{line}{place}: unknown key" + (f"; did you mean {close[0]}?" if close else "")
    cause = "this key is needed" if problem["type"] == "missing" else problem["msg"]
    cause = cause.removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause
