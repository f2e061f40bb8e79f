"""Events get through, and healthy readers lose nothing, however large the other messages are."""

import json
import os
import re
import signal

import pytest
from harness import TcpClient, free_port, wait_until
from protocol import assert_accounted, decode, of_type
from scenes import changes, ini, levels, raw_source, rule, tcp, to_file, y4m

HOT = rule("spot.max > 5")
SPOT = {"spot": {"rect": (0, 0, 1, 1)}}


def many_sections(count):
    return ini(SPOT | {f"r{i}": {"rect": (0, 0, 4, 4)} for i in range(count - 1)})


def all_pixels(width, height):
    return ini(SPOT | {"all": {"rect": (0, 0, width, height), "measure": "pixels"}})


def blinking(count, width=6, height=4):
    """Each frame changes the state of HOT."""
    return levels([9, 1] * (count // 2), width, height)


def every_change(frames):
    return [(seq, "cleared" if seq % 2 else "raised") for seq in range(len(frames))]


def await_frames(api, count):
    wait_until(lambda: api.get("status")["frames"] == count, "the frames")


def test_a_client_that_is_behind_by_large_frames_gets_its_events_and_hellos(serve, api):
    frames, port = levels([1] * 16 + [9, 1] * 2, 640, 480), free_port()
    daemon = serve(tcp(port) | HOT, all_pixels(640, 480), piped=frames)
    slow = TcpClient(port, daemon, receive_bytes=4096)
    daemon.feed(y4m(frames))
    await_frames(api, 20)
    api.put("rois/spot", rect="0, 0, 2, 2")
    slow.read_until("hello", layout=2)
    assert changes(slow.seen) == every_change(frames)[16:] and of_type(slow.seen, "gap")
    assert_accounted(slow.seen, end=20)


def test_a_file_that_cannot_take_large_frames_gets_its_events(start, api, tmp_path):
    """A FIFO that nobody has opened stands for the disk."""
    frames = blinking(16, 1280, 720)
    os.mkfifo(tmp_path / "results")
    (tmp_path / "job.ini").write_text(all_pixels(1280, 720))
    output = to_file("results", encoding="binary")
    daemon = start(api.settings | raw_source(frames, fps=100) | output | HOT, file="job.ini")
    daemon.feed(frames.tobytes())
    api.attach(daemon)
    await_frames(api, 16)
    daemon.process.stdin.close()
    messages = decode((tmp_path / "results").read_bytes(), "binary")
    daemon.wait()
    assert changes(messages) == every_change(frames) and of_type(messages, "gap")
    assert_accounted(messages, end=16)


def start_unheard(daemon, broker):
    """The subscriber is there before the daemon can connect."""
    daemon.process.send_signal(signal.SIGSTOP)
    watcher = broker.start().subscribe()
    daemon.process.send_signal(signal.SIGCONT)
    return watcher


def test_events_wait_behind_a_hello_that_fills_the_queue(serve, api, broker):
    frames = blinking(90)
    daemon = serve(broker.output(topic="t", queue_kb=64) | HOT, many_sections(400), piped=frames)
    daemon.feed(y4m(frames))
    await_frames(api, 90)
    watcher = start_unheard(daemon, broker)
    watcher.wait_for("t/status")
    assert changes(watcher.messages("t")) == every_change(frames)


@pytest.mark.parametrize("qos", [0, 1, 2])
def test_a_hello_above_the_brokers_limit_is_left_out(serve, api, broker, qos):
    broker.lines.append("max_packet_size 131072")
    watcher, frames = broker.start().subscribe(), blinking(200)
    daemon = serve(broker.output(topic="t", qos=qos) | HOT, many_sections(400), piped=frames)
    daemon.feed(y4m(frames))
    watcher.wait_for("t/status")
    await_frames(api, 200)
    size = len(api.open("GET", "hello").read().strip())
    assert f"hangs up on a hello of {size} bytes" in daemon.finish().log
    watcher.wait_for("t/end")
    assert changes(watcher.messages("t")) == every_change(frames)
    assert watcher.payloads("t/rule/hot")[-1] == b"cleared"


def test_frames_above_the_brokers_limit_become_gaps(serve, broker):
    broker.lines.append("max_packet_size 4000")
    watcher, frames = broker.start().subscribe(), blinking(40, 64, 48)
    output = broker.output(topic="t", messages="frame, gap, event", qos=0)
    daemon = serve(output | HOT, all_pixels(64, 48), piped=frames)
    daemon.feed(y4m(frames))
    wait_until(lambda: len(watcher.payloads("t/event")) == 40, "the events")
    messages = watcher.messages("t")
    assert changes(messages) == every_change(frames)
    assert_accounted(messages, end=40)
    assert {gap["cause"] for gap in of_type(messages, "gap")} == {"output_error"}
    assert len(re.findall(r"hangs up on a frame of 8\d\d\d bytes", daemon.log)) == 1


def test_a_broker_whose_limit_is_raised_gets_the_hello(serve, broker):
    broker.lines.append("max_packet_size 4000")
    watcher = broker.start().subscribe()
    daemon = serve(broker.output(topic="t"), many_sections(20))
    watcher.wait_for("t/status")
    broker.kill()
    broker.lines.pop()
    watcher = start_unheard(daemon, broker)
    watcher.wait_for("t/hello")
    assert "shape" in json.loads(watcher.payloads("t/hello")[0])["rois"][0]["fields"][0]


def test_a_large_hello_costs_a_reader_no_frames(serve, api):
    """The frames that come while it reads the hello take more than queue_kb."""
    frames, port = blinking(8), free_port()
    output = tcp(port, encoding="binary")
    daemon = serve(output | {"pipeline.backend": "cpu"}, many_sections(10000), piped=frames)
    client = TcpClient(port, daemon, "binary", receive_bytes=1 << 16)
    api.put("rois/spot", rect="0, 0, 2, 2")
    daemon.feed(y4m(frames))
    await_frames(api, 8)
    assert api.get("status")["dropped"]["slow_client"] == 0
    client.socket.close()
