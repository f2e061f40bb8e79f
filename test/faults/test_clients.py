"""Clients in crowds, clients that vanish, and clients that send or read next to nothing."""

import contextlib
import json
import os
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import PATIENCE_S, TcpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from scenes import section, synthetic, tcp

KEEPALIVE_TIMER = 2


def descriptor_count(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def daemons_end(connection):
    """From the kernel's table: the bytes that wait there to be sent, and the timer that runs."""
    ports = [f"{end[1]:04X}" for end in (connection.getpeername(), connection.getsockname())]
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, local, remote, _, queues, timer, *_ = line.split()
        if [local[-4:], remote[-4:]] == ports:
            return int(queues[:8], 16), int(timer[:2], 16)
    return 0, 0


def reset_on_close(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def request(api, method, path, body=""):
    headers = f"Host: localhost\r\nAuthorization: Bearer {api.token}\r\nConnection: close\r\n"
    head = f"{method} /api/v1/{path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def read_to_close(connection):
    with connection.makefile("rb") as answer:
        return answer.read()


@pytest.fixture
def served(start, api):
    """A daemon with the page and a TCP output, and a client that keeps up."""
    port = free_port()
    daemon = api.attach(start(synthetic(fps=20) | tcp(port) | api.settings))
    client = TcpClient(port, daemon)
    client.read_until("frame")
    before = descriptor_count(daemon)
    yield daemon, port

    wait_until(lambda: descriptor_count(daemon) <= before, "the descriptors to be closed")
    assert api.metrics()["http_connections"] <= 2
    daemon.stop()
    assert_accounted(client.read_to_end(), first=None)
    assert "slow_client" not in {gap["cause"] for gap in of_type(client.seen, "gap")}


@pytest.mark.parametrize("server", ["tcp", "http"])
def test_a_storm_of_connections_leaves_nothing_behind(served, api, server):
    """In waves of a hundred, each cut off at another point of what it had to say."""
    port = api.port if server == "http" else served[1]
    paths = ["status", "results", "preview", "config", "snapshot"]
    for wave in range(15):
        with contextlib.ExitStack() as stack:
            for number in range(100):
                connection = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
                stack.enter_context(connection)
                if number % 4:
                    reset_on_close(connection)
                text = request(api, "GET", paths[wave % len(paths)])
                with contextlib.suppress(ConnectionError):  # It may have been displaced already.
                    connection.sendall(text[: number * 3])
        TcpClient(served[1], served[0]).socket.close()
        api.get("hello")


def test_a_request_that_comes_a_byte_at_a_time_is_served_and_holds_up_nobody(served, api):
    with api.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for number, byte in enumerate(request(api, "PUT", "rois/a", '{"rect": [1, 2, 3, 4]}')):
            if number % 40 == 0:
                assert api.get("hello")["layout"] == 1
            connection.sendall(bytes([byte]))
            time.sleep(0.002)
        assert json.loads(read_to_close(connection).partition(b"\r\n\r\n")[2])["layout"] == 2


def test_a_request_that_drips_without_end_is_cut_off(served, api):
    """Its bytes must not earn it more time."""
    with api.connect() as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        for _ in range(PATIENCE_S * 10):
            connection.sendall(b"x")
            time.sleep(0.1)


@pytest.mark.parametrize("path", ["status", "config", "snapshot"])
def test_a_client_that_closes_its_sending_half_still_gets_its_answer(served, api, path):
    """As `nc -N` does."""
    with api.connect() as connection:
        connection.sendall(request(api, "GET", path))
        connection.shutdown(socket.SHUT_WR)
        assert read_to_close(connection).startswith(b"HTTP/1.1 200 ")


def test_clients_that_leave_a_quiet_output_give_up_their_places(start):
    """No write would ever show that they are gone, and 1,024 of them would lock everybody out."""
    port = free_port()
    daemon = start(synthetic(fps=1) | tcp(port, messages="event, end"))
    staying = TcpClient(port, daemon)
    staying.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: daemons_end(staying.socket)[1] == KEEPALIVE_TIMER, "the kernel to probe it")
    daemon.wait_for_log("measuring")
    before = descriptor_count(daemon)

    leaving = TcpClient(port, daemon)
    leaving.socket.shutdown(socket.SHUT_WR)
    vanishing = TcpClient(port, daemon)  # By now the daemon has seen that.
    for client in (leaving, vanishing):
        reset_on_close(client.socket)  # As a probe of a closed socket is answered, a minute later.
        client.socket.close()
    wait_until(lambda: descriptor_count(daemon) <= before, "their descriptors to be closed")
    daemon.stop()
    staying.read_until("end")


def test_sigterm_ends_a_daemon_whose_every_reader_is_stalled(start, api):
    """TCP clients, streams of results and pictures, half a request, a mute broker, and the log."""
    read_end, write_end = os.pipe()
    port = free_port()
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(open(read_end, "rb"))
        filler = stack.enter_context(open(write_end, "wb", 0))
        broker = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        settings = synthetic(size="400x400", fps=30) | tcp(port, queue_kb=500) | api.settings
        settings |= section("roi.a", rect=(0, 0, 400, 400), measure="pixels")
        settings |= section("output.b", type="mqtt", address=f"127.0.0.1:{broker.getsockname()[1]}")
        daemon = start(settings, stderr=write_end)
        wait_until(lambda: log.readline().startswith(b"measuring"), "the start")
        api.token = (api.state / "token").read_text().strip()
        with open(f"/proc/self/fd/{filler.fileno()}", "wb", 0) as own:  # With flags of its own.
            os.set_blocking(own.fileno(), False)
            for size in (4096, 1):
                while own.write(bytes(size)):
                    pass

        def stall(port, text=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            connection.connect(("127.0.0.1", port))
            connection.sendall(text)
            return connection

        readers = [stall(port) for _ in range(3)]
        readers += [stall(api.port, request(api, "GET", "results?hz=30")) for _ in range(2)]
        stall(api.port, request(api, "GET", "preview"))
        wait_until(lambda: all(daemons_end(reader)[0] for reader in readers), "their first bytes")
        wait_until(lambda: api.get("status")["dropped"]["slow_client"] > 6, "the backlogs to fill")
        stall(api.port, b"GET /heal")
        daemon.stop()
