import pytest
import typer

from ops.commands.main import build, run
from tests.conftest import ROOT


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return [(" ".join(path), command)]
    return [leaf for name, child in command.commands.items() for leaf in leaves(child, (*path, name))]


COMMANDS = dict(leaves(typer.main.get_command(build())))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_the_shared_options_and_a_line_in_the_manual(name, capsys):
    assert run([*name.split(), "--help"]) == 0
    shown = capsys.readouterr().out
    assert COMMANDS[name].help and "--state" in shown and "--json" in shown
    assert f"`vigil {name}" in (ROOT / "docs" / "commands.md").read_text()


@pytest.mark.parametrize(
    "arguments", [["nonsense"], ["serve"], ["status", "--nonsense"], ["replay", "x"], ["audit"]]
)
def test_bad_usage_is_one_line_and_status_2(arguments, capsys):
    assert run(arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
