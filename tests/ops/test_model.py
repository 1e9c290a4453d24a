"""`vigil model`, run as a user would, with a stand-in for the hub on loopback."""

import filecmp
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

BIOMISTRAL = "/BioMistral/BioMistral-7B-GGUF/resolve/main/ggml-model-Q4_K_M.gguf"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubRequest)
        self.files = {}
        self.status_otherwise = 404
        self.requests = []
        self.agents = set()


class HubRequest(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append((self.command, self.path))
        self.server.agents.add(self.headers["User-Agent"])
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else self.server.status_otherwise)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1234"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_GET = do_HEAD

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with Hub() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    folder.mkdir()
    yield folder
    shutil.rmtree(folder)  # Copies of the model are large, and pytest keeps its folders.


@pytest.fixture
def start(home, hub):
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
    }

    def start(*arguments):
        command = [sys.executable, "-m", "ops", "model", *arguments, "--state", home / "state"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=variables, text=True, **pipes)

    return start


@pytest.fixture
def vigil(start):
    def vigil(*arguments, typed=""):
        process = start(*arguments)
        out, err = process.communicate(typed)
        assert "Traceback" not in err
        return process.returncode, out, err

    return vigil


def stored(home):
    """Every file under the home that could be taken for a model, or for part of one."""
    return [path for path in home.rglob("*") if path.suffix in (".gguf", ".partial", ".incomplete")]


def test_biomistral_is_fetched_once_and_then_needs_no_request(vigil, hub, home, language_model):
    hub.files[BIOMISTRAL] = language_model.read_bytes()
    target = home / ".cache/vigil/models/biomistral-7b.gguf"
    record = {"name": "biomistral-7b", "path": str(target), "bytes": language_model.stat().st_size}

    status, out, err = vigil("fetch", "--json")
    assert (status, json.loads(out)) == (0, record)
    assert "145 of 145 MB" in err
    assert stored(home) == [target]
    assert filecmp.cmp(target, language_model, shallow=False)
    assert {path for _, path in hub.requests} == {BIOMISTRAL}
    assert not any("agent/" in agent or "torch/" in agent for agent in hub.agents)

    hub.requests.clear()
    assert vigil("fetch", "--json") == (0, out, "")
    assert hub.requests == []


def test_two_fetches_at_once_download_once(start, hub, home, language_model):
    hub.files[BIOMISTRAL] = language_model.read_bytes()
    processes = [start("fetch"), start("fetch")]
    first, second = (process.communicate()[0] for process in processes)
    assert [process.returncode for process in processes] == [0, 0]
    assert first == second
    assert hub.requests.count(("GET", BIOMISTRAL)) == 1
    assert len(stored(home)) == 1


@pytest.mark.parametrize(
    ("name", "status", "files", "cause"),
    [
        ("biomistral-7b", 403, {}, "403 Forbidden"),
        ("smollm2-360m", 404, {}, "404 Not Found"),
        ("biomistral-7b", 404, {BIOMISTRAL: b"<html>Sign in to this network</html>"}, "not a GGUF file"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(vigil, hub, home, name, status, files, cause):
    hub.files, hub.status_otherwise = files, status
    exit_status, out, err = vigil("fetch", name)
    _announcement, line = err.splitlines()
    assert (exit_status, out, stored(home)) == (1, "", [])
    assert cause in line
    assert f"vigil model import FILE --name {name}" in line


def test_an_unknown_name_lists_the_known_ones(vigil, hub):
    status, _, err = vigil("fetch", "gpt")
    assert (status, hub.requests) == (2, [])
    assert "smollm2-135m" in err


def test_an_imported_model_is_listed_and_replaced_only_on_request(vigil, home, language_model):
    target = home / "state/models/ours.gguf"
    assert vigil("import", language_model, "--name", "ours")[0] == 0
    assert filecmp.cmp(target, language_model, shallow=False)

    listed = {model["name"]: model["path"] for model in json.loads(vigil("list", "--json")[1])["models"]}
    assert listed == {"biomistral-7b": None, "smollm2-135m": None, "smollm2-360m": None, "ours": str(target)}
    assert "vigil model fetch biomistral-7b" in vigil("list")[1]

    target.write_bytes(b"older")
    assert vigil("import", language_model, "--name", "ours")[0] == 1
    assert target.read_bytes() == b"older"
    assert vigil("import", language_model, "--name", "ours", typed="y\n")[0] == 0
    assert filecmp.cmp(target, language_model, shallow=False)


def test_a_cut_file_is_not_imported_over_a_whole_one(vigil, home, language_model):
    cut = home / "cut.bin"
    cut.write_bytes(language_model.read_bytes()[:-1000])
    assert vigil("import", language_model)[0] == 0
    status, _, err = vigil("import", cut, "--name", "smollm2-135m", "--yes")
    assert status == 2
    assert err.splitlines()[-1].startswith(f"vigil: {cut}: ")
    (kept,) = stored(home)
    assert filecmp.cmp(kept, language_model, shallow=False)


def test_a_missing_file_and_a_name_outside_the_folder_are_bad_input(vigil, home, language_model):
    for arguments in ([home / "absent.gguf"], [language_model, "--name", "../keys/x"]):
        status, _, err = vigil("import", *arguments)
        assert (status, len(err.splitlines()), stored(home)) == (2, 1, [])
