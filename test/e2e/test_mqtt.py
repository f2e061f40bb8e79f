"""The MQTT output, against a real broker."""

import signal
import socket

import pytest
from broker import is_state
from harness import TcpClient, free_port, wait_until
from protocol import assert_accounted, decode, of_type
from scenes import (
    assert_all_measured,
    changes,
    levels,
    random_frames,
    raw_source,
    rule,
    section,
    synthetic,
    tcp,
    y4m,
)

HOT = rule("frame.max > 5")
SECRET = "open sesame; #1"


def retained(broker, count):
    """What a subscriber that comes now is given."""
    late = broker.subscribe()
    wait_until(lambda: len({post.topic for post in late.posts if post.is_retained}) >= count, "all")
    return {post.topic: post.payload for post in late.posts if post.is_retained}


def test_by_default_it_tells_all_but_frames_under_the_daemons_name(start, broker):
    watcher, frames = broker.start().subscribe(), levels([1, 9, 9])
    topic = f"roicast/{socket.gethostname()}/line_1_"
    daemon = start(raw_source(frames) | HOT | broker.output() | {"daemon.name": "line/1#"})
    watcher.wait_for(f"{topic}/status")
    daemon.feed(frames.tobytes())
    watcher.wait_for(f"{topic}/rule/hot", b"raised")
    watcher.wait_for(f"{topic}/source", b"streaming")
    kept = retained(broker, 4)
    assert kept.pop(f"{topic}/hello") == watcher.payloads(f"{topic}/hello")[-1]
    assert kept.pop(f"{topic}/source") == b"streaming"
    assert kept == {f"{topic}/online": b"true", f"{topic}/rule/hot": b"raised"}

    assert "warning" not in daemon.finish().log
    watcher.wait_for(f"{topic}/online", b"false")
    messages = watcher.messages(topic)
    assert {message["type"] for message in messages} == {"hello", "status", "event", "end"}
    assert changes(messages) == [(1, "raised")] and messages[-1]["frames"] == 3
    assert watcher.payloads(f"{topic}/online") == [b"true", b"false"]


@pytest.mark.whole_pipeline
@pytest.mark.parametrize(("encoding", "qos"), [("json", 0), ("binary", 1), ("json", 2)])
def test_frames_arrive_whole_and_in_order(start, broker, encoding, qos):
    watcher, frames = broker.start().subscribe(), random_frames(300, 16, 4)
    output = broker.output(topic="t", messages="frame, gap, end", encoding=encoding, qos=qos)
    daemon = start(raw_source(frames) | output)
    daemon.feed(frames.tobytes())
    wait_until(lambda: len(watcher.payloads("t/frame")) == len(frames), "the frames")
    daemon.finish()
    watcher.wait_for("t/end")
    end = b"\n" if encoding == "json" else b""
    data = b"".join(post.payload + end for post in watcher.posts if not is_state(post))
    assert_all_measured(decode(data, encoding), frames)


def test_the_last_will_tells_of_a_crash(start, broker):
    watcher = broker.start().subscribe()
    daemon = start(synthetic(fps=10) | broker.output(topic="t"))
    watcher.wait_for("t/hello")
    daemon.stop(-signal.SIGKILL, signal.SIGKILL)
    watcher.wait_for("t/online", b"false")
    assert retained(broker, 3)["t/online"] == b"false"


def test_a_new_run_ends_the_connection_that_a_loss_of_power_left(start, broker):
    """So that its last will comes before the new run's word, and not after it."""
    watcher = broker.start().subscribe()
    dead = start(synthetic(fps=10) | broker.output(topic="t"))
    watcher.wait_for("t/hello")
    dead.process.send_signal(signal.SIGSTOP)
    start(synthetic(fps=10) | broker.output(topic="t") | {"daemon.name": "again"})
    wait_until(lambda: len(watcher.payloads("t/hello")) == 2, "the second run")
    dead.stop(-signal.SIGKILL, signal.SIGKILL)
    seen = len(watcher.payloads("t/status"))
    wait_until(lambda: len(watcher.payloads("t/status")) > seen, "a later message")
    assert watcher.payloads("t/online")[-1] == b"true"


def test_two_daemons_on_one_topic_say_so(start, broker):
    broker.start()
    daemons = [start(synthetic(fps=10) | broker.output(topic="t")) for _ in range(2)]
    for daemon in daemons:
        daemon.wait_for_log("another daemon has the topic t")


