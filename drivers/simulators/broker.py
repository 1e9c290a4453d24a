"""A private Mosquitto broker on the loopback interface."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from drivers.clinical.errors import Refused

_HOST = "127.0.0.1"
_START_S = 15.0
_CONFIGURATION = """\
listener {port} {host}
allow_anonymous true
persistence false
set_tcp_nodelay true
max_queued_messages 100000
{settings}
"""
# The watcher ends its own process group when our end of its pipe closes, however we die.
# The kernel's parent-death signal would be lost when Mosquitto gives up root.
_WATCHED = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$0" -c "$1"'


def find_mosquitto() -> str | None:
    """The program's path. Debian puts it in /usr/sbin, which is not on an ordinary user's path."""
    return shutil.which("mosquitto") or shutil.which(
        "mosquitto", path=f"/usr/sbin{os.pathsep}/usr/local/sbin"
    )


@contextmanager
def mosquitto(port: int | None = None, settings: str = "") -> Iterator[int]:
    """Run a broker and yield its port, a free one unless given. `settings` end its configuration."""
    program = find_mosquitto()
    if program is None:
        raise Refused("Mosquitto is not installed; install it with: sudo apt-get install mosquitto")
    port = port or free_port()
    with ExitStack() as running:
        with tempfile.TemporaryDirectory(prefix="vigil-broker-") as folder:
            configuration = Path(folder, "mosquitto.conf")
            configuration.write_text(_CONFIGURATION.format(host=_HOST, port=port, settings=settings))
            # Leaving the process's context closes the pipe and waits for the broker to end.
            broker = running.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHED, program, configuration],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            )
            running.callback(broker.kill)
            _wait_until_listening(broker, port)
        yield port


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return int(probe.getsockname()[1])


def _wait_until_listening(broker: subprocess.Popen[bytes], port: int) -> None:
    deadline = time.monotonic() + _START_S
    while broker.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((_HOST, port), timeout=1):
            return
        time.sleep(0.02)
    raise Refused(f"Mosquitto did not start on {_HOST}:{port}")
