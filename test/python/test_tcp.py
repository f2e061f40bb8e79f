"""TCP from the daemon: layouts, time-outs, restarts and failures."""

import logging
import select
import signal
import socket

import numpy as np
import pytest
import roicast
from harness import PATIENCE_S, TcpClient, free_port, wait_until
from roicast import _source
from samples import end, frame, hello, line, outline, tcp_peer
from scenes import file_source, random_frames, tcp, y4m

FRAMES = random_frames(6, 12, 8)
SUMS = FRAMES.sum(axis=(1, 2)).tolist()


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def serve(start, port):
    """Starts a daemon that waits for the y4m() of frames on its standard input."""

    def start_server(settings=None, host="127.0.0.1", file=None, **keys):
        daemon = start(
            file_source("-") | tcp(port, host=host, **keys) | (settings or {}), file=file
        )
        daemon.feed(b"YUV4MPEG2 W12 H8 F1:1 Cmono16\n")
        daemon.wait_for_log(f":{port}\n")
        return daemon

    return start_server


def connect(port, host="127.0.0.1", **options):
    """Returns once the daemon has taken the client in."""
    stream = roicast.connect(f"{host}:{port}", timeout=PATIENCE_S, **options)
    assert stream.hello["version"] == 1
    return stream


@pytest.mark.parametrize(("encoding", "host"), [("json", "127.0.0.1"), ("binary", "[::1]")])
def test_frames_and_events_to_the_end_across_a_reload(serve, port, tmp_path, encoding, host):
    (tmp_path / "job.ini").write_text("[roi a]\nrect = 0, 0, 12, 8\n")
    daemon = serve({"rule.lit.when": "a.max > 0"}, host, "job.ini", encoding=encoding)
    stream = connect(port, f"tcp://{host}")
    daemon.feed(y4m(FRAMES[:2]))
    before = [next(stream), next(stream)]
    assert [(own["rule"], own["seq"]) for own in before[1].events] == [("lit", 0)]

    with (tmp_path / "job.ini").open("a") as file:
        file.write("[roi g]\nrect = 0, 0, 12, 8\ngrid = 3x2\n")
    daemon.process.send_signal(signal.SIGHUP)
    next(own for own in stream.messages() if own.type == "hello")
    daemon.finish(data=y4m(FRAMES[2:]))
    after = list(stream)

    assert [own["a"]["sum"] for own in before + after] == SUMS and "g" not in before[1]
    assert after[0].layout == before[0].layout + 1
    np.testing.assert_array_equal(after[0]["g"]["max"], FRAMES[2].reshape(2, 4, 3, 4).max((1, 3)))
    assert after[0]["g.1.2"]["min"] == FRAMES[2, 4:, 8:].min()


def test_status_does_not_put_off_a_time_out_and_the_stream_goes_on(serve, port):
    daemon = serve()
    stream = connect(port)
    messages = stream.messages()
    next(own for own in messages if own.type == "status")
    stream.timeout = 1.1
    with pytest.raises(TimeoutError, match=r"no frame within 1\.1 s: the daemon's source was"):
        next(stream)
    stream.timeout = 0
    with pytest.raises(roicast.Timeout, match="no message"):
        list(messages)

    stream.timeout = PATIENCE_S
    daemon.finish(data=y4m(FRAMES))
    assert outline(messages) == list(range(6))


def test_a_time_out_inside_a_message_loses_nothing_and_a_flood_does_not_prevent_one(monkeypatch):
    monkeypatch.setattr(_source, "MOST_OVERDUE_BYTES", 10)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stream = roicast.connect(f"127.0.0.1:{listener.getsockname()[1]}", timeout=0)
        with listener.accept()[0] as connection:
            with pytest.raises(roicast.Timeout, match="Is this the port of a tcp output"):
                next(stream)
            data = line(hello()) + line({"type": "noise", "x": "x" * 900}) * 75 + line(frame(4))
            connection.sendall(data)
            with pytest.raises(roicast.Timeout):
                next(stream)
            stream.timeout = PATIENCE_S
            assert next(stream)["a"]["x"] == 2


def test_latest_passes_over_what_has_arrived_and_keeps_a_failure_for_later(serve, port):
    daemon = serve(encoding="binary")
    stream, witness = connect(port), TcpClient(port, daemon, "binary")
    daemon.feed(y4m(FRAMES))
    witness.read_until("frame", seq=5)
    witness.read_until("status")  # By now every client has been sent the frames.
    daemon.stop(-signal.SIGKILL, signal.SIGKILL)
    assert stream.latest()["frame"]["sum"] == SUMS[5]
    with pytest.raises(ConnectionError, match=r"has closed the connection.*reconnect=True"):
        stream.latest()


