"""The locks, and `make setup` run on a copy of the project with a pip that only takes notes."""

import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.conftest import ROOT

LOCKS = sorted((ROOT / "requirements").glob("*.txt"))

# Answers for the environment's Python: notes each pip command, and makes a wheel when asked for one.
RECORDER = """#!/bin/sh
echo "$*" >> "$NOTES"
[ -z "$BROKEN" ] || { echo "ERROR: no route to the index"; exit 1; }
while [ $# -gt 0 ]; do
    [ "$1" != --wheel-dir ] || { echo "$CMAKE_ARGS" > "$2/llama.whl"; echo "  [40/80] Building"; }
    shift
done
"""
VENV = """import os, sys
os.makedirs(sys.argv[1] + "/bin")
for program in ("python", "pip"):
    os.symlink(os.environ["RECORDER"], sys.argv[1] + "/bin/" + program)
"""


def entries(lock):
    lines = lock.read_text().replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.lstrip().startswith("#")]


@pytest.mark.parametrize("lock", LOCKS, ids=lambda lock: lock.name)
def test_every_requirement_is_pinned_by_hash_and_names_no_host(lock):
    assert "://" not in lock.read_text()
    for entry in entries(lock):
        assert re.fullmatch(r"[\w.-]+==[\w.]+( ;[^-]+)?(\s+--hash=sha256:[0-9a-f]{64})+", entry)


def test_the_locks_satisfy_pyproject_and_leave_out_training():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = [
        *settings["build-system"]["requires"],
        *settings["project"]["dependencies"],
        *settings["project"]["optional-dependencies"]["dev"],
        *settings["dependency-groups"]["llama-build"],
    ]
    pins = [entry.split()[0].split("==") for lock in LOCKS for entry in entries(lock)]
    for requirement in map(Requirement, wanted):
        versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
        assert versions, f"{requirement} is not locked; run `make lock`"
        assert all(version in requirement.specifier for version in versions), "run `make lock`"
    assert "torch" not in dict(pins)


class Checkout:
    def __init__(self, folder):
        self.root = folder / "a checkout"
        for name in ("packaging/setup", "requirements"):
            shutil.copytree(ROOT / name, self.root / name)
        for name in ("Makefile", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        self.modules = folder / "modules"
        self.modules.mkdir()
        (self.modules / "venv.py").write_text(VENV)
        (self.modules / "ensurepip.py").touch()
        recorder = folder / "recorder"
        recorder.write_text(RECORDER)
        recorder.chmod(0o755)
        self.notes = folder / "notes"
        self.variables = {
            "PATH": os.environ["PATH"],
            "PYTHON": sys.executable,
            "PYTHONPATH": str(self.modules),
            "CXX": str(recorder),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "RECORDER": str(recorder),
            "NOTES": str(self.notes),
        }

    def setup(self, *arguments):
        self.notes.write_text("")
        command = ["make", "setup", *arguments]
        return subprocess.run(command, cwd=self.root, env=self.variables, capture_output=True, text=True)

    def steps(self, *arguments):
        """What pip was given in a successful set-up: a lock, the wheel or the checkout."""
        result = self.setup(*arguments)
        assert result.returncode == 0, result.stderr
        return [line.rpartition("/")[2] for line in self.notes.read_text().splitlines()]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


BUILD = ["llama-build.txt", "llama.txt", "llama.whl"]


def test_only_the_steps_whose_inputs_changed_run_again(checkout):
    assert checkout.steps() == ["vigil.txt", *BUILD, "a checkout"]
    assert checkout.steps() == []
    (checkout.root / "requirements/vigil.txt").touch()
    assert checkout.steps() == []
    with (checkout.root / "requirements/vigil.txt").open("a") as lock:
        lock.write("# changed\n")
    assert checkout.steps() == ["vigil.txt"]


def test_every_download_is_hash_checked_and_progress_is_shown(checkout):
    assert "compiled 40 of 80 files" in checkout.setup().stderr
    for command in checkout.notes.read_text().splitlines():
        assert "--no-deps" in command
        assert "--require-hashes" in command or " -r " not in command


def test_a_new_environment_reuses_the_wheel(checkout):
    checkout.steps()
    shutil.rmtree(checkout.root / ".venv")
    assert checkout.steps() == ["vigil.txt", "llama.whl", "a checkout"]


def test_each_set_of_flags_has_its_own_wheel_and_stays_in_force(checkout, tmp_path):
    checkout.steps()
    assert checkout.steps("CMAKE_ARGS=-DGGML_CUDA=ON") == BUILD
    assert checkout.steps() == []
    assert checkout.steps("CMAKE_ARGS=") == ["llama.whl"]
    flags = sorted(wheel.read_text().strip() for wheel in (tmp_path / "cache").rglob("*.whl"))
    assert flags == ["", "-DGGML_CUDA=ON"]


def test_a_failed_step_shows_its_cause_and_is_tried_again(checkout):
    result = checkout.setup("BROKEN=1")
    assert result.returncode != 0
    assert "no route to the index" in result.stderr
    assert checkout.steps()[0] == "vigil.txt"


@pytest.mark.parametrize(
    ("argument", "what"),
    [("PYTHON=false", "Python 3.11 or later"), ("CXX=absent", "C++ compiler"), ("NO_PIP=1", "venv module")],
)
def test_a_missing_prerequisite_is_named_with_its_command_before_any_work(checkout, argument, what):
    (checkout.modules / "sitecustomize.py").write_text(
        "import os, sys\nif 'NO_PIP' in os.environ: sys.modules['ensurepip'] = None"
    )
    result = checkout.setup(argument)
    line = result.stderr.splitlines()[0]
    assert result.returncode != 0
    assert what in line
    assert re.search("install it with: sudo (apt-get|dnf) install ", line)
    assert not (checkout.root / ".venv").exists()
