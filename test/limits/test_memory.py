"""Under a tight cap on memory, neither stalled clients nor an edit end the daemon."""

import socket

import pytest
from api import Api
from capped import MIB
from harness import TcpClient, free_port, wait_until
from scenes import section, synthetic, tcp

TIGHT_CAP = ["prlimit", f"--as={400 * MIB}"]
FULL_HD = synthetic(size="1920x1080", format="Y16", fps=20) | {"pipeline.ring_frames": 16}
PIXELS = section("roi.all", rect=(0, 0, 1920, 1080), measure="pixels")


@pytest.fixture
def api(tmp_path):
    return Api(tmp_path)


def await_more_frames(api, count):
    goal = api.get("status")["frames"] + count
    wait_until(lambda: api.get("status")["frames"] >= goal, "more frames")


def stall(port, request=b""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.connect(("127.0.0.1", port))
    client.sendall(request)
    return client


@pytest.mark.parametrize(("encoding", "queue_kb"), [("json", 1024), ("binary", 262144)])
def test_stalled_clients_are_disconnected(start, api, encoding, queue_kb):
    """Each comes later than the last, so that they hold different frames."""
    port, other = free_port(), free_port()
    outputs = tcp(port, encoding=encoding, queue_kb=queue_kb) | tcp(other, "small", rois="spot")
    spot = section("roi.spot", rect=(0, 0, 1, 1))
    daemon = api.attach(start(api.settings | FULL_HD | PIXELS | spot | outputs, wrapper=TIGHT_CAP))
    healthy, stalled = TcpClient(other, daemon), []
    for _ in range(30):
        stalled.append(stall(port))
        await_more_frames(api, 3)
    assert "is disconnected" in daemon.stop().log
    assert "slow_client" not in {message.get("cause") for message in healthy.read_to_end()}


def test_stalled_http_streams_leave_the_outputs_their_memory(start, api):
    port = free_port()
    daemon = api.attach(start(api.settings | FULL_HD | PIXELS | tcp(port), wrapper=TIGHT_CAP))
    request = b"GET /api/v1/results?hz=60 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    stalled = [stall(api.port, request) for _ in range(16)]
    await_more_frames(api, 10)
    TcpClient(port, daemon).read_until("frame")
    daemon.stop()
    for client in stalled:
        client.close()


def test_an_edit_that_the_outputs_have_no_memory_for_is_refused(start, api):
    """Each edit adds 1 MB to a frame, until one is refused."""
    ports, outputs, clients = [free_port() for _ in range(8)], {}, []
    for port in ports:
        outputs |= tcp(port, f"p{port}")
    spot = section("roi.spot", rect=(0, 0, 1, 1))
    outputs["pipeline.max_batch"] = 1  # Or a batch's sums may be refused first.
    daemon = api.attach(start(api.settings | FULL_HD | spot | outputs, wrapper=TIGHT_CAP))
    for number in range(8):
        body = {"rect": "0, 0, 1920, 270", "measure": "pixels"}
        response = api.open("PUT", f"rois/r{number}", body)
        if response.status != 200:
            break
        clients += map(stall, ports)
        await_more_frames(api, 4)
    assert number > 0 and b"the outputs' messages would take" in response.read()
    await_more_frames(api, 4)
    daemon.stop()
