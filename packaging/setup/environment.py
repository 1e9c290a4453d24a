"""Brings a virtual environment up to date with the locks, doing only the steps whose inputs changed."""

import argparse
import json
import os
import sys
import tomllib
from pathlib import Path

import llama_wheel
from steps import (
    LOCKS,
    ROOT,
    SetupError,
    create_environment,
    digest,
    install_lock,
    pip,
    require_compiler,
    require_venv,
    run,
    say,
)


class Record:
    """The inputs of each finished step, kept in the environment so that they go when it goes."""

    def __init__(self, environment: Path) -> None:
        self._file = environment / "vigil-setup.json"
        try:
            self.steps: dict[str, str] = json.loads(self._file.read_text())
        except (OSError, ValueError):
            self.steps = {}

    def differs(self, step: str, inputs: str) -> bool:
        return self.steps.get(step) != inputs

    def finish(self, step: str, inputs: str) -> None:
        self.steps[step] = inputs
        self._file.write_text(json.dumps(self.steps, indent=2))


def set_up(environment: Path, extra: str | None) -> None:
    record = Record(environment)
    # Flags given once stay in force, so that a plain `make demo` does not undo a CUDA build.
    cmake_args = " ".join(os.environ.get("CMAKE_ARGS", record.steps.get("cmake_args", "")).split())
    wheels = llama_wheel.folder_for(cmake_args)
    needs_llama = record.differs("llama", wheels.name)
    if needs_llama and not llama_wheel.wheel_in(wheels):
        require_compiler()

    if not all((environment / "bin" / program).exists() for program in ("python", "pip")):
        require_venv()
        create_environment(environment)
        record.steps.clear()
        needs_llama = True

    lock = LOCKS / "vigil.txt"
    if record.differs("packages", packages := digest(lock.read_text())):
        install_lock(environment, lock)
        record.finish("packages", packages)

    if needs_llama:
        if Path("/dev/nvidiactl").exists() and "GGML_CUDA" not in cmake_args:
            say("this machine has an NVIDIA card; to use it, run: make setup CMAKE_ARGS=-DGGML_CUDA=ON")
        wheel = llama_wheel.obtain(cmake_args)
        run(f"installing {wheel}", pip(environment, "install", "--no-deps", "--force-reinstall", wheel))
        record.finish("cmake_args", cmake_args)
        record.finish("llama", wheels.name)

    if record.differs("vigil", project := digest(str(ROOT), _project_metadata(), extra or "")):
        target = ("-e", f"{ROOT}[{extra}]") if extra else ("--no-deps", "-e", str(ROOT))
        run("installing vigil", pip(environment, "install", "--no-build-isolation", *target))
        record.finish("vigil", project)
        say(f"{environment}/bin/vigil is ready")


def _project_metadata() -> str:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    return json.dumps([settings["project"], settings["tool"]["setuptools"]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--extra", help="also install this extra of pyproject.toml, which is not locked")
    arguments = parser.parse_args()
    try:
        set_up(arguments.environment, arguments.extra)
    except (SetupError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
