"""The file output: appending, rotation, slow readers and a disk that is full."""

import os
import resource
import signal
import subprocess
import time

import pytest
from harness import TcpClient, free_port, wait_until
from protocol import Decoder, assert_accounted, decode, of_type
from scenes import (
    assert_all_measured,
    file_source,
    pgm,
    random_frames,
    raw_source,
    synthetic,
    tcp,
    to_file,
)


def has_message(path, kind):
    return path.exists() and of_type(Decoder().feed(path.read_bytes()), kind)


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_a_second_run_appends(start, tmp_path, encoding):
    frames, path = random_frames(5, 16, 4), tmp_path / "results"
    start(raw_source(frames) | to_file("results", encoding=encoding)).finish(data=frames.tobytes())
    first = path.read_bytes()
    start(raw_source(frames) | to_file("results", encoding=encoding)).finish(data=frames.tobytes())

    assert path.read_bytes().startswith(first)
    for part in (first, path.read_bytes()[len(first) :]):
        assert_all_measured(decode(part, encoding), frames)


def test_sighup_starts_a_rotated_file_with_hello_and_loses_nothing(start, tmp_path):
    path, rotated = tmp_path / "results", tmp_path / "results.1"
    daemon = start(synthetic(fps=200) | to_file(path))
    wait_until(lambda: has_message(path, "frame"), "a frame")
    path.rename(rotated)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: has_message(path, "frame"), "a frame in the new file")
    daemon.stop()
    assert_accounted(
        decode(path.read_bytes()), first=assert_accounted(decode(rotated.read_bytes()))
    )


@pytest.mark.whole_pipeline
def test_without_a_rate_a_slow_reader_holds_the_run_back(start):
    daemon = start(
        synthetic(size="16x4", frames=2000) | to_file(queue_kb=1), stdout=subprocess.PIPE
    )
    daemon.wait_for_log("measuring")
    time.sleep(0.5)
    assert daemon.process.poll() is None
    messages = decode(daemon.process.stdout.read())
    daemon.wait()
    assert_accounted(messages, end=2000)
    assert not of_type(messages, "gap")


def test_without_a_rate_the_end_waits_for_the_reader(start):
    daemon = start(synthetic(frames=1000), stdout=subprocess.PIPE)
    daemon.wait_for_log("measured 1000 frames")
    time.sleep(2.5)  # Longer than clients are given.
    assert_accounted(decode(daemon.process.stdout.read()), end=1000)
    daemon.wait()


def test_with_a_rate_a_blocked_file_gets_a_gap_and_costs_no_client_a_frame(start):
    port = free_port()
    settings = synthetic(fps=400) | {"pipeline.ring_frames": 4096} | tcp(port) | to_file(queue_kb=4)
    daemon = start(settings, stdout=subprocess.PIPE)
    client = TcpClient(port, daemon)
    wait_until(lambda: client.read_until("status")["dropped"]["slow_client"], "the pipe to fill")
    daemon.process.terminate()
    messages = decode(daemon.process.stdout.read())
    daemon.wait()

    assert assert_accounted(messages) == assert_accounted(client.read_to_end(), first=None)
    assert "slow_client" in {gap["cause"] for gap in of_type(messages, "gap")}
    assert "slow_client" not in {gap["cause"] for gap in of_type(client.seen, "gap")}


@pytest.mark.parametrize("rate", [{}, {"fps": 5000}])
def test_sigterm_with_a_blocked_file_exits_1(start, rate):
    port = free_port()
    daemon = start(synthetic(**rate) | tcp(port) | to_file(queue_kb=4), stdout=subprocess.PIPE)
    client = TcpClient(port, daemon)

    def is_blocked():
        status = client.read_until("status")
        return status["dropped"]["slow_client"] if rate else not status["latency_us"]

    wait_until(is_blocked, "the pipe to fill")
    assert "were not written to standard output" in daemon.stop(1).log
    assert_accounted(client.read_to_end(), first=None)
    assert_accounted(decode(daemon.process.stdout.read()))


@pytest.mark.parametrize("rate", [{}, {"fps": 100}])
def test_a_closed_pipe_ends_the_run(start, rate):
    daemon = start(synthetic(**rate), stdout=subprocess.PIPE)
    daemon.process.stdout.readline()
    daemon.process.stdout.close()
    assert daemon.wait(1).log.count("cannot write to standard output: Broken pipe") == 1