def test_reconnecting_outlasts_absence_a_crash_and_an_end(serve, port):
    stream = roicast.connect(f"127.0.0.1:{port}", timeout=0, reconnect=True)
    with pytest.raises(roicast.Timeout, match="cannot connect: Connection refused"):
        next(stream)

    stream.timeout, runs = PATIENCE_S, set()
    for encoding, number in (("json", signal.SIGKILL), ("binary", signal.SIGTERM), ("json", 0)):
        daemon = serve(encoding=encoding)
        witness = TcpClient(port, daemon, encoding)
        daemon.feed(y4m(FRAMES[:2]))
        witness.read_until("frame", seq=1)
        next(own for own in stream.messages() if own.type == "hello")
        daemon.feed(y4m(FRAMES[2:3]))
        own = next(stream)
        assert (own.seq, own["frame"]["sum"]) == (2, SUMS[2]) and own.run not in runs
        assert outline(own.gaps) == ([(0, 2, "disconnected")] if runs else [])
        runs.add(own.run)
        if number:
            daemon.stop(-number if number == signal.SIGKILL else 0, number)


def test_a_connection_that_breaks_inside_a_frame_leaves_a_gap():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        stream = roicast.connect(address, timeout=PATIENCE_S, reconnect=True)
        with listener.accept()[0] as connection:
            connection.sendall(line(hello()) + line(frame(3)) + line(frame(4))[:20])
        assert next(stream).seq == 3

        def is_back():
            with pytest.raises(roicast.Timeout):
                next(stream)
            return select.select([listener], [], [], 0)[0]

        stream.timeout = 0
        wait_until(is_back, "the second connection")
        with listener.accept()[0] as connection:
            connection.sendall(line(hello()) + line(frame(6)) + line(frame(8)))
            stream.timeout = PATIENCE_S
            assert outline(stream.collect(2).gaps) == [(4, 2, "disconnected"), (7, 1, "unknown")]


def test_a_daemon_that_fails_is_an_error_after_its_frames():
    data = line(hello()) + line(frame(0)) + line(end(1, error="the GPU is lost"))
    with tcp_peer(data) as stream:
        assert next(stream).seq == 0
        with pytest.raises(roicast.Disconnected, match="has failed: 'the GPU is lost'"):
            next(stream)


def test_what_interrupts_a_collect_has_its_frames():
    event = {"type": "event", "run": 7, "rule": "a", "state": "raised", "seq": 1}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stream = roicast.connect(f"127.0.0.1:{listener.getsockname()[1]}", timeout=PATIENCE_S)
        with listener.accept()[0] as connection:
            connection.sendall(b"".join(map(line, [hello(), frame(0), frame(1), event])))
            assert stream.hello  # The frames are read with it.
            stream.timeout = 0
            with pytest.raises(roicast.Timeout) as silence:
                stream.collect()
            connection.sendall(line(frame(2)))
    assert silence.value.series["a"]["x"].tolist() == [0, 0.5]
    assert silence.value.series.events == [event]

    stream.timeout, failures = PATIENCE_S, []
    for _ in range(2):
        with pytest.raises(roicast.Disconnected, match="messages key leaves out end") as failure:
            stream.collect()
        failures.append(failure.value)
    assert [own.series.seq.tolist() for own in failures] == [[2], []]


def test_a_port_that_says_nothing_is_warned_of_before_the_time_out(monkeypatch, caplog):
    monkeypatch.setattr(_source, "HELLO_WARNING_S", 0)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stream = roicast.connect(f"127.0.0.1:{listener.getsockname()[1]}", timeout=PATIENCE_S)
        with listener.accept()[0] as connection:
            # The port speaks only once the warning is there.
            answer = logging.Handler()
            answer.emit = lambda _: connection.sendall(line(hello()))
            monkeypatch.setattr(_source.log, "handlers", [answer])
            assert stream.hello and "Is this the port of a tcp output" in caplog.text


def test_no_daemon_and_one_that_turns_clients_away(serve, port):
    with pytest.raises(roicast.Disconnected, match=r"refused\. Check that roicastd runs"):
        connect(port)
    serve(allow="192.0.2.0/24")
    with pytest.raises(roicast.Disconnected, match="the output's allow key"):
        connect(port)


def test_a_stream_that_is_closed_or_let_go_gives_up_its_socket():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with roicast.connect(address) as kept:
            roicast.connect(address)
        for _ in range(2):
            with listener.accept()[0] as connection:
                assert connection.recv(1) == b""
        assert list(kept) == []


def test_what_is_no_address():
    for address in ("run.bin", "7400", ":7400", "::1:7400", "a:0", "a:65536", "http://a:1", "a:b"):
        with pytest.raises(ValueError, match="HOST:PORT"):
            roicast.connect(address)
    for address in ("127.0.0.1:1", "udp://127.0.0.1:1"):
        with pytest.raises(ValueError, match="multicast"):
            roicast.connect(address, interface="lo")
