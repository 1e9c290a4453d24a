"""Options and output that every command shares."""

import json
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

StateOption = Annotated[
    Path | None,
    typer.Option(
        "--state",
        metavar="DIR",
        help="The data directory. Default: $VIGIL_STATE, else your state folder.",
        show_default=False,
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]


def printable(text: str) -> str:
    """One line that cannot move the cursor, whatever a device or a file put in it."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def emit(value: object) -> None:
    """One line of JSON on standard output."""
    print(json.dumps(value, allow_nan=False))


def say(text: str) -> None:
    """One line of a result, for a person."""
    print(printable(text))


def note(text: str) -> None:
    """One line of progress or warning, on standard error."""
    print(printable(text), file=sys.stderr, flush=True)


def log_to_stderr(level: int) -> None:
    logging.basicConfig(level=level, format="vigil: %(message)s", stream=sys.stderr)