def limit_file_size(daemon, size):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_a_full_disk_cuts_no_record_and_writing_resumes_with_a_gap(start, tmp_path, encoding):
    port, path = free_port(), tmp_path / "results"
    daemon = start(synthetic(fps=300) | tcp(port) | to_file(path, encoding=encoding, queue_kb=4))
    limit_file_size(daemon, 20011)
    client = TcpClient(port, daemon)
    wait_until(lambda: client.read_until("status")["dropped"]["output_error"], "an overflow")
    limit_file_size(daemon, resource.RLIM_INFINITY)
    daemon.wait_for_log("results again")
    daemon.stop(1)

    messages = decode(path.read_bytes(), encoding)
    assert assert_accounted(messages) == assert_accounted(client.read_to_end(), first=None)
    assert "output_error" in {gap["cause"] for gap in of_type(messages, "gap")}
    assert daemon.log.count("File too large") == 1 and "frames were lost while" in daemon.log


def test_without_a_rate_a_full_disk_exits_1_and_leaves_whole_records(start, tmp_path):
    frames = random_frames(300, 16, 4)
    daemon = start(raw_source(frames) | to_file("results"))
    limit_file_size(daemon, 20011)
    assert "cannot write to results: File too large" in daemon.finish(1, frames.tobytes()).log
    assert 50 < assert_accounted(decode((tmp_path / "results").read_bytes())) < 300


def test_a_path_that_cannot_be_opened_fails_at_the_start(start):
    log = start(synthetic() | to_file("no/such/folder")).finish(1).log
    assert "output.record.path: cannot open no/such/folder: No such file" in log


def test_a_fifo_without_a_reader_holds_up_no_other_output(start, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    port = free_port()
    daemon = start(synthetic(fps=100) | tcp(port) | to_file("fifo"))
    TcpClient(port, daemon).read_until("frame")
    with (tmp_path / "fifo").open("rb") as fifo:
        daemon.process.terminate()
        assert assert_accounted(decode(fifo.read())) > 0
    daemon.wait()


def test_a_blocked_log_holds_up_nothing(start):
    read_end, write_end = os.pipe()
    os.set_blocking(write_end, False)
    with pytest.raises(BlockingIOError):
        for _ in range(1 << 20):
            os.write(write_end, bytes(4096))
    os.set_blocking(write_end, True)

    daemon = start(synthetic(frames=50), stderr=write_end).finish()
    assert_accounted(daemon.messages(), end=50)
    os.close(read_end)
    os.close(write_end)


def test_a_batch_larger_than_the_queue_loses_nothing_on_a_healthy_disk(start):
    batch = {"pipeline.max_batch": 20, "pipeline.batch_wait_ms": 60000}
    line = {"roi.a.rect": "0,0,64,48", "roi.a.measure": "profile_x"}
    daemon = start(synthetic(fps=200, frames=20) | batch | line | to_file(queue_kb=1)).finish()
    assert_accounted(daemon.messages(), end=20)
    assert "slow_client" not in {gap["cause"] for gap in of_type(daemon.messages(), "gap")}


def test_a_last_line_that_is_not_ours_is_kept_and_does_not_swallow_hello(start, tmp_path):
    (tmp_path / "results").write_bytes(b'{"type":"note","se')
    start(synthetic(frames=1) | to_file("results")).finish()
    torn, _, rest = (tmp_path / "results").read_bytes().partition(b"\n")
    assert torn == b'{"type":"note","se'
    assert_accounted(decode(rest), end=1)


def test_the_fatal_error_is_logged_even_when_the_log_is_flooded(start):
    rois = {f"roi.r{i}.rect": "60,40,9,9" for i in range(2000)} | {"roi.bad.rect": "99,0,1,1"}
    daemon = start(file_source("-") | rois, stderr=subprocess.PIPE)
    daemon.feed(pgm(random_frames(1, 64, 48)[0]))
    time.sleep(0.3)  # The pipe fills, and then the log's queue.
    assert b"roi.bad.rect: has no pixel" in daemon.process.stderr.read()
    daemon.wait(78)
