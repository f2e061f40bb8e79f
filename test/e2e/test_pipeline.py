"""Batching, pacing, loss and its accounting, status, and stopping."""

import itertools
import re
import signal
import time

import pytest
from harness import TcpClient, free_port
from protocol import assert_accounted, of_type
from scenes import (
    assert_all_measured,
    assert_results,
    random_frames,
    raw_source,
    section,
    synthetic,
    tcp,
)

pytestmark = pytest.mark.whole_pipeline

FOREVER_MS = 60000


@pytest.mark.parametrize(
    ("ring", "batch", "wait_ms"), [(4, 10, 0), (7, 3, 5), (128, 10, 0), (33, 16, 1)]
)
def test_without_a_rate_every_frame_gets_its_own_result(start, ring, batch, wait_ms):
    frames = random_frames(401, 33, 7)
    keys = section("pipeline", ring_frames=ring, max_batch=batch, batch_wait_ms=wait_ms)
    daemon = start(raw_source(frames) | keys).finish(data=frames.tobytes())
    assert_all_measured(daemon.messages(), frames)
    assert f"batches of up to {min(batch, ring // 2)}\n" in daemon.log


def test_a_batch_waits_until_it_is_full_or_the_source_ends(start):
    frames, port = random_frames(6, 16, 4), free_port()
    keys = section("pipeline", max_batch=4, batch_wait_ms=FOREVER_MS)
    daemon = start(raw_source(frames) | keys | tcp(port))
    daemon.feed(frames[:3].tobytes())
    client = TcpClient(port, daemon)
    client.read_until("status")
    assert not of_type(client.seen, "frame")

    daemon.feed(frames[3:].tobytes())
    client.read_until("frame", seq=3)
    assert client.read_until("status")["frames"] == 4
    daemon.finish()
    assert_all_measured(client.read_to_end(), frames)


@pytest.mark.parametrize("wait_ms", [0, 300])
def test_a_batch_that_is_not_full_leaves_after_its_wait(start, wait_ms):
    frames, port = random_frames(1, 16, 4), free_port()
    daemon = start(raw_source(frames) | section("pipeline", batch_wait_ms=wait_ms) | tcp(port))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    frame = client.read_until("frame")
    assert time.monotonic() * 1e6 - frame["mono_us"] >= wait_ms * 1000


def test_frames_carry_their_due_time_and_none_comes_early(start):
    port, before_us = free_port(), time.time() * 1e6
    daemon = start(synthetic(fps=62.5) | tcp(port))
    client = TcpClient(port, daemon)
    for _ in range(20):
        frame = client.read_until("frame")
        assert frame["mono_us"] <= time.monotonic() * 1e6
        assert before_us < frame["time_us"] <= time.time() * 1e6

    for a, b in itertools.pairwise(of_type(client.seen, "frame")):
        assert b["mono_us"] - a["mono_us"] == 16000 * (b["seq"] - a["seq"])
    hello = of_type(client.seen, "hello")[-1]
    assert (hello["fps"], hello["timestamp_source"]) == (62.5, "due")


def test_overload_drops_the_newest_frames_and_accounts_for_each(start, tmp_path):
    frames = random_frames(7, 128, 64)
    frames.tofile(tmp_path / "raw")
    source = raw_source(frames, "raw", loop="yes", fps=1000000, frames=3000)
    rois = {f"r{i}": {"rect": (0, 0, 128, 64)} for i in range(8)}
    settings = source | {f"roi.{name}.rect": "0,0,128,64" for name in rois}
    settings |= {"pipeline.ring_frames": 4, "pipeline.simd": "no"}
    daemon = start(settings | section("output.o", type="file", path="-", queue_kb=65536)).finish()

    messages = daemon.messages()
    assert_accounted(messages, end=3000)
    assert "ring_full" in {gap["cause"] for gap in of_type(messages, "gap")}
    assert messages[-1]["frames"] == len(of_type(messages, "frame"))
    assert_results(messages[:200], frames, rois)
    assert "dropped because the ring was full" in daemon.log


def test_frames_that_fell_due_while_the_daemon_was_suspended_are_a_gap(start):
    port = free_port()
    daemon = start(synthetic(fps=50) | tcp(port))
    client = TcpClient(port, daemon)
    client.read_until("frame")
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(1.5)
    daemon.process.send_signal(signal.SIGCONT)

    gap = client.read_until("gap", cause="camera")
    assert client.read_until("status")["dropped"]["camera"] >= gap["count"]
    daemon.stop()
    assert_accounted(client.read_to_end(), first=None)


def test_status_and_the_log_give_the_latency_of_every_stage(start, backend):
    stages = {
        "cpu": ["capture", "batch_wait", "compute", "send", "total"],
        "cuda-mapped": ["capture", "batch_wait", "compute", "download", "send", "total"],
        "cuda-copy": ["capture", "batch_wait", "upload", "compute", "download", "send", "total"],
    }[backend]
    port = free_port()
    daemon = start(synthetic(fps=100) | tcp(port) | {"daemon.latency_log_s": 1})
    client = TcpClient(port, daemon)
    client.read_until("frame")
    client.read_until("status")
    status = client.read_until("status")

    assert list(status["latency_us"]) == stages
    for figures in status["latency_us"].values():
        assert 0 <= figures["p50"] <= figures["p99"] <= figures["p999"] <= figures["max"]
    assert status["latency_us"]["total"]["p50"] > 0
    assert (status["source"], status["late"], status["timing_skipped"]) == ("streaming", 0, 0)
    assert status["frames"] == of_type(client.seen, "frame")[-1]["seq"] + 1
    line = "".join(rf" {stage} \d+/\d+/\d+/\d+" for stage in stages)
    assert re.search(rf"latency in us, p50/p99/p99.9/max:{line}\n", daemon.stop().log)

    hello = of_type(client.seen, "hello")[-1]
    assert (hello["backend"], hello["pinned"]) == (backend.split("-")[0], backend != "cpu")


def test_a_silent_source_shows_as_stalled_and_recovers(start):
    frames, port = random_frames(1, 16, 4), free_port()
    daemon = start(raw_source(frames, stall_timeout_ms=1200) | tcp(port))
    daemon.feed(frames.tobytes())
    client = TcpClient(port, daemon)
    client.read_until("status", source="stalled")
    assert client.read_until("status", source="stalled")["latency_us"] == {}
    daemon.feed(frames.tobytes())
    client.read_until("status", source="streaming")
    assert daemon.finish().log.count("has stalled") == 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_frames_in_flight(start, number):
    frames, port = random_frames(4, 16, 4), free_port()
    daemon = start(raw_source(frames) | {"pipeline.batch_wait_ms": FOREVER_MS} | tcp(port))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes()[:-9])
    captured = 0
    while not captured:
        captured = "capture" in client.read_until("status")["latency_us"]
    client.read_until("status")
    daemon.stop(number=number)
    assert_all_measured(client.read_to_end(), frames[:3])
    assert client.read() is None and "partial" not in daemon.log


def test_a_signal_before_the_first_byte_is_a_clean_stop(start):
    daemon = start(section("source", type="file", path="-"))
    daemon.wait_for_log("back end")
    daemon.stop()


def test_run_changes_with_each_start(start):
    runs = {start(synthetic(frames=1)).finish().messages()[0]["run"] for _ in range(3)}
    assert len(runs) == 3
