"""HTTPS, the choice of a token, and the examples of docs/reference/security.md."""

import http.client
import json
import re
import shutil
import signal
import socket
import ssl

import numpy as np
import pytest
from api import read_part, read_pgm
from harness import PATIENCE_S, ROOT, TcpClient, free_port, run, wait_until
from programs import canned_server
from scenes import file_source, pgm, random_frames, synthetic, tcp

PAGE = (ROOT / "docs/reference/security.md").read_text().replace("cam1.example", "localhost")
SCRIPTS = re.findall(r"(?ms)^```sh\n(.*?)^```", PAGE)
HTTPS = {"http.cert_file": "cam1.pem", "http.key_file": "cam1.key"}


@pytest.fixture
def certify(tmp_path):
    def make_certificate(name="cam1"):
        run("sh", "-ec", SCRIPTS[0].replace("cam1.", f"{name}."), cwd=tmp_path)

    make_certificate()
    return make_certificate


def connect(api, authority):
    context = ssl.create_default_context(cafile=authority)
    return http.client.HTTPSConnection("localhost", api.port, context=context, timeout=PATIENCE_S)


@pytest.mark.slow
def test_roicastctl_verifies_the_certificate_and_follows_a_renewal(
    start, api, ctl, certify, tmp_path, monkeypatch
):
    monkeypatch.delenv("ROICAST_TOKEN")
    frame = random_frames(1, 1280, 1024)[0]
    (tmp_path / "in.pgm").write_bytes(pgm(frame))
    source = file_source("in.pgm", size="1280x1024", loop="yes", fps=20)
    (tmp_path / "job.ini").write_text("[http]\ncert_file = cam1.pem\nkey_file = cam1.key\n")
    daemon = api.attach(start(source | api.settings, file="job.ini"))
    shutil.copy(tmp_path / "cam1.pem", tmp_path / "old.pem")
    url, old = f"-Hhttps://localhost:{api.port}", "--ca-file=old.pem"

    ctl("roi", "set", "spot", "rect=0,0,8,8", url, old)
    ctl("snapshot", "out.pgm", url, old)
    assert np.array_equal(read_pgm((tmp_path / "out.pgm").read_bytes())[0], frame)
    assert "is not trusted" in ctl("status", url, status=69)
    assert "is not trusted" in ctl("status", url.replace("localhost", "127.0.0.1"), old, status=69)
    assert "after https://" in ctl("status", url.replace("https", "http"), status=69)
    assert "holds no certificate" in ctl("status", url, "--ca-file=job.ini", status=1)

    viewer = connect(api, tmp_path / "old.pem")
    viewer.request("GET", "/api/v1/preview?hz=30")
    preview = viewer.getresponse()
    certify("new")
    shutil.copy(tmp_path / "new.pem", tmp_path / "cam1.pem")
    assert "is not the key" in ctl("reload", url, old, status=78)
    shutil.copy(tmp_path / "new.key", tmp_path / "cam1.key")
    ctl("reload", url, old)
    assert "is not trusted" in ctl("status", url, old, status=69)
    now = json.loads(ctl("status", "-j", url, "--ca-file=new.pem"))["frames"]
    while int(read_part(preview)[0]["X-Seq"]) <= now:
        pass

    certify("moved")
    (tmp_path / "job.ini").write_text("[http]\ncert_file = moved.pem\nkey_file = moved.key\n")
    assert "restart" not in ctl("reload", url, "--ca-file=new.pem")
    (tmp_path / "job.ini").write_text("")
    assert "http.cert_file needs a restart" in ctl("reload", url, "--ca-file=moved.pem")
    ctl("status", url, "--ca-file=moved.pem")
    assert "unencrypted" not in daemon.stop().log
    viewer.close()


def test_a_bad_certificate_or_key_is_named(command, certify, tmp_path):
    certify("other")
    locked = ["-in", "cam1.key", "-aes128", "-passout", "pass:word", "-out", "locked.key"]
    run("openssl", "pkey", *locked, cwd=tmp_path)
    windows = b"\xef\xbb\xbf" + (tmp_path / "cam1.pem").read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "windows.pem").write_bytes(windows)
    for certificate, key, status, expected in (
        ("cam1.pem", None, 78, "needs key_file too"),
        ("lost.pem", "cam1.key", 78, "lost.pem: No such file"),
        ("cam1.key", "cam1.pem", 78, "cam1.key holds no usable certificate"),
        ("cam1.pem", "cam1.pem", 78, "cam1.pem holds no private key"),
        ("cam1.pem", "other.key", 78, "other.key is not the key"),
        ("cam1.pem", "locked.key", 78, "locked.key needs a passphrase"),
        ("windows.pem", "cam1.key", 0, "is valid"),
    ):
        keys = [f"-shttp.cert_file={certificate}", *([f"-shttp.key_file={key}"] if key else [])]
        assert expected in command("-ssource.type=synthetic", *keys, "--check", status=status).log


