"""Who may use the HTTP server and the TCP outputs, and how much."""

import contextlib
import http.client
import json
import socket

import pytest
from api import Api, read_part
from harness import PATIENCE_S, TcpClient, free_port, wait_until
from scenes import random_frames, raw_source, synthetic, tcp

SOURCE = synthetic(fps=100)
CHANGES = [
    ("POST", "reload"),
    ("DELETE", "edits"),
    ("DELETE", "edits/rois/a"),
    ("PUT", "rois/a"),
    ("DELETE", "rois/a"),
    ("PUT", "controls/gain"),
]
READINGS = "/metrics status hello config rois controls results snapshot preview pixel?x=0&y=0"


def answer_to(api, request):
    with api.connect() as connection, contextlib.suppress(ConnectionError):
        connection.sendall(request)
        return connection.recv(4096)
    return b""


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        return connection.recv(1) == b""
    return True


def test_the_default_is_loopback_and_no_server_without_the_section(command):
    assert (
        "address = 127.0.0.1:7480"
        in command("-s", "http.enabled=yes", "--print-config").out.decode()
    )
    assert "\n[http]" not in command("-s", "source.fps=9", "--print-config").out.decode()


def test_every_change_needs_the_token(serve, api):
    daemon = serve()
    assert (api.state / "token").stat().st_mode & 0o777 == 0o600 and len(api.token) >= 32
    token = api.token
    for wrong in (None, "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}"):
        for method, path in CHANGES:
            api.call(method, path, {"rect": [0, 0, 4, 4]}, 401, Authorization=wrong)
    assert api.get("hello")["layout"] == 1 and token not in daemon.stop().log

    serve()
    api.reload()


def test_off_loopback_only_the_page_and_the_health_are_open(start, tmp_path):
    api = Api(tmp_path, "0.0.0.0")
    api.attach(start(SOURCE | api.settings))
    assert b"<html" in api.get("/")
    bearer = {"Authorization": f"Bearer {api.token}"}
    wait_until(lambda: api.get("status", **bearer)["frames"], "the first frame")
    api.get("/healthz")
    for path in READINGS.split():
        api.get(path, 401)
        with api.open("GET", path, **bearer) as response:
            assert response.status == 200

    # The key and its answer are the example in RFC 6455.
    upgrade = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec_WebSocket_Version": "13"}
    upgrade["Sec_WebSocket_Key"] = "dGhlIHNhbXBsZSBub25jZQ=="
    offer = "roicast, bearer." + "".join(f"%{ord(letter):x}" for letter in api.token)
    api.get("results", 401, **upgrade, Sec_WebSocket_Protocol=offer[:-3])
    api.get("results", 403, **upgrade, Sec_WebSocket_Protocol=offer, Origin="http://other.example")
    with api.open("GET", "results", **upgrade, Sec_WebSocket_Protocol=offer) as response:
        assert response.status == 101 and response.headers["Sec-WebSocket-Protocol"] == "roicast"
        assert response.headers["Sec-WebSocket-Accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="


def test_a_token_file_is_used_and_a_weak_one_refused(start, serve, api, tmp_path):
    (tmp_path / "secret").write_text("short\n")
    settings = SOURCE | {"http.token_file": "secret"}
    assert "http.token_file: secret must hold" in start(settings | api.settings).wait(78).log
    api.token = "a-token-of-our-own-making"
    (tmp_path / "secret").write_text(f"{api.token}\r\n")
    serve(settings)
    api.reload()
    assert not (api.state / "token").exists()


def test_foreign_hosts_and_origins_are_refused(serve, api):
    """These are only words in headers. Every request goes to loopback."""
    serve(SOURCE | {"http.hosts": "bench.example"})
    own = f"127.0.0.1:{api.port}"
    for host in (own, "localhost:8000", "[::1]:7480", "Bench.Example"):
        api.get("hello", Host=host, Origin=f"http://{host}")
    for host in ("other.example", "localhost.other.example", "127.0.0.1.example", "192.0.2.1"):
        api.get("/", 403, Host=host)
        api.call("POST", "reload", status=403, Host=host)
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"http://{own}.example"):
        api.get("hello", 403, Origin=origin)
        api.call("POST", "reload", status=403, Origin=origin)
    api.get("snapshot", 403, Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image")
    api.get("/metrics", Sec_Fetch_Site="same-site", Sec_Fetch_Dest="document")


def test_headers_and_bodies_are_capped(serve, api):
    serve()
    head = b"PUT /api/v1/rois/a HTTP/1.1\r\nHost: localhost\r\n"
    assert b" 401 " in answer_to(api, head + b"X: " + b"x" * 7000 + b"\r\n\r\n")
    assert b" 401 " not in answer_to(api, head + b"X: " + b"x" * 9000 + b"\r\n\r\n")
    assert b" 413 " in answer_to(api, head + b"Content-Length: 140000\r\n\r\n" + b" " * 140000)
    api.get("/nothing", 404)
    api.get("/../../etc/hostname", 404)
    api.call("POST", "status", status=405)


def test_idle_connections_are_displaced_and_timed_out(serve, api):
    serve()
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(api.connect()) for _ in range(80)]
        idle[-1].sendall(b"GET /healthz HT")
        assert is_closed(idle[0]) and 60 <= api.metrics()["http_connections"] <= 65
        assert all(map(is_closed, idle))


