"""The `vigil` command. Each command is a module here with a Typer `app`, imported when it is needed."""

import importlib
import os
import sys

import typer

from drivers.clinical.errors import InputError, Refused
from ops.commands.common import note

COMMANDS = (
    "demo",
    "serve",
    "console",
    "status",
    "doctor",
    "decode",
    "replay",
    "predict",
    "simulate",
    "record",
    "user",
    "model",
    "audit",
    "evaluate",
    "bench",
)


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

    @app.callback()
    def vigil() -> None:
        """Monitoring, forecasts and signed advice for operating theatres and ICUs."""

    for name in names:
        app.add_typer(importlib.import_module(f"ops.commands.{name}").app)
    return app


def run(arguments: list[str]) -> int:
    names = (arguments[0],) if arguments and arguments[0] in COMMANDS else COMMANDS
    try:
        status = build(names)(arguments or ["--help"], prog_name="vigil", standalone_mode=False)
        sys.stdout.flush()
    except InputError as error:
        return _fail(str(error), 2)
    except Refused as error:
        return _fail(str(error), 1)
    except typer.Abort:
        return _fail("cancelled", 1)
    except typer.TyperException as error:
        return _fail(f"{error.format_message()} Try --help.", 2)
    except BrokenPipeError:
        # The reader has what it wanted. Without this, Python complains as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int) -> int:
    note(f"vigil: {message}")
    return status


def main() -> None:
    sys.exit(run(sys.argv[1:]))
