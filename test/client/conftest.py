import contextlib
import os
import subprocess

import pytest
from api import Api
from harness import PATIENCE_S, free_port, wait_until
from programs import APART, Reader
from scenes import synthetic, tcp


@pytest.fixture(autouse=True)
def no_defaults(monkeypatch):
    """A test that names no daemon and no token must not find those of this machine."""
    monkeypatch.setenv("ROICAST_ADDRESS", os.devnull)
    monkeypatch.setenv("ROICAST_HTTP", "none")
    monkeypatch.setenv("ROICAST_TOKEN", "not-the-token-of-any-daemon")
    monkeypatch.delenv("ROICAST_TOKEN_FILE", raising=False)


@pytest.fixture
def roicastctl(build):
    return build / "client-asan/roicastctl"


@pytest.fixture
def ctl(roicastctl, tmp_path):
    """Runs it to its exit. Returns standard output, or after a failure standard error."""

    def run_ctl(*arguments, status=0, wrapper=(), **options):
        command = [*map(str, [*wrapper, roicastctl, *arguments])]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, timeout=PATIENCE_S, check=False, **options
        )
        assert result.returncode == status, result.stderr
        assert b"Sanitizer" not in result.stderr and b"runtime error" not in result.stderr
        return (result.stderr if status else result.stdout).decode()

    return run_ctl


@pytest.fixture
def launch(tmp_path):
    """Starts a Reader. None outlives the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *command: stack.enter_context(Reader(command, {}, tmp_path))


@pytest.fixture
def probe(build, launch):
    def start_probe(address, *fields):
        reader = launch(build / "client-asan/test/client/probe", address, *fields)
        reader.wait_for("opened")
        return reader

    return start_probe


@pytest.fixture
def api(tmp_path):
    return Api(tmp_path)


@pytest.fixture
def serve(start, api, tmp_path, monkeypatch):
    """Starts a synthetic beam with a TCP output and the API, which the environment then names."""
    port = free_port()

    def start_server(settings=None, text="", **output):
        (tmp_path / "job.ini").write_text(text)
        settings = synthetic(fps=200) | tcp(port, **output) | api.settings | (settings or {})
        daemon = api.attach(start(settings, file="job.ini"))
        wait_until(lambda: api.get("status")["frames"], "the first frame")
        monkeypatch.setenv("ROICAST_ADDRESS", f"127.0.0.1:{port}")
        monkeypatch.setenv("ROICAST_HTTP", f"127.0.0.1:{api.port}")
        monkeypatch.setenv("ROICAST_TOKEN", api.token)
        return daemon

    return start_server


@pytest.fixture
def apart(launch):
    """What to put before a command to run it in namespaces that are this test's own."""
    if subprocess.run([*APART, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    holder = launch(*APART, "sh", "-c", """echo '{"type":"ready"}'; exec cat""")
    holder.wait_for("ready")
    namespaces = ["--user", "--net", "--mount", "--preserve-credentials", "--wd=."]
    return ["nsenter", f"--target={holder.process.pid}", *namespaces]
