"""The language models known by name, and where their files are kept. Nothing here uses the network."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from drivers.clinical.errors import InputError, Refused

DEFAULT = "biomistral-7b"
DEMO = "smollm2-135m"
SUFFIX = ".gguf"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


@dataclass(frozen=True, kw_only=True)
class Source:
    """A repository on huggingface.co. One without a `gguf` file is converted from its safetensors."""

    repository: str
    gguf: str | None = None


SOURCES = {
    DEFAULT: Source(repository="BioMistral/BioMistral-7B-GGUF", gguf="ggml-model-Q4_K_M.gguf"),
    DEMO: Source(repository="HuggingFaceTB/SmolLM2-135M-Instruct"),
    "smollm2-360m": Source(repository="HuggingFaceTB/SmolLM2-360M-Instruct"),
}


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "vigil" / "models"


def file_name(name: str) -> str:
    """The file that holds the model of this name in a models folder."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not a model name: use up to 100 letters, digits, '.', '_' and '-'")
    return name.removesuffix(SUFFIX) + SUFFIX


def find_model(name_or_path: str, state_models: Path) -> Path:
    """The file at that path, else the model of that name in the state's folder, else in the user's cache."""
    path = Path(os.path.expanduser(name_or_path))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if _is_file(path):
        return path.absolute()
    if not _NAME.fullmatch(name_or_path):
        raise Refused(f"no model file at {str(path)!r}; correct the path, or run `vigil model import FILE`")

    file = file_name(name_or_path)
    for folder in (state_models, user_cache()):
        if _is_file(folder / file):
            return folder / file
    name = file.removesuffix(SUFFIX)
    remedy = f"fetch {name}" if name in SOURCES else f"import FILE --name {name}"
    raise Refused(f"no model file {file} in {state_models} or {user_cache()}; run `vigil model {remedy}`")


def installed(state_models: Path) -> dict[str, Path]:
    """Every model that can be found by name, with the file that its name leads to."""
    return {
        path.stem: path
        for folder in (user_cache(), state_models)
        for path in folder.glob(f"*{SUFFIX}")
        if _NAME.fullmatch(path.name) and _is_file(path)
    }


def _is_file(path: Path) -> bool:
    """A folder that a service may not enter, such as a hidden home, holds no model for it."""
    try:
        return path.is_file()
    except OSError:
        return False
