"""Builds llama-cpp-python once for each version, set of flags and CPU, into the user's cache.

pip's own cache will not do: it ignores CMAKE_ARGS, and an older pip bypasses it when hashes are pinned.
"""

import fcntl
import os
import platform
import tempfile
from pathlib import Path

from steps import HERE, LOCKS, create_environment, digest, install_lock, pip, require_venv, run, say

_SOURCE = LOCKS / "llama.txt"
_TRIM = HERE / "llama-only.cmake"
_DEFINITIONS = "LLAVA_BUILD=OFF;LLAMA_OPENSSL=OFF"
_COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS")


def folder_for(cmake_args: str) -> Path:
    source = _SOURCE.read_text()
    version = source.split()[0].replace("==", "-")
    compiler = (os.environ.get(name, "") for name in _COMPILER_VARIABLES)
    key = digest(source, _TRIM.read_text(), _DEFINITIONS, cmake_args, *compiler, *platform.libc_ver(), _cpu())
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    return cache / "vigil" / "wheels" / f"{version}-{platform.machine()}-{key}"


def wheel_in(folder: Path) -> Path | None:
    return next(folder.glob("*.whl"), None)


def obtain(cmake_args: str) -> Path:
    folder = folder_for(cmake_args)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another set-up that is compiling llama.cpp")
            fcntl.flock(lock, fcntl.LOCK_EX)
        return wheel_in(folder) or _build(folder, cmake_args)


def _build(folder: Path, cmake_args: str) -> Path:
    require_venv()
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        tools = Path(temporary) / "tools"
        create_environment(tools)
        install_lock(tools, LOCKS / "llama-build.txt")
        options = ("--verbose", "--require-hashes", "--no-deps", "--no-build-isolation", "--no-cache-dir")
        run(
            "compiling llama.cpp, which takes some minutes and is done only once",
            pip(tools, "wheel", *options, "--no-binary=:all:", "--wheel-dir", temporary, "-r", _SOURCE),
            {
                "PATH": f"{tools / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}",
                "CMAKE_ARGS": cmake_args,
                "SKBUILD_CMAKE_DEFINE": f"{_DEFINITIONS};CMAKE_PROJECT_INCLUDE={_TRIM}",
                "CMAKE_BUILD_PARALLEL_LEVEL": os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL")
                or str(len(os.sched_getaffinity(0))),
            },
        )
        (built,) = Path(temporary).glob("*.whl")
        return built.replace(folder / built.name)


def _cpu() -> str:
    """The instruction sets of this CPU. The build uses them all, and would crash on a lesser one."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")
