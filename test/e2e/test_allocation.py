"""The real-time threads allocate nothing while frames flow. The CUDA stand-in checks its own."""

import re
from pathlib import Path

import numpy as np
import pytest
from fake_camera import BUFFER_ERROR, HEIGHT, WIDTH
from harness import TcpClient, UdpClient, free_port, wait_until
from reference import ALL_MEASURES
from scenes import file_source, pgm, random_frames, raw_source, section, synthetic, tcp, udp, y4m

REAL_TIME = ("capture", "process", "worker")


@pytest.fixture
def spied(start, build, camera, plugin, python_plugin, tmp_path):
    """Starts a daemon that does all it can, and returns a client and the allocations so far."""
    log = tmp_path / "allocations"

    def allocations():
        return [line for line in log.read_text().splitlines() if line.startswith(REAL_TIME)]

    def start_spied(source, width, height, corrects=False):
        port = free_port()
        settings = source | tcp(port, fields="mean", delay_ms=1)
        settings |= section(
            "roi.all", rect=(0, 0, width, height), measure=f"{ALL_MEASURES}, beam, bright"
        )
        settings |= plugin("count_above", "bright", level=9) | plugin("spectrum")
        settings |= section("roi.strip", rect=(0, 0, 8, 2), measure="spectrum, own")
        settings |= python_plugin("assert 7 not in roi.seq\nreturn {'own': roi.seq}")
        settings |= section("pipeline", threads=2, ring_frames=8, max_batch=3)
        settings |= section("daemon", trace_file="trace.json", log_level="debug")
        settings |= section("rule.odd", when="all.mean > 32767", clip_before=2, clip_after=1)
        settings |= section("calc.c", v="moving_std(hypot(all.x, reference(all.y)) ^ 1.5, 3)")
        if corrects:
            (tmp_path / "dark.pgm").write_bytes(pgm(np.ones((height, width), np.uint16)))
            settings["correction.dark"] = "dark.pgm"
        spy = f"{build}/test/allocation_spy.so {camera.env['LD_PRELOAD']}"
        daemon = start(settings, env=camera.env | {"LD_PRELOAD": spy, "ALLOCATION_LOG": str(log)})
        return daemon, TcpClient(port, daemon)

    return start_spied, allocations


@pytest.mark.parametrize("container", ["raw", "pgm"])
def test_on_a_stream_from_its_first_frame(spied, container):
    start, allocations = spied
    frames = random_frames(40, 300, 200)
    if container == "raw":
        source, data = raw_source(frames, full_scale=1000), frames.tobytes()  # Logs a warning.
    else:
        source, data = file_source("-"), b"".join(map(pgm, frames))
    daemon, client = start(source, 300, 200, corrects=True)
    daemon.feed(data[:100])
    daemon.wait_for_log("measuring")
    at_start = allocations()
    assert "capture calloc" in at_start

    daemon.feed(data[100:])
    client.read_until("frame", seq=39)
    assert allocations() == at_start
    assert container == "pgm" or "full scale" in daemon.log


@pytest.mark.parametrize("kind", ["synthetic", "exposed", "looped"])
def test_under_overload(spied, tmp_path, kind):
    start, allocations = spied
    frames = random_frames(3, 300, 200)
    frames.tofile(tmp_path / "frames.raw")
    looped = raw_source(frames, "frames.raw", loop="yes")
    source = looped if kind == "looped" else synthetic(size="300x200")
    source |= {"controls.exposure": 500} if kind == "exposed" else {}
    _, client = start(source | {"source.fps": 50000}, 300, 200)
    at_start = allocations()
    assert "capture calloc" in at_start

    client.read_until("gap", cause="ring_full")
    for _ in range(50):
        client.read_until("frame")
    assert allocations() == at_start


@pytest.mark.parametrize(("io", "chip"), [("mmap", None), ("userptr", None), ("mmap", 234)])
def test_on_a_camera_that_loses_and_damages_frames(spied, camera, io, chip):
    start, allocations = spied
    if chip:
        camera.plug_into_jetson(chip)
    else:
        camera.plug_in(padding=-2 * WIDTH % 64)
    source = section("source", path=camera.path, stall_timeout_ms=0, io=io)
    _, client = start(source, WIDTH, HEIGHT)
    frame = random_frames(1, WIDTH, HEIGHT)[0]
    camera.deliver(frame, 0)
    client.read_until("frame")
    at_start = allocations()
    assert "capture calloc" in at_start

    for seq in range(2, 80, 2):
        camera.deliver(frame, seq, BUFFER_ERROR if seq % 3 == 1 else 0)
        if seq % 3 != 1:
            client.read_until("frame", seq=seq)
    assert allocations() == at_start


def test_during_a_reload_on_the_process_thread(serve, api, build, plugin, tmp_path):
    log, frames = tmp_path / "allocations", random_frames(5, 24, 8)
    env = {"LD_PRELOAD": f"{build}/test/allocation_spy.so", "ALLOCATION_LOG": str(log)}
    daemon = serve(plugin("count_above", level=9), piped=frames, env=env)
    for width in (4, 8):
        daemon.feed(y4m(frames))
        api.put("rois/a", rect=f"0, 0, {width}, 4", measure="stats, count_above")
    daemon.finish(data=y4m(frames))
    threads = {line.split()[0] for line in log.read_text().splitlines()}
    assert "reload" in threads and "process" not in threads


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_on_the_loop_for_frames_that_leave_at_once(start, build, tmp_path, encoding):
    """Each second's status does allocate, so the frames are sent again if one came in between."""
    log, frames = tmp_path / "allocations", random_frames(10, 24, 8)
    env = {"LD_PRELOAD": f"{build}/test/allocation_spy.so", "ALLOCATION_LOG": str(log)}
    port, receiver = free_port(), UdpClient(encoding)
    daemon = start(raw_source(frames) | tcp(port, encoding=encoding) | udp(receiver), env=env)
    clients = [TcpClient(port, daemon, encoding), receiver]

    def allocates():
        before = log.read_text().count("roicastd ")
        for frame in frames:
            daemon.feed(frame.tobytes())
            for client in clients:
                client.read_until("frame")
        return log.read_text().count("roicastd ") > before

    assert allocates()
    wait_until(lambda: not allocates(), "ten frames without an allocation")


def test_on_lone_frames_which_wake_neither_capture_nor_the_loop(clocked, build, tmp_path):
    port, log = free_port(), tmp_path / "allocations"
    spy = {"preload": f"{build}/test/allocation_spy.so", "env": {"ALLOCATION_LOG": str(log)}}
    daemon = clocked(tcp(port, encoding="binary"), fps=50, **spy)
    client = TcpClient(port, daemon, "binary")

    def sleeps():
        texts = [
            path.read_text() for path in Path(f"/proc/{daemon.process.pid}").glob("task/*/status")
        ]
        found = (re.search(r"Name:\s(\S+).*\nvoluntary\S+\s(\d+)", text, re.S) for text in texts)
        return {match[1]: int(match[2]) for match in found}

    def allocations():
        return len(re.findall(r"(?m)^(capture|process) ", log.read_text()))

    for _ in range(10):
        client.read_until("frame")
    before, allocated = sleeps(), allocations()
    frames = [client.read_until("frame") for _ in range(50)]
    after = sleeps()
    assert [frame["seq"] - frames[0]["seq"] for frame in frames] == list(range(50))
    assert after["capture"] - before["capture"] < 40 and after["roicastd"] - before["roicastd"] < 40
    assert allocations() == allocated