@pytest.fixture
def slow_reader(api):
    """Makes connections on which a long answer stays under way."""
    with contextlib.ExitStack() as stack:

        def connect():
            connection = stack.enter_context(socket.socket())
            connection.settimeout(PATIENCE_S)
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
            connection.connect(("127.0.0.1", api.port))
            return connection

        yield connect


def ask(connection, path):
    connection.sendall(f"GET /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


LONG_HELLO = {f"roi.{number:040}.rect": "0, 0, 2, 2" for number in range(1000)}


def test_slow_readers_keep_nobody_out_and_end_no_stream_or_mean(start, api, slow_reader):
    api.attach(start(synthetic(fps=2) | LONG_HELLO | api.settings))
    ask(slow_reader(), "snapshot?frames=10000")
    wait_until(lambda: api.metrics()["pictures_total"] > 0, "the mean to begin")
    with contextlib.ExitStack() as stack:
        preview = stack.enter_context(api.open("GET", "preview"))
        for _ in range(70):
            assert not is_closed(ask(slow_reader(), "hello"))
        browser = [stack.enter_context(api.connect()) for _ in range(6)]
        assert 60 <= api.metrics()["http_connections"] <= 65
        for connection in browser:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert not is_closed(connection)
        assert "another mean" in api.get("snapshot?frames=2", 503)["error"]
        latest = api.get("pixel?x=0&y=0")["seq"]
        wait_until(lambda: int(read_part(preview)[0]["X-Seq"]) > latest, "a new picture")


def test_a_new_answer_on_an_old_connection_is_not_the_first_to_go(start, api, slow_reader):
    api.attach(start(synthetic(fps=2) | LONG_HELLO | api.settings))
    oldest = slow_reader()
    for _ in range(55):
        assert not is_closed(ask(slow_reader(), "hello"))
    with http.client.HTTPResponse(ask(oldest, "hello")) as response:
        response.begin()
        for _ in range(15):
            assert not is_closed(ask(slow_reader(), "hello"))
        assert len(json.load(response)["rois"]) >= 1000


def test_a_socket_leaves_epoll_before_its_number_is_free_for_another_thread(start, api, tmp_path):
    frames, port, trace = random_frames(1, 16, 4), free_port(), tmp_path / "trace"
    strace = ["strace", "-qq", "-e", "trace=epoll_ctl", "-o", trace]
    daemon = start(raw_source(frames) | tcp(port) | api.settings, wrapper=strace)
    api.attach(daemon, ready="listening")
    TcpClient(port, daemon).socket.close()
    api.get("status")
    api.open("GET", "results").close()
    api.connect().close()
    with api.connect() as connection:
        connection.sendall(b"nonsense\r\n\r\n")
        assert not is_closed(connection)
    with api.connect() as connection:
        assert not is_closed(ask(connection, "status"))
    wait_until(lambda: api.metrics()["http_connections"] == 1, "the others to be closed")
    daemon.finish(data=frames.tobytes())
    calls = trace.read_text().splitlines()
    assert sum("EPOLL_CTL_DEL" in call for call in calls) >= 6
    assert [call for call in calls if "EBADF" in call] == []


@pytest.mark.parametrize("path", ["results", "results?hz=all", "preview"])
def test_streams_are_capped(serve, api, path):
    serve()
    with contextlib.ExitStack() as stack:
        streams = [stack.enter_context(api.open("GET", path)) for _ in range(17)]
        assert [stream.status for stream in streams] == [200] * 16 + [503]


def test_a_tcp_output_admits_only_whom_it_allows(start):
    port = free_port()
    daemon = start(SOURCE | tcp(port, allow="127.0.0.1, 127.0.8.0/22, fd00::/8"))
    TcpClient(port, daemon).read_until("frame")
    for peer, is_allowed in (("127.0.0.2", False), ("127.0.11.9", True), ("127.0.12.1", False)):
        with socket.create_connection(("127.0.0.1", port), PATIENCE_S, (peer, 0)) as connection:
            assert is_closed(connection) != is_allowed
    assert "127.0.0.2" in daemon.stop().log


@pytest.mark.parametrize("allow", ["bench", "10.0.0.0/33", "10.0.0/8", "::1/", "10.0.0.1/-1"])
def test_a_bad_range_is_refused(start, allow):
    assert "is not an address or a range" in start(tcp(free_port(), allow=allow)).wait(78).log
