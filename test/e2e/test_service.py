"""Readiness and the watchdog, as systemd would see them; and the choice of back end."""

import socket
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S
from scenes import synthetic


class Manager:
    def __init__(self, folder):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(folder / "notify"))
        self.socket.settimeout(PATIENCE_S)
        self.env = {"NOTIFY_SOCKET": str(folder / "notify"), "WATCHDOG_USEC": "1000000"}

    def read_until(self, prefix):
        seen = []
        while not (seen and seen[-1].startswith(prefix)):
            seen.append(self.socket.recv(4096).decode())
            assert len(seen) < 400, seen
        return seen


@pytest.fixture
def manager(tmp_path_factory):
    return Manager(tmp_path_factory.mktemp("n"))  # A socket's path has to be short.


@pytest.mark.whole_pipeline
def test_ready_watchdog_status_and_stopping(start, manager):
    daemon = start(synthetic(fps=20), env=manager.env)
    for prefix in ("READY=1", "WATCHDOG=1", "STATUS=streaming; ", "WATCHDOG=1"):
        manager.read_until(prefix)
    daemon.process.terminate()
    assert "READY=1" not in manager.read_until("STOPPING=1")
    daemon.wait()


def test_neither_depends_on_a_camera(start, manager, tmp_path):
    start({"source.path": tmp_path / "absent"}, env=manager.env)
    for prefix in ("READY=1", "STATUS=reconnecting", "STATUS=reconnecting", "WATCHDOG=1"):
        manager.read_until(prefix)


def test_a_frozen_thread_starves_the_watchdog(start, manager, camera):
    camera.plug_in()
    daemon = start({"source.path": camera.path}, env=manager.env | camera.env)
    manager.read_until("WATCHDOG=1")
    camera.hang()
    daemon.wait_for_log("the capture thread does not respond")

    manager.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.read_until("what has been sent so far")
    manager.socket.settimeout(PATIENCE_S)
    assert "WATCHDOG=1" not in manager.read_until("STATUS") + manager.read_until("STATUS")


def test_a_failed_start_is_never_ready(start, manager):
    start(synthetic() | {"roi.a.rect": "900,900,1,1"}, env=manager.env).finish(78)
    assert "READY=1" not in manager.read_until("STOPPING=1")


def test_without_a_gpu_auto_says_why_and_cuda_fails(start):
    no_gpu = {"CUDA_VISIBLE_DEVICES": ""}
    daemon = start(synthetic(frames=1) | {"pipeline.backend": "auto"}, env=no_gpu).finish()
    assert "back end: cpu (" in daemon.log and "), because " in daemon.log
    daemon = start(synthetic(frames=1) | {"pipeline.backend": "cuda"}, env=no_gpu).finish(1)
    assert "the cuda back end cannot run" in daemon.log and daemon.out == b""


def test_self_test(command):
    lines = command("--self-test").out.decode().splitlines()
    assert lines[0].startswith("passed   cpu (")
    assert all(line.startswith(("passed   cuda (", "skipped  cuda: ")) for line in lines[1:])


def test_systemd_accepts_the_unit(program, tmp_path):
    unit = (Path(__file__).parents[2] / "systemd/roicast.service").read_text()
    (tmp_path / "roicast.service").write_text(unit.replace("/usr/local/bin/roicastd", str(program)))
    verify = ["systemd-analyze", "verify", tmp_path / "roicast.service"]
    result = subprocess.run(verify, capture_output=True, text=True, check=False)
    assert result.returncode == 0 and "roicast" not in result.stdout + result.stderr
