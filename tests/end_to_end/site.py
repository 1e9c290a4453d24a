"""A real `vigil serve`, driven from outside as a site would drive it."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from appliance.config.paths import StateDir

VIGIL = str(Path(sys.executable).with_name("vigil"))


def vigil(*arguments, status=0, stdin=""):
    done = subprocess.run(
        [VIGIL, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == status, done.stderr
    return done


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Site:
    """Beds OR-1 and ICU-1, and one HL7 listener that routes by location."""

    def __init__(self, folder, *, model=None, simulated=False, more=""):
        self.state, self.port = StateDir(folder / "state"), free_port()
        self.config, self.log = folder / "site.toml", folder / "serve.log"
        self.config.write_text(
            f"simulated = {json.dumps(simulated)}\n"
            '[[beds]]\nname = "OR-1"\nsetting = "theatre"\n[[beds]]\nname = "ICU-1"\nsetting = "icu"\n'
            f'[[feeds]]\nprotocol = "hl7"\nlisten = "127.0.0.1:{self.port}"\n'
            + "[language_model]\n"
            + (f'model = "{model}"\n' if model else "enabled = false\n")
            + more
        )

    def run(self, *arguments, **options):
        return vigil(*arguments, "--state", self.state.root, **options)

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def bed(self, name):
        return next(bed for bed in self.status()["beds"] if bed["bed"] == name)

    def workers(self):
        return {worker["name"]: worker for worker in self.status()["workers"]}

    def ready(self):
        return all(worker["state"] == "ready" for worker in self.workers().values())

    def simulate(self, recording, bed, *more):
        self.run("simulate", recording, "--to", f"127.0.0.1:{self.port}", "--bed", bed, "--speed", 0, *more)

    @contextmanager
    def serving(self):
        with self.log.open("w") as log:
            command = [VIGIL, "serve", "--config", self.config, "--state", self.state.root]
            self.process = process = subprocess.Popen(command, stderr=log)
        try:
            eventually(lambda: "monitoring has started" in self.log.read_text() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            yield self
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
