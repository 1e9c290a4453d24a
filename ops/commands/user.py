"""`vigil user`."""

import asyncio
import getpass
import sys
from typing import Annotated

import typer
from pydantic import ValidationError

from appliance.api import methods
from appliance.api.frames import first_problem
from appliance.api.messages import AddUser, Empty, UserView
from appliance.config.paths import StateDir
from drivers.clinical.errors import InputError
from ops.commands.common import JsonOption, StateOption, emit, say
from ops.commands.connect import ask_core

app = typer.Typer()
users = typer.Typer(help="Enrol and list the people who may sign.")
app.add_typer(users, name="user")


@users.command()
def add(
    user: Annotated[str, typer.Argument(help="The name to sign in with.")],
    role: Annotated[str, typer.Option(help="doctor, nurse, engineer or auditor.")],
    name: Annotated[str | None, typer.Option(help="The full name that signatures show.")] = None,
    state: StateOption = None,
    as_json: JsonOption = False,
) -> None:
    """Enrol someone, who types a password and a PIN. With no terminal, they are two lines of input."""
    password, pin = _secret("Password"), _secret("PIN")
    try:
        request = AddUser(user=user, name=name or user, role=role, password=password, pin=pin)
    except ValidationError as error:
        raise InputError(first_problem(error)) from None
    added = asyncio.run(ask_core(StateDir.locate(state), methods.ADD_USER, request))
    if as_json:
        emit(added.model_dump())
    else:
        say(f"Enrolled {_line(added)}")


@users.command("list")
def list_users(state: StateOption = None, as_json: JsonOption = False) -> None:
    """List everyone who is enrolled."""
    found = asyncio.run(ask_core(StateDir.locate(state), methods.LIST_USERS, Empty()))
    if as_json:
        emit(found.model_dump())
        return
    for line in [_line(user) for user in found.users] or ["Nobody is enrolled; use `vigil user add`."]:
        say(line)


def _line(user: UserView) -> str:
    return f"{user.user}: {user.name}, {user.role}, key {user.key_id}"


def _secret(label: str) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline(2000).rstrip("\r\n")
    try:
        secret, again = getpass.getpass(f"{label}: "), getpass.getpass(f"{label} again: ")
    except EOFError:
        raise typer.Abort from None
    if secret != again:
        raise InputError(f"{label}: the two entries differ")
    return secret
