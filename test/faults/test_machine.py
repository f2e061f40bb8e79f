"""A machine that runs out of disk or descriptors, steps its clock, or whose camera stumbles."""

import errno
import mmap
import resource
import signal
import socket
from pathlib import Path

import pytest
from fake_camera import HEIGHT, WIDTH
from harness import PATIENCE_S, TcpClient, free_port, wait_until
from protocol import assert_accounted, decode, of_type
from scenes import random_frames, section, synthetic, tcp, to_file

YEAR_S = 365 * 86400


def test_a_disk_that_really_fills_costs_only_what_is_written_to_it(start, api, tmp_path):
    """A small file system that only the daemon has, with the results and the edits."""
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=8m none disk && exec "$@"'
    port = free_port()
    settings = synthetic(fps=200) | tcp(port) | to_file("disk/results", queue_kb=4) | api.settings
    settings |= section("daemon", state_dir="disk/state")
    daemon = start(settings, wrapper=["unshare", "-rm", "sh", "-c", script, "sh"])
    disk = Path(f"/proc/{daemon.process.pid}/cwd/disk")
    api.state = disk / "state"
    api.attach(daemon)
    client = TcpClient(port, daemon)
    api.put("rois/a", rect=[0, 0, 4, 4])

    with (disk / "results").open("rb") as results:
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(9 << 20))
        wait_until(lambda: client.read_until("status")["dropped"]["output_error"], "an overflow")
        assert "No space left" in api.put("rois/a", 500, rect=[0, 0, 5, 5])["error"]
        assert "rect = 0, 0, 4, 4" in (api.state / "edits.ini").read_text()
        (disk / "filler").unlink()
        daemon.wait_for_log("results again")
        api.put("rois/a", rect=[0, 0, 5, 5])
        daemon.stop(1)
        messages = decode(results.read())

    assert assert_accounted(messages) == assert_accounted(client.read_to_end(), first=None)
    assert "output_error" in {gap["cause"] for gap in of_type(messages, "gap")}
    assert "output_error" not in {gap["cause"] for gap in of_type(client.seen, "gap")}
    assert daemon.log.count("disk/results: No space left on device") == 1


def test_without_descriptors_it_measures_on_and_newcomers_wait(start, api, tmp_path):
    port, path = free_port(), tmp_path / "results"
    (tmp_path / "job.ini").write_text("")
    daemon = start(synthetic(fps=100) | tcp(port) | to_file(path) | api.settings, file="job.ini")
    api.attach(daemon)
    client = TcpClient(port, daemon)
    client.read_until("frame")
    pid, hard = daemon.process.pid, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, hard))

    with socket.create_connection(("127.0.0.1", port), PATIENCE_S) as late, api.connect() as web:
        web.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        daemon.wait_for_log("output live: cannot take another client: Too many open files")
        daemon.wait_for_log("http: cannot take another connection: Too many open files")
        (tmp_path / "job.ini").write_text("[roi a]\nrect = 0, 0, 4, 4\n")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_for_log("Too many open files; nothing has changed")
        daemon.wait_for_log("results: Too many open files; trying again")
        client.read_until("status")
        assert client.read_until("frame")["layout"] == 1

        resource.prlimit(pid, resource.RLIMIT_NOFILE, (hard, hard))
        assert late.recv(4096).startswith(b'{"type":"hello"')
        assert web.recv(4096).startswith(b"HTTP/1.1 ")
    assert api.reload()["layout"] == 2
    assert daemon.stop().log.count("cannot take another") == 2
    messages = decode(path.read_bytes())
    assert assert_accounted(messages) == assert_accounted(client.read_to_end(), first=None)
    assert "output_error" not in {gap["cause"] for gap in of_type(messages, "gap")}


def test_the_pages_port_in_use_is_a_failure_that_names_the_key(start, api):
    with socket.create_server(("127.0.0.1", 0)) as other:
        address = f"127.0.0.1:{other.getsockname()[1]}"
        daemon = start(synthetic() | api.settings | {"http.address": address}).finish(1)
    assert f"http.address: {address} is in use" in daemon.log


@pytest.mark.parametrize("step_s", [YEAR_S, -YEAR_S])
def test_a_step_of_the_wall_clock_shows_in_time_us_alone(start, build, api, tmp_path, step_s):
    """A timer on that clock would sleep for a year, or take its client for a year idle."""
    path, port = tmp_path / "step", free_port()
    path.write_bytes(bytes(8))
    env = {"LD_PRELOAD": str(build / "test/stepped_clock.so"), "CLOCK_STEP": str(path)}
    settings = synthetic(fps=50, stall_timeout_ms=60000) | tcp(port, delay_ms=100) | api.settings
    daemon = api.attach(start(settings, env=env))
    client = TcpClient(port, daemon)
    first = client.read_until("frame")

    def has_stepped(frame):
        offset_us = frame["time_us"] - frame["mono_us"] - first["time_us"] + first["mono_us"]
        return round(offset_us / 1e6 / step_s)

    with api.open("GET", "results") as stream, path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 8) as step:
            memoryview(step).cast("q")[0] = step_s
        wait_until(lambda: has_stepped(client.read_until("frame")), "the step")
        client.read_until("status")
        wait_until(lambda: any(map(has_stepped, of_type(decode(stream.readline()), "frame"))), "it")
    daemon.stop()

    frames = of_type(client.read_to_end(), "frame")
    assert_accounted(client.seen, first=None)
    steps = [*map(has_stepped, frames)]
    assert steps == sorted(steps) and {*steps} == {0, 1}
    starts_us = [frame["mono_us"] - frame["seq"] * 20000 for frame in frames]
    assert max(starts_us) - min(starts_us) <= 1
    assert {status["source"] for status in of_type(client.seen, "status")} == {"streaming"}


def test_a_camera_that_always_fails_a_query_works_and_its_refusals_are_doubted(start, camera):
    camera.plug_in(rate_errno=errno.EPIPE)
    source = section("source", path=camera.path, stall_timeout_ms=0, frames=1)
    doubtful = start(source | {"source.size": "10x10"}, env=camera.env)
    doubtful.wait_for_log("fails a query (Broken pipe), which may be why: -s: source.size: ")
    doubtful.stop()

    camera.deliver(random_frames(1, WIDTH, HEIGHT)[0], 0)
    assert_accounted(start(source | {"source.fps": 500}, env=camera.env).wait().messages(), end=1)