def test_a_state_from_an_earlier_run_is_marked_as_stale(capture, camera, start, broker):
    watcher = broker.start().subscribe()
    first = start(synthetic(fps=100) | HOT | broker.output(topic="t"))
    watcher.wait_for("t/rule/hot", b"raised")
    watcher.wait_for("t/source", b"streaming")
    first.stop()
    watcher.wait_for("t/online", b"false")
    before = len(watcher.posts)

    capture(HOT | broker.output(topic="t"), stall_timeout_ms=300)
    watcher.wait_for("t/online", b"true")
    kept = retained(broker, 4)
    assert (kept["t/source"], kept["t/rule/hot"]) == (b"reconnecting", b"raised")
    camera.plug_in()
    watcher.wait_for("t/source", b"stalled")
    states = [post.payload for post in watcher.posts[before:] if not post.payload.startswith(b"{")]
    assert states[:3] == [b"reconnecting", b"true", b"cleared"]


def test_a_stop_tries_the_broker_once_more(start, broker):
    """The daemon is frozen while the broker starts, so the stop comes before its next attempt."""
    frames, port = levels([9, 1, 9]), free_port()
    daemon = start(raw_source(frames) | HOT | tcp(port) | broker.output(topic="t"))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    client.read_until("event", seq=2)
    client.read_until("status")

    daemon.process.send_signal(signal.SIGSTOP)
    watcher = broker.start().subscribe()
    daemon.process.send_signal(signal.SIGTERM)
    assert "did not reach" not in daemon.stop(number=signal.SIGCONT).log
    watcher.wait_for("t/online", b"false")
    assert changes(watcher.messages("t")) == changes(client.seen)


@pytest.mark.whole_pipeline
def test_a_broker_that_comes_late_or_again_gets_the_states_of_the_moment(serve, api, broker):
    frames, port = levels([9, 1] * 1500 + [9]), free_port()
    settings = tcp(port, queue_kb=65536) | broker.output(topic="t", queue_kb=1) | HOT
    daemon = serve(settings | rule("frame.max > 99", "idle"), piped=frames)
    client = TcpClient(port, daemon)
    daemon.wait_for_log(f"cannot reach the broker at 127.0.0.1:{broker.port}: Connection refused")
    daemon.feed(y4m(frames))
    client.read_until("event", seq=3000)
    api.put("rois/frame", rect="0, 0, 2, 2")
    metrics = api.metrics()
    assert metrics['output_connected{output="fleet"}'] == 0
    assert 0 < metrics['output_backlog_bytes{output="fleet"}'] <= 68 * 1024  # With two hellos.
    assert daemon.log.count("so events are lost") == daemon.log.count("cannot reach") == 1

    for state in (b"raised", b"cleared"):
        watcher = broker.start().subscribe()
        wait_until(lambda w=watcher: b'"layout":2' in b"".join(w.payloads("t/hello")), "hello")
        kept = retained(broker, 5)
        assert b'"layout":2' in kept.pop("t/hello") and kept.pop("t/source")
        assert kept == {"t/online": b"true", "t/rule/hot": state, "t/rule/idle": b"cleared"}
        assert api.metrics()['output_connected{output="fleet"}'] == 1
        broker.kill()
        wait_until(lambda: not api.metrics()['output_connected{output="fleet"}'], "the loss")
        daemon.feed(y4m(levels([1])))
    daemon.finish()
    assert_accounted(client.read_to_end(), end=3003)
    assert not of_type(client.seen, "gap")


def test_events_wait_for_a_broker_that_is_away(start, broker):
    frames, port = levels([9, 1, 9]), free_port()
    daemon = start(raw_source(frames) | HOT | tcp(port) | broker.output(topic="t"))
    client = TcpClient(port, daemon)
    daemon.feed(frames.tobytes())
    client.read_until("event", seq=2)

    daemon.process.send_signal(signal.SIGSTOP)  # Until someone listens.
    watcher = broker.start().subscribe()
    daemon.process.send_signal(signal.SIGCONT)
    watcher.wait_for("t/status")
    assert changes(watcher.messages("t")) == changes(client.seen)


def test_a_broker_that_stops_reading_gets_a_gap_and_holds_up_nothing(serve, api, broker):
    watcher, frames, port = broker.start().subscribe(), random_frames(200, 16, 4), free_port()
    output = broker.output(topic="t", messages="frame, gap", queue_kb=4)
    daemon = serve(tcp(port) | output, piped=frames)
    client = TcpClient(port, daemon)
    watcher.wait_for("t/hello")
    broker.process.send_signal(signal.SIGSTOP)
    daemon.feed(y4m(frames))
    client.read_until("frame", seq=199)
    assert api.get("status")["dropped"]["slow_client"] > 150

    broker.process.send_signal(signal.SIGCONT)
    wait_until(lambda: assert_accounted(watcher.messages("t")) == 200, "the gap")
    broker.process.send_signal(signal.SIGSTOP)
    assert "did not reach the broker" in daemon.finish(data=y4m(frames)).log
    assert_all_measured(client.read_to_end(), frames, count=400)


