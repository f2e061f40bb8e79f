"""What systemd would see and hand over, scheduling, and the choice of back end."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S, TcpClient, free_port
from scenes import synthetic, tcp, to_file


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


SLOW_IMPORT = "print('importing')\nwhile not os.path.exists('go'): time.sleep(0.01)"


def test_a_slow_import_holds_up_only_the_frames(start, manager, api, python_plugin, tmp_path):
    settings = python_plugin('return {"one": np.ones(len(frames))}', top=SLOW_IMPORT)
    settings |= synthetic(fps=20) | {"roi.a.rect": "0, 0, 4, 4", "roi.a.measure": "own"}
    daemon = start(settings | api.settings | to_file("results.json"), env=manager.env)
    api.attach(daemon, ready="waiting for the plugins")
    assert "READY=1" not in manager.read_until("WATCHDOG=1")
    api.get("/healthz", 503)
    assert api.get("status")["source"] == "reconnecting"
    with api.connect() as edit:  # It waits its turn.
        edit.sendall(b"GET /api/v1/config HTTP/1.0\r\nHost: localhost\r\n\r\n")
        (tmp_path / "go").touch()
        assert b'"layout":1' in edit.makefile("rb").read()
    manager.read_until("READY=1")
    daemon.stop()
    assert b'"layout":0' not in (tmp_path / "results.json").read_bytes()


@pytest.mark.slow
def test_a_stop_does_not_wait_for_a_slow_import(start, python_plugin):
    settings = python_plugin("pass", top=SLOW_IMPORT) | synthetic()
    daemon = start(settings | {"roi.a.rect": "0, 0, 4, 4", "roi.a.measure": "own"})
    daemon.wait_for_log("importing")
    assert "error" not in daemon.stop().log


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


def activated_by(listeners):
    """Options for `start` that pass these named sockets as systemd does."""
    fds = [listener.fileno() for listener in listeners.values()]
    moves = " ".join(f"{3 + i}<&{fd}" for i, fd in enumerate(fds))
    assert min(fds) >= 3 + len(fds)
    return {
        "wrapper": ["bash", "-c", f'LISTEN_PID=$$ exec "$@" {moves}', "bash"],
        "env": {"LISTEN_FDS": str(len(fds)), "LISTEN_FDNAMES": ":".join(listeners)},
        "pass_fds": fds,
    }


def test_sockets_from_systemd_go_to_outputs_by_name_or_by_port(start):
    names = ("stray", "other", "live")
    listeners = {name: socket.create_server(("127.0.0.1", free_port())) for name in names}
    ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    early = socket.create_connection(("127.0.0.1", ports["live"]), PATIENCE_S)
    outputs = tcp(free_port()) | tcp(ports["other"], "second")
    daemon = start(synthetic(fps=50) | outputs, **activated_by(listeners))

    assert early.recv(15) == b'{"type":"hello"'
    TcpClient(ports["other"], daemon).read_until("frame")
    assert daemon.stop().log.count("systemd listens for it") == 2
    assert "the socket 'stray' from systemd is not used" in daemon.log


@pytest.mark.parametrize("is_journal", [True, False])
def test_lines_carry_priorities_only_into_the_journal(start, is_journal):
    stream = "$(stat -L -c %d:%i /proc/$$/fd/2)" if is_journal else "1:2"
    wrapper = ["bash", "-c", f'JOURNAL_STREAM={stream} exec "$@"', "bash"]
    clipped = start(synthetic(frames=1) | {"roi.a.rect": "0,0,99,9"}, wrapper=wrapper).finish()
    refused = start({"source.colour": 1}, wrapper=wrapper).finish(78)
    mark = (lambda priority: f"<{priority}>") if is_journal else (lambda _: "")
    log = "\n" + clipped.log + refused.log
    for priority, start_of_line in ((3, "-s: source: "), (4, "warning: "), (6, "measuring ")):
        assert f"\n{mark(priority)}{start_of_line}" in log


def threads_of(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    return {(task / "comm").read_text().strip(): int(task.name) for task in tasks}


def test_cpus_confine_the_threads_and_missing_ones_are_a_warning(start):
    cpu = max(os.sched_getaffinity(0))
    daemon = start(synthetic(fps=20) | to_file("out") | {"daemon.cpus": f"{cpu}, 1020-1023"})
    daemon.wait_for_log("measuring")
    threads = threads_of(daemon)
    own = [daemon.process.pid, *(threads[name] for name in ("capture", "log", "file"))]
    assert all(os.sched_getaffinity(thread) == {cpu} for thread in own)
    assert f"offline or not allowed; using {cpu}\n" in daemon.stop().log

    assert "any CPU is used" in start(synthetic(frames=1) | {"daemon.cpus": 1023}).finish().log


@pytest.mark.parametrize("cpus", ["a", "3-1", "1-", "-1", "1024", "1.5", ",", "0-1-2"])
def test_a_bad_list_of_cpus(command, cpus):
    assert "is not a list of CPUs" in command("-s", f"daemon.cpus={cpus}", "-t", status=78).log


def test_a_priority_that_is_not_allowed_is_a_warning(start):
    wrapper = ["prlimit", "--rtprio=0"]
    if subprocess.run([*wrapper, "chrt", "-f", "1", "true"], check=False).returncode == 0:
        wrapper += ["setpriv", "--bounding-set=-sys_nice"]
    daemon = start(synthetic(frames=3) | {"daemon.realtime_priority": 50}, wrapper=wrapper)
    assert "running at normal priority: Operation not permitted" in daemon.finish().log
    assert daemon.messages()[-1]["frames"] == 3
