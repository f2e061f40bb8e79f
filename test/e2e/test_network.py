"""The TCP and UDP outputs."""

import resource
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import TcpClient, UdpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from reference import ALL_MEASURES
from scenes import (
    assert_all_measured,
    assert_results,
    random_frames,
    raw_source,
    roi_settings,
    section,
    synthetic,
    tcp,
    udp,
)

ROIS = {"beam": {"rect": (1, 1, 300, 5), "measure": ALL_MEASURES}}


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("encoding", ["json", "binary"])
@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_tcp_and_udp_clients_get_every_frame(start, host, encoding):
    frames, port, receiver = random_frames(8, 320, 8), free_port(), UdpClient(encoding, host)
    output = tcp(port, host=f"[{host}]" if ":" in host else host, encoding=encoding)
    daemon = start(raw_source(frames) | roi_settings(ROIS) | output | udp(receiver, mtu=600))
    daemon.feed(frames.tobytes()[:20])
    clients = [TcpClient(port, daemon, encoding, host) for _ in range(2)]
    daemon.finish(data=frames.tobytes()[20:])

    for client in (*clients, receiver):
        assert_all_measured(client.read_to_end(), frames, ROIS)
    if encoding == "binary":
        assert max(receiver.sizes) == 600
        assert receiver.numbers == list(range(len(receiver.seen)))


def test_a_client_that_joins_late_gets_hello_and_then_every_seq(start):
    port = free_port()
    daemon = start(synthetic(fps=200) | tcp(port, host="localhost"))
    TcpClient(port, daemon).read_until("frame")
    late = TcpClient(port, daemon)
    assert late.read_until("frame")["seq"] > 0
    daemon.stop()
    assert_accounted(late.read_to_end(), first=None)


def big_messages(frames):
    """About 130 KB a frame, so that the kernel's socket buffers fill quickly."""
    return raw_source(frames) | section("roi.a", rect=(0, 0, 16384, 1), measure="profile_x")


@pytest.mark.whole_pipeline
def test_a_client_that_stops_reading_costs_nobody_else_a_frame(start):
    frames, port = random_frames(1, 16384, 1), free_port()
    daemon = start(big_messages(frames) | tcp(port, encoding="binary", queue_kb=300))
    daemon.feed(frames.tobytes()[:20])
    stalled = TcpClient(port, daemon, "binary", receive_bytes=4096)
    healthy = TcpClient(port, daemon, "binary")
    daemon.feed(frames.tobytes()[20:])
    for seq in range(100):
        healthy.read_until("frame", seq=seq)
        daemon.feed(frames.tobytes())
    healthy.read_until("frame", seq=100)
    dropped = healthy.read_until("status")["dropped"]

    while assert_accounted(stalled.seen) < 101:
        stalled.seen.append(stalled.read())
    gaps = of_type(stalled.seen, "gap")
    assert {gap["cause"] for gap in gaps} == {"slow_client"}
    lost = sum(gap["count"] for gap in gaps)
    assert dropped == {"camera": 0, "ring_full": 0, "slow_client": lost, "output_error": 0}
    daemon.finish(data=frames.tobytes())
    assert_accounted(stalled.read_to_end(), end=102)
    assert of_type(stalled.seen, "frame")[-1]["seq"] == 101
    assert_results(stalled.seen, frames, {"a": {"measure": "profile_x"}})
    assert_accounted(healthy.read_to_end(), end=102)
    assert not of_type(healthy.seen, "gap")


def test_a_stalled_client_does_not_keep_the_daemon_from_exiting(start):
    frames, port = random_frames(100, 16384, 1), free_port()
    daemon = start(big_messages(frames) | tcp(port, encoding="binary"))
    stalled = TcpClient(port, daemon, "binary", receive_bytes=4096)
    daemon.finish(data=frames.tobytes())
    assert "withheld from readers that fell behind" in daemon.log
    stalled.socket.close()


def test_past_the_total_backlog_the_furthest_behind_is_disconnected(start):
    frames, port = random_frames(300, 16384, 1), free_port()
    daemon = start(big_messages(frames) | tcp(port, encoding="binary", queue_kb=262144))
    stalled = [TcpClient(port, daemon, "binary", receive_bytes=4096) for _ in range(12)]
    daemon.finish(data=frames.tobytes())
    assert 0 < daemon.log.count("passed the limit of 256 MiB") < len(stalled)


