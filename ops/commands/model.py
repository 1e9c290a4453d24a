"""`vigil model`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import Refused
from models.language import catalogue
from ops.commands.common import JsonOption, StateOption, YesOption, emit, note, say

app = typer.Typer()
model = typer.Typer(help="Fetch, import and list language models.")
app.add_typer(model, name="model")


@model.command("fetch")
def fetch_model(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help=f"One of {', '.join(catalogue.SOURCES)}.")
    ] = catalogue.DEFAULT,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Download a model from huggingface.co into your cache, unless it is there already."""
    from models.language.fetch import fetch

    path = fetch(name, note)
    in_use = catalogue.installed(StateDir.locate(state).models)[name]
    if in_use != path:
        note(f"{in_use} has the same name and is used instead")
    _report(name, path, as_json)


@model.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An instruction-tuned model in GGUF format.")],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Its name in the configuration. Default: the file's."),
    ] = None,
    yes: YesOption = False,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a GGUF file and copy it into the state's models folder."""
    from models.language.install import import_model

    root = StateDir.locate(state)
    target = root.models / catalogue.file_name(file.stem if name is None else name)
    if target.exists() and not yes:
        note(f"{target} exists. Replace it? [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused(f"{target} was kept; pass --yes to replace it")
    root.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    import_model(file, target, note)
    _report(target.stem, target, as_json)


@model.command("list")
def list_models(state: StateOption = None, as_json: JsonOption = False) -> None:
    """Show the models that are installed and those that can be fetched."""
    installed = catalogue.installed(StateDir.locate(state).models)
    names = [*catalogue.SOURCES, *sorted(installed.keys() - catalogue.SOURCES.keys())]
    if as_json:
        emit({"models": [_record(name, installed.get(name)) for name in names]})
        return
    width = max(map(len, names))
    for name in names:
        say(_line(name.ljust(width), installed.get(name)))


def _report(name: str, path: Path, as_json: bool) -> None:
    if as_json:
        emit(_record(name, path))
    else:
        say(_line(name, path))


def _record(name: str, path: Path | None) -> dict[str, object]:
    return {"name": name, "path": str(path) if path else None, "bytes": path.stat().st_size if path else None}


def _line(name: str, path: Path | None) -> str:
    if path is None:
        return f"{name}  not installed; run `vigil model fetch {name.strip()}`"
    return f"{name}  {path.stat().st_size / 1e6:.0f} MB  {path}"
