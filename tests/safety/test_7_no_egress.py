"""Each guard lasts for the life of its process, so each is tried in one of its own, against our listeners."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.site import Site, eventually

WORKER = "from appliance.workers.sandbox import cut_off_network; cut_off_network()"
CORE = "from appliance.daemon.egress import Address, confine; confine([Address('{host}', {allowed})], [])"
ATTEMPTS = [
    "socket.create_connection(('127.0.0.1', {other}))",
    "socket.socket().connect(('127.0.0.1', {other}))",
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {other}))",
    "socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.1', {other}))",
    "import asyncio; asyncio.run(asyncio.open_connection('127.0.0.1', {other}))",
]


@pytest.fixture
def attempt():
    with socket.create_server(("127.0.0.1", 0)) as allowed, socket.create_server(("127.0.0.1", 0)) as other:

        def run(*code, host="127.0.0.1"):
            ports = {"allowed": allowed.getsockname()[1], "other": other.getsockname()[1]}
            program = "\n".join(["import socket", *code]).format(host=host, **ports)
            return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)

        yield run


@pytest.mark.parametrize("guard", [WORKER, CORE], ids=["worker", "core"])
@pytest.mark.parametrize("code", ATTEMPTS)
def test_an_address_that_is_not_configured_cannot_be_reached(attempt, guard, code):
    assert "PermissionError" in attempt(guard, code).stderr


def test_without_a_guard_the_same_attempt_succeeds(attempt):
    assert attempt(ATTEMPTS[0]).returncode == 0


def test_a_workers_children_are_cut_off_too_but_unix_sockets_work(attempt):
    child = "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import socket; socket.socket()'])"
    done = attempt(WORKER, "socket.socket(socket.AF_UNIX).close()", child)
    assert done.returncode == 0 and "PermissionError" in done.stderr


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_core_reaches_what_is_configured(attempt, host):
    assert attempt(CORE, "socket.create_connection(('{host}', {allowed}))", host=host).returncode == 0


def test_the_core_looks_up_no_other_name(attempt):
    assert "PermissionError" in attempt(CORE, "socket.getaddrinfo('localhost', {other})").stderr


def test_every_thread_of_the_running_workers_has_one_more_filter_than_the_core(tmp_path, language_model):
    def filters(pid):
        files = Path(f"/proc/{pid}/task").glob("*/status")
        return {int(file.read_text().partition("Seccomp_filters:")[2].split()[0]) for file in files}

    with Site(tmp_path, model=language_model).serving() as site:
        eventually(site.ready)
        (inherited,) = filters(site.process.pid)
        assert [filters(worker["pid"]) for worker in site.workers().values()] == [{inherited + 1}] * 2