def descriptor_count(daemon):
    return len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir()))


def test_clients_that_talk_half_close_or_vanish_disturb_nothing(start):
    port = free_port()
    daemon = start(synthetic(fps=100) | tcp(port))
    talker, quiet = TcpClient(port, daemon), TcpClient(port, daemon)
    talker.socket.sendall(b"GET / HTTP/1.0\r\n" * 5000)
    quiet.socket.shutdown(socket.SHUT_WR)
    quiet.read_until("frame")

    before = descriptor_count(daemon)
    for resets in (0, 1) * 5:
        client = TcpClient(port, daemon)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        client.socket.close()
    wait_until(lambda: descriptor_count(daemon) == before, "the descriptors to be closed")
    daemon.stop()
    for client in (talker, quiet):
        assert_accounted(client.read_to_end(), first=None)


def test_nagle_is_off(start, tmp_path):
    port, trace = free_port(), tmp_path / "trace"
    strace = ["strace", "-qq", "-e", "trace=setsockopt", "-o", trace]
    frames = random_frames(1, 16, 4)
    daemon = start(raw_source(frames) | tcp(port), wrapper=strace)
    TcpClient(port, daemon)
    daemon.finish(data=frames.tobytes())
    assert "TCP_NODELAY, [1], 4) = 0" in trace.read_text()


def test_the_pieces_of_a_message_leave_in_one_call(start, tmp_path):
    client, trace = UdpClient("binary"), tmp_path / "trace"
    strace = ["strace", "-qq", "-s", "0", "-e", "trace=sendto,sendmsg,sendmmsg", "-o", trace]
    frames = random_frames(1, 160, 160)
    settings = raw_source(frames) | udp(client, messages="frame")
    settings |= {"roi.all.rect": "0, 0, 160, 160", "roi.all.measure": "pixels"}
    start(settings, wrapper=strace).finish(data=frames.tobytes())
    client.read_until("frame")
    sent = [int(line.split()[-1]) for line in trace.read_text().splitlines() if "sendmmsg" in line]
    assert max(sent) >= 38 and sum(sent) == len(trace.read_text().splitlines()) - 1 + max(sent)


def test_the_client_after_the_1024th_is_turned_away(start):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4096), hard))
    port = free_port()
    daemon = start(synthetic(fps=1) | tcp(port))
    clients = [TcpClient(port, daemon) for _ in range(1024)]
    with socket.create_connection(("127.0.0.1", port), timeout=60) as extra:
        assert extra.recv(1) == b""
    assert "the limit is 1024" in daemon.stop().log
    assert clients[-1].read_to_end()


def test_a_port_in_use_is_a_failure_that_names_the_key(start):
    with socket.create_server(("127.0.0.1", 0)) as other:
        daemon = start(synthetic() | tcp(other.getsockname()[1])).finish(1)
    assert "output.live.address: 127.0.0.1:" in daemon.log and "is in use" in daemon.log


def test_a_udp_receiver_that_starts_late_gets_hello(start):
    early = UdpClient()
    daemon = start(synthetic(fps=20) | udp(early))
    early.read_until("frame")
    port = early.socket.getsockname()[1]
    early.socket.close()
    time.sleep(0.2)  # Datagrams now meet a closed port.

    late = UdpClient(port=port)
    assert late.read_until("hello")["width"] == 64
    late.read_until("frame")
    assert "warning" not in daemon.stop().log


def test_json_that_could_pass_a_datagram_is_refused(start):
    wide = synthetic(size="4000x2", frames=1) | section(
        "roi.a", rect=(0, 0, 4000, 2), measure="profile_x"
    )
    log = start(wide | udp(UdpClient("json"))).finish(78).log
    assert "output.push.encoding: a JSON message could take" in log and "encoding = binary" in log

    receiver = UdpClient("binary")
    start(wide | udp(receiver)).finish()
    assert len(receiver.read_until("frame")["rois"]["a"]["profile_x"]) == 4000
    assert max(receiver.sizes) == 1400
