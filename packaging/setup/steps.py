"""What the steps of set-up share. Set-up uses only the standard library, since nothing is installed yet."""

import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LOCKS = ROOT / "requirements"

_LINES_SHOWN_ON_FAILURE = 30
_COLLECTING = re.compile(r"Collecting (\S+)")
_INSTALLING = re.compile(r"Installing collected packages")
_COMPILED = re.compile(r"\s*\[(\d+)/(\d+)\] ")


class SetupError(Exception):
    """One line that says what failed and what to do."""


def say(text: str) -> None:
    print(f"setup: {text}", file=sys.stderr, flush=True)


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def require_venv() -> None:
    if not (importlib.util.find_spec("venv") and importlib.util.find_spec("ensurepip")):
        version = f"python3.{sys.version_info.minor}"
        raise _missing("Python's venv module", apt=f"{version}-venv", dnf=f"{version}-pip")


def require_compiler() -> None:
    chosen = shlex.split(os.environ.get("CXX", ""))[:1]
    if not any(map(shutil.which, chosen or ("c++", "g++", "clang++"))):
        raise _missing(
            f"the C++ compiler {chosen[0]}" if chosen else "a C++ compiler", apt="g++", dnf="gcc-c++"
        )


def create_environment(folder: Path) -> None:
    run(f"creating the {folder.name} environment", [sys.executable, "-m", "venv", folder])


def pip(environment: Path, *arguments: str | Path) -> list[str | Path]:
    return [environment / "bin" / "python", "-m", "pip", "--disable-pip-version-check", *arguments]


def install_lock(environment: Path, lock: Path) -> None:
    """Installs exactly what is listed, from wheels whose hashes match, so no package's build script runs."""
    command = pip(environment, "install", "--require-hashes", "--no-deps", "--only-binary=:all:", "-r", lock)
    run(f"installing {lock.relative_to(ROOT)}", command)


def run(what: str, command: Sequence[str | Path], variables: Mapping[str, str] | None = None) -> None:
    """Runs a command, showing its progress; its own output is shown only if it fails."""
    say(what)
    last: deque[str] = deque(maxlen=_LINES_SHOWN_ON_FAILURE)
    with subprocess.Popen(
        command,
        env={**os.environ, **(variables or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            last.append(line)
            if progress := _progress(line):
                say(f"  {progress}")
    if process.returncode != 0:
        sys.stderr.writelines(last)
        raise SetupError(f"{what} failed; the cause is above, and running it again resumes from this step")


def _progress(line: str) -> str | None:
    if package := _COLLECTING.match(line):
        return f"fetching {package[1]}"
    if _INSTALLING.match(line):
        return "unpacking"
    if compiled := _COMPILED.match(line):
        done, total = int(compiled[1]), int(compiled[2])
        if 20 * done // total > 20 * (done - 1) // total:
            return f"compiled {done} of {total} files"
    return None


def _missing(what: str, *, apt: str, dnf: str) -> SetupError:
    command = f"sudo dnf install {dnf}" if shutil.which("dnf") else f"sudo apt-get install {apt}"
    return SetupError(f"{what} is missing; install it with: {command}")
