"""`vigil model`."""

import os
import sys
from enum import StrEnum
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError, Refused
from models.language import catalogue
from ops.commands.common import JsonOption, StateOption, YesOption, emit, note, say

app = typer.Typer()
model = typer.Typer(help="Fetch, import and list language models, and train the forecasts.")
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


class Trainable(StrEnum):
    DETER = "deter"
    THEATRE = "theatre"


@model.command("train")
def train_model(
    name: Annotated[Trainable, typer.Argument(metavar="[deter|theatre]")] = Trainable.DETER,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=10**8, help="0 gives the shipped weights.")
    ] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write. Default: ./NAME-weights.")
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", envvar="VIGIL_DATA", help="Holds icu/eicu_demo and theatre.")
    ] = None,
    fine_tune: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Train the shipped DETER further on a recording.")
    ] = None,
    recalibrate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Fit only the shipped DETER's calibration to a recording."),
    ] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a forecast on the open data, or adapt DETER to your own recordings."""
    out = out or Path(f"{name}-weights")
    recording = fine_tune or recalibrate
    if fine_tune and recalibrate:
        raise InputError("give --fine-tune or --recalibrate, not both: fine-tuning also recalibrates")
    if recording and name is not Trainable.DETER:
        raise InputError("only deter can be fine-tuned or recalibrated")
    if not recalibrate and not all(map(find_spec, ("torch", "onnx", "onnxscript", "lightgbm"))):
        raise Refused("training needs the `train` extra: run `make train`, which installs it in .venv-train")
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: not a folder that you can write to")

    if recording:
        from models.training.adapt import adapt

        adapt(recording, out, seed, note, fine_tune=fine_tune is not None)
    elif data is None:
        raise InputError("name the folder of the open data with --data or VIGIL_DATA")
    else:
        import_module(f"models.training.{name}").train(data, out, seed, note)
    in_use = StateDir.locate(state).models / name
    if as_json:
        emit({"name": name, "path": str(out), "seed": seed, "install_as": str(in_use)})
    else:
        say(f"{out} holds the weights. Vigil uses them from its next start if that folder is {in_use}")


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