def test_a_host_that_never_answers_holds_up_neither_the_start_nor_the_stop(start):
    """Linux drops the first packet of a connection while a listener's queue is full."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as server:
        address = server.getsockname()
        with socket.create_connection(address):
            output = section("output.fleet", type="mqtt", address=f"127.0.0.1:{address[1]}")
            daemon = start(synthetic(fps=10) | output)
            daemon.wait_for_log("Connection timed out; trying again")
            assert "measured" in daemon.stop().log


def test_a_reload_deletes_the_state_of_a_rule_that_is_gone(serve, api, broker, tmp_path):
    watcher = broker.start().subscribe()
    serve(broker.output(topic="t", messages="end"), "[rule old]\nwhen = frame.max > 5\n")
    watcher.wait_for("t/rule/old", b"raised")
    (tmp_path / "job.ini").write_text("[rule new]\nwhen = frame.max < 5\n")
    api.reload()
    watcher.wait_for("t/rule/old", b"")
    watcher.wait_for("t/rule/new", b"cleared")
    assert set(retained(broker, 4)) == {"t/hello", "t/online", "t/source", "t/rule/new"}


def test_a_password_logs_in_and_is_shown_nowhere(serve, api, broker, start, tmp_path):
    broker.require_password("board", SECRET)
    watcher, path = broker.start().subscribe(), tmp_path / "password"
    path.write_text(f"not {SECRET}\n")
    settings = broker.output(topic="t", username="board", password_file="password")
    daemon = serve(settings | {"daemon.log_level": "debug"})
    daemon.wait_for_log("Check username and password_file")
    assert "run: chmod o-r password" in daemon.log
    path.write_bytes(f"\ufeff{SECRET}\r\n".encode())
    watcher.wait_for("t/status")

    shown = [start(settings, ["--print-config"]).finish().out, *(p.payload for p in watcher.posts)]
    shown += [api.open("GET", route).read() for route in ("config", "status", "hello", "/metrics")]
    assert b"password_file = /" in shown[0]
    assert not [text for text in (*shown, daemon.stop().log.encode()) if b"sesame" in text]


@pytest.mark.parametrize(
    ("host", "is_signed"), [("localhost", True), ("localhost", False), ("127.0.0.1", True)]
)
def test_tls_needs_the_right_authority_and_the_right_name(start, broker, host, is_signed):
    authority = broker.require_tls()
    watcher = broker.start().subscribe()
    ca_file = authority if is_signed else broker.make_certificate("other")
    daemon = start(synthetic(fps=10) | broker.output(host, topic="t", ca_file=ca_file))
    if host == "localhost" and is_signed:
        watcher.wait_for("t/status")
        daemon.stop()
        watcher.wait_for("t/end")
    else:
        daemon.wait_for_log("a certificate that ca_file signs for this host's name")
        assert not daemon.stop().out and not watcher.posts


def test_tls_connects_with_a_model_of_libmosquitto_1_4(start, broker, build):
    authority = broker.require_tls()
    watcher = broker.start().subscribe()
    env = {"LD_PRELOAD": str(build / "test/old_mosquitto.so")}
    start(synthetic(fps=10) | broker.output("localhost", topic="t", ca_file=authority), env=env)
    watcher.wait_for("t/hello")


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ("topic = a/#", "wildcards"),
        ("topic = a/", "nor ends with /"),
        ("qos = 3", "outside 0..2"),
        ("password = sesame", "did you mean 'password_file'"),
        ("password sesame", "is not KEY = VALUE"),
        ("password_file = two", "only with a username"),
        ("username = a\npassword_file = none", "none: cannot open the file"),
        ("username = a\npassword_file = two", "the password alone, on one line"),
        ("ca_file = two", "holds no PEM certificate"),
        ("ca_file = none", "none: cannot open the file"),
        ("ca_file = .", "Is a directory"),
        ("[output b]\ntype = mqtt\naddress = mqtt://b:1883", "leave out the start"),
        ("encoding = csv", "csv is for type = file"),
        ("[output b]\ntype = mqtt\naddress = 127.0.0.1:9", "give each its own topic"),
        ("[output b]\ntype = mqtt\naddress = mqtt://a:sesame@b:1883", "HOST:PORT alone"),
    ],
)
def test_a_bad_output_is_refused_and_no_secret_is_repeated(command, tmp_path, lines, advice):
    (tmp_path / "two").write_text("open\nsesame\n")
    (tmp_path / "job.ini").write_text(f"[output a]\ntype = mqtt\naddress = 127.0.0.1:9\n{lines}\n")
    log = command("-c", "job.ini", "--check", status=78).log
    assert log.startswith("job.ini:") and advice in log and "sesame" not in log
