"""What Linux says of another process."""

import os
import re
from contextlib import suppress
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    """In all of its threads, and none of its children."""
    fields = _stat(Path(f"/proc/{pid}"))
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_memory_mb(pid: int) -> float:
    sizes = re.findall(r"^Vm(?:HWM|RSS):\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return max(map(int, sizes), default=0) * 1024 / 1e6


def is_busy(pid: int) -> bool:
    """Whether a thread is running or waiting for a core. Unlike CPU time, other load does not lower this."""
    with suppress(OSError):
        return any(_stat(thread)[0] == "R" for thread in Path(f"/proc/{pid}/task").iterdir())
    return False


def _stat(folder: Path) -> list[str]:
    return (folder / "stat").read_text().rpartition(")")[2].split()
