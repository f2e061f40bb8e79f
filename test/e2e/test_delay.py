"""delay_ms. A frame's earliest time can be asserted on any machine; its latest is make bench's."""

import re
import signal
import socket
import struct
import time

import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, UdpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from scenes import (
    assert_all_measured,
    random_frames,
    raw_source,
    section,
    synthetic,
    tcp,
    to_file,
    udp,
)

LONGEST_MS = 10000


def age_ms(frame):
    return time.monotonic() * 1000 - frame["mono_us"] / 1000


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_no_frame_leaves_early_and_the_end_waits_for_the_last(start, transport):
    frames, port = random_frames(30, 16, 4), free_port()
    settings = raw_source(frames, fps=200) | section("pipeline", max_batch=10, batch_wait_ms=100)
    if transport == "tcp":
        daemon = start(settings | tcp(port, delay_ms=400.5))
        client = TcpClient(port, daemon)
    else:
        client = UdpClient("binary")
        daemon = start(settings | udp(client, delay_ms=400.5))
    daemon.feed(frames.tobytes())
    daemon.process.stdin.close()

    for seq in range(len(frames)):
        assert age_ms(client.read_until("frame", seq=seq)) >= 400.5
    assert_all_measured(client.read_to_end(), frames)
    daemon.wait()


def test_a_stop_delivers_what_is_held_for_longer_than_the_clients_grace(start):
    port = free_port()
    daemon = start(synthetic(fps=50) | tcp(port) | to_file(delay_ms=2500))
    TcpClient(port, daemon).read_until("frame")
    messages = daemon.stop(number=signal.SIGINT).messages()
    assert age_ms(of_type(messages, "frame")[-1]) >= 2500
    assert assert_accounted(messages) >= messages[-1]["frames"] > 0


def test_status_and_other_outputs_do_not_wait(start):
    held, direct = free_port(), free_port()
    daemon = start(synthetic(fps=50) | tcp(held, "held", delay_ms=LONGEST_MS) | tcp(direct))
    client = TcpClient(held, daemon)
    TcpClient(direct, daemon).read_until("frame")
    status = client.read_until("status")
    assert not of_type(client.seen, "frame")
    assert (status["late"], status["early"]) == (0, 0)


def test_a_late_frame_leaves_and_is_counted(start):
    frames, port = random_frames(3, 16, 4), free_port()
    keys = section("pipeline", batch_wait_ms=100)
    daemon = start(raw_source(frames) | keys | tcp(port, delay_ms=0.001))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    client.read_until("frame", seq=2)
    assert client.read_until("status")["late"] == 3
    assert daemon.finish().log.count("was older than delay_ms") == 1


def test_so_is_one_that_was_ready_in_time_and_then_held_up(start):
    frames, port = random_frames(3, 16, 4), free_port()
    daemon = start(raw_source(frames) | tcp(port, delay_ms=1000) | to_file())
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    wait_until(lambda: b'"seq":2' in daemon.out, "the frames")
    daemon.process.send_signal(signal.SIGSTOP)
    time.sleep(1.1)
    daemon.process.send_signal(signal.SIGCONT)
    client.read_until("frame", seq=2)
    assert client.read_until("status")["late"] == 3


def test_udp_repeats_its_hello_while_the_last_frames_are_held(start):
    client = UdpClient("binary")
    daemon = start(synthetic(fps=100, frames=3) | udp(client, delay_ms=2500))
    assert len(of_type(client.read_to_end(), "hello")) >= 2
    assert "waiting for the frames that delay_ms holds" in daemon.wait().log


def test_total_latency_leaves_the_delay_out_and_the_age_has_it(start):
    frames, port = random_frames(1, 16, 4), free_port()
    daemon = start(raw_source(frames) | tcp(port, delay_ms=300))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    frame = client.read_until("frame")
    client.read_until("status")
    age_us = age_ms(frame) * 1000
    totals = [status["latency_us"].get("total") for status in of_type(client.seen, "status")]
    assert not any(totals[:-1]) and totals[-1]["max"] <= age_us - 300000
    stages = {name: own["max"] for name, own in client.seen[-1]["latency_us"].items()}
    assert 300000 <= stages["age"] <= age_us * 1.02 and 0 < stages["held"] <= stages["age"]
    assert re.search(r" held \S+ age \S+ total ", daemon.finish().log)


def test_past_its_limit_the_oldest_frames_leave_early_and_are_counted(start):
    """64 MiB hold 31 of these records."""
    frames, port = random_frames(1, 1024, 1024), free_port()
    settings = raw_source(frames) | section("roi.all", rect=(0, 0, 1024, 1024), measure="pixels")
    settings |= tcp(port, encoding="binary", delay_ms=LONGEST_MS, queue_kb=20000)
    daemon = start(settings | section("pipeline", backend="cpu", ring_frames=4))
    client = TcpClient(port, daemon, "binary")
    daemon.feed(frames.tobytes() * 34)
    assert client.read_until("status", frames=34)["early"] == 3
    assert assert_accounted(client.seen) == 3
    assert daemon.log.count("pass the limit of 64 MiB") == 1


def test_a_client_gets_no_frames_that_were_held_for_one_before_it(start):
    frames, port = random_frames(2, 16, 4), free_port()
    settings = raw_source(frames) | tcp(port, delay_ms=3000) | {"daemon.log_level": "debug"}
    daemon = start(settings | to_file())
    first = TcpClient(port, daemon)
    daemon.feed(frames[0].tobytes())
    first.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    wait_until(lambda: b'"seq":0' in daemon.out, "the first frame")
    first.socket.close()
    daemon.wait_for_log("is disconnected")
    daemon.feed(frames[1].tobytes())
    wait_until(lambda: b'"seq":1' in daemon.out, "the frame that nobody hears")

    second = TcpClient(port, daemon)
    daemon.finish()
    assert not of_type(second.read_to_end(), "frame")


def test_gaps_keep_their_place_among_the_frames(watch, camera):
    camera.plug_in()
    daemon, client = watch({"output.live.delay_ms": 200})
    for sequence in (0, 1, 5, 9):
        camera.deliver(random_frames(1, WIDTH, HEIGHT)[0], sequence)
    client.read_until("frame", seq=9)
    daemon.stop()
    assert_accounted(client.read_to_end(), end=10)
    assert len(of_type(client.seen, "gap")) == 2