def test_stalled_and_broken_handshakes_hold_up_nobody(start, api, certify, tmp_path):
    port = free_port()
    daemon = api.attach(start(synthetic(fps=100) | tcp(port) | api.settings | HTTPS))
    reader = TcpClient(port, daemon)
    context, hello = ssl.create_default_context(), ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="localhost").do_handshake()
    hello = hello.read()

    stalled = []
    for data in [b"", hello[:20], hello, hello + b"junk" * 9, b"GET / HTTP/1.0\r\n\r\n"] * 25:
        stalled.append(api.connect())
        stalled[-1].sendall(data)
    client = connect(api, tmp_path / "cam1.pem")

    def connections():
        client.request("GET", "/metrics")
        return int(re.search(rb"\nroicast_http_connections (\d+)", client.getresponse().read())[1])

    assert 1 < connections() <= 65
    for each in stalled:
        each.close()
    wait_until(lambda: connections() == 1, "the connections to be freed")
    client.close()
    daemon.process.send_signal(signal.SIGTERM)
    assert "gap" not in {message["type"] for message in reader.read_to_end()}
    daemon.wait()


def test_each_daemon_s_own_token_is_found_and_stays_on_loopback(
    start, ctl, apart, tmp_path, monkeypatch
):
    for name in ("ROICAST_TOKEN", "ROICAST_HTTP"):
        monkeypatch.delenv(name)
    run(*apart, "ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    (tmp_path / "secret").write_text("a-token-of-my-own\n")
    for index, (address, keys) in enumerate(
        {
            "0.0.0.0:7480": {},
            "127.0.0.1:7481": {},
            "[::]:7482": {"http.token_file": "secret"},
        }.items()
    ):
        keys |= {"http.address": address, "daemon.state_dir": f"deep{index}"}
        daemon = start(synthetic(fps=10) | keys, wrapper=apart)
        daemon.wait_for_log("measuring")
        assert ("the token crosses the network unencrypted" in daemon.log) == (index != 1)
    for option in ([], ["-Hlocalhost:7481"], ["-H[::1]:7482"]):
        ctl("reload", *option, wrapper=apart)
    assert "needs its token" in ctl("status", "-H192.0.2.1:7480", wrapper=apart, status=77)


def test_through_a_tunnel_only_a_token_in_its_usual_place_is_sent(
    start, launch, ctl, apart, tmp_path, monkeypatch
):
    monkeypatch.delenv("ROICAST_TOKEN")
    run(*apart, "ip", "address", "add", "192.0.2.1/32", "dev", "lo")
    keys = {"http.address": "0.0.0.0:7480", "daemon.state_dir": "deep"}
    start(synthetic(fps=10) | keys, wrapper=apart).wait_for_log("measuring")
    # The daemon names its file through the first. The second is like a container's mapped port.
    for port, host in ((7481, "127.0.0.1"), (7482, "192.0.2.1")):
        launch(*apart, "socat", f"TCP-LISTEN:{port},fork", f"TCP:{host}:7480")
    wait_until(lambda: len(re.findall(":748[12]", run(*apart, "ss", "-ltn"))) == 2, "socat")

    def reload(port, status=0):
        return ctl("reload", f"-H127.0.0.1:{port}", wrapper=apart, status=status)

    assert "cannot read the token in /var/lib/roicast/token" in reload(7481, 77)
    run(*apart, "cp", "-r", tmp_path / "deep", "/var/lib/roicast")
    reload(7481)
    reload(7482)
    assert "needs its token" in ctl("reload", "-H192.0.2.1:7481", wrapper=apart, status=77)

    (tmp_path / "a.state").mkdir()
    (tmp_path / "a.state/token").write_text("the-token-of-another-daemon\n")
    assert "a.state/token is not that of" in reload(7481, 77)
    shutil.copy(tmp_path / "deep/token", tmp_path / "a.state")
    reload(7481)
    shutil.copytree(tmp_path / "a.state", tmp_path / "b.state")
    assert "several tokens" in reload(7481, 77)
    reload(7480)


def test_a_proxy_in_the_environment_is_not_used(serve, ctl, monkeypatch):
    serve()
    with canned_server(b"HTTP/1.0 502 No\r\n\r\n") as address:
        for name in ("http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://{address}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        ctl("reload")


def test_a_failed_lookup_or_connection_is_given_its_reason(ctl, apart):
    for host in ("no.invalid", "user@127.0.0.1"):
        assert f"cannot look up {host}: " in ctl("status", f"-H{host}:1", wrapper=apart, status=69)
    # The one connection fills the queue, so the kernel ignores the next.
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full:
        host, port = full.getsockname()
        with socket.create_connection((host, port)):
            refusal = ctl("status", f"-H{host}:{port}", "--timeout=0.1", status=69)
    assert f"cannot connect to {host}:{port}: Connection timed out" in refusal


def test_the_page_s_examples_work(start, launch, apart, certify, roicastctl, tmp_path):
    def shell(script, status=0):
        script = script.replace("roicastctl", str(roicastctl))
        return run(*apart, "sh", "-ec", script, cwd=tmp_path, status=status)

    _, check, make_reader, far_end, near_end, read = SCRIPTS
    (tmp_path / "job.ini").write_text(re.search(r"(?ms)^```ini\n(.*?)^```", PAGE)[1])
    settings = synthetic(fps=100) | tcp(7400) | {"daemon.state_dir": tmp_path}
    daemon = start(settings, file="job.ini", wrapper=apart)
    daemon.wait_for_log("measuring")
    assert "job: " in shell(check) and "unencrypted" not in daemon.log

    shell(make_reader)
    for script in (far_end, near_end):
        launch(*apart, *script.split())
    wait_until(lambda: {"7401", "7402"} <= set(re.findall(r":(\d+)", shell("ss -ltn"))), "socat")
    assert shell(read).count('"type":"frame"') == 3
    assert "hello" not in shell("socat -u OPENSSL:localhost:7401,cafile=cam1.pem - || true")
