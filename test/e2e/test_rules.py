"""Rules, and the events that they give."""

import operator
import os
import re
import socket

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, UdpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from scenes import (
    changes,
    levels,
    pgm,
    random_frames,
    raw_source,
    rule,
    section,
    synthetic,
    tcp,
    to_file,
    udp,
    y4m,
)

SIGNS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def expected_changes(verdicts, for_frames):
    """From the manual's words: the last so many verdicts all speak for the other state."""
    is_raised, events = False, []
    for seq in range(for_frames - 1, len(verdicts)):
        if set(verdicts[seq + 1 - for_frames : seq + 1]) == {not is_raised}:
            is_raised = not is_raised
            events.append((seq, "raised" if is_raised else "cleared"))
    return events


def replay(start, frames, settings, encoding="json"):
    daemon = start(raw_source(frames) | to_file(encoding=encoding) | settings)
    return daemon.finish(data=frames.tobytes()).messages(encoding)


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_every_frame_is_judged_by_every_rule(start, encoding):
    values = np.random.default_rng(1).integers(4, 7, 400).tolist()
    cases = {f"r{i}-{n}": (sign, n) for i, sign in enumerate(SIGNS) for n in (1, 2, 4)}
    settings = {}
    for name, (sign, n) in cases.items():
        settings |= rule(f"frame.max {sign} 5", name, for_frames=n)
    messages = replay(start, levels(values), settings, encoding)

    assert messages[0]["rules"][0] == {"name": "r0-1", "when": "frame.max < 5"}
    for name, (sign, n) in cases.items():
        own = [event for event in of_type(messages, "event") if event["rule"] == name]
        assert own and changes(own) == expected_changes([SIGNS[sign](v, 5) for v in values], n)
    for message in messages:
        if message["type"] == "frame":
            frame = message
        elif message["type"] == "event":
            assert (message["seq"], message["time_us"]) == (frame["seq"], frame["time_us"])
            assert repr(message["value"]) == repr(values[message["seq"]])


def test_a_null_restarts_the_count_and_never_clears(start):
    """0 is under the threshold, so that there is no centroid."""
    spots = [5, None, 5, 5, None, None, None, 1, None, 1, 1]
    frames = levels([0] * len(spots))
    for frame, x in zip(frames, spots, strict=True):
        frame[1, x or 0] = 0 if x is None else 9
    roi = section("roi.b", rect=(0, 0, 6, 4), measure="centroid", threshold=1)
    messages = replay(start, frames, roi | rule("b.X>2.5", for_frames=2))
    assert changes(messages) == [(3, "raised"), (10, "cleared")]
    assert repr(of_type(messages, "event")[0]["value"]) == "5.0"


def test_a_null_integer_is_not_minus_one(start):
    roi = section("roi.b", rect=(0, 0, 6, 4), measure="motion")
    assert changes(replay(start, levels([1, 2, 2]), roi | rule("b.changed < 1"))) == [(2, "raised")]


def test_only_clear_when_clears_and_a_value_needs_a_single_comparison(start):
    settings = rule("(frame.max - 1) / 2 > 3", clear_when="frame.max < 3", for_frames=2)
    settings |= rule("frame.max > 7 or frame.max < 2", "either")
    events = of_type(replay(start, levels([9, 9, 5, 5, 2, 5, 2, 1, 5, 9, 9]), settings), "event")
    hot = [(e["seq"], e["state"], e["value"]) for e in events if e["rule"] == "hot"]
    assert hot == [(1, "raised", 4.0), (7, "cleared", 0.0), (10, "raised", 4.0)]
    either = [(e["seq"], e["value"]) for e in events if e["rule"] == "either"]
    assert either == [(seq, None) for seq in (0, 2, 7, 8, 9)]


def test_a_lost_beam_can_raise_a_rule(start):
    roi = section("roi.b", rect=(0, 0, 6, 4), measure="centroid", threshold=5)
    messages = replay(start, levels([9, 0, 0, 9]), roi | rule("ISNULL (b.x)OR b.X>4"))
    assert messages[0]["rules"] == [{"name": "hot", "when": "isnull(b.x) or b.x > 4"}]
    assert changes(messages) == [(1, "raised"), (3, "cleared")]


def test_names_and_numbers_mean_what_they_did_when_a_rule_was_one_comparison(start):
    names = ["a", "-a", "a-a", "2-a", "-", "1", "-1", "1-2", "1e5", "1e-5", "not", "max", "é-1"]
    limits = ["+5", "5.", ".5e1", "50E-1", "-1.5", "\u22121.5", "\u20131", "-.5", "1e5", "1e-5"]
    frames = np.zeros((2, 4, len(names)), np.uint16)
    frames[1] = np.arange(len(names))
    settings, whens, expected = {}, [], set()
    for x, name in enumerate(names):
        settings |= section(f"roi.{name}", rect=(x, 0, 1, 4), grid="1x2")
        for limit in limits:
            settings |= rule(f"{name}.1.0.MAX<={limit}", f"r{len(whens)}")
            number = float(limit.replace("\u2212", "-").replace("\u2013", "-"))
            verdicts = [number >= 0, number >= x]
            expected |= {(f"r{len(whens)}", seq) for seq, _ in expected_changes(verdicts, 1)}
            whens.append(f"{name}.1.0.max <= {limit}")
    messages = replay(start, frames, settings)
    assert [own["when"] for own in messages[0]["rules"]] == whens
    assert {(event["rule"], event["seq"]) for event in of_type(messages, "event")} == expected


def test_a_stall_restarts_the_count_and_never_clears(start):
    port, frames = free_port(), levels([9, 1])
    settings = raw_source(frames, stall_timeout_ms=900) | rule("frame.max > 5", for_frames=3)
    daemon = start(settings | tcp(port))
    client = TcpClient(port, daemon)
    for indices, state in (([0, 0], "cleared"), ([0, 0, 0, 1, 1], "raised")):
        daemon.feed(frames[indices].tobytes())
        seq = 1 if state == "cleared" else 6
        client.read_until("frame", seq=seq)
        assert client.read_until("status", source="stalled")["rules"] == {"hot": state}
    daemon.finish(data=frames[[1, 1, 1]].tobytes())
    assert changes(client.read_to_end()) == [(4, "raised"), (9, "cleared")]


def test_lost_frames_do_not_restart_the_count_but_a_camera_that_was_away_does(watch, camera):
    camera.plug_in()
    daemon, client = watch(rule("frame.max > 5", for_frames=2))
    hot, cold = levels([9, 1], WIDTH, HEIGHT)
    for frame, sequence in ((hot, 0), (hot, 4), (cold, 5)):
        camera.deliver(frame, sequence)
    client.read_until("frame", seq=5)
    camera.unplug()
    daemon.wait_for_log("waiting for the camera")
    camera.plug_in()
    for sequence in (0, 1):
        camera.deliver(cold, sequence)
    client.read_until("event", state="cleared")
    assert changes(client.seen) == [(4, "raised"), (7, "cleared")]


def test_a_cell_and_a_label_can_be_watched(start, tmp_path):
    frames = levels([0, 0, 0])
    frames[1, 3, 2], frames[2, 0, 5] = 7, 7
    labels = np.full((4, 6), 3, np.uint8)
    labels[:2, 4:] = 40
    (tmp_path / "labels.pgm").write_bytes(pgm(labels))
    settings = section("roi.g", rect=(0, 0, 6, 4), grid="3x2") | {"roi.c.labels": "labels.pgm"}
    messages = replay(start, frames, settings | rule("g.1.1.sum>6") | rule("c.40.sum>6", "cell"))
    events = [(event["rule"], event["seq"]) for event in of_type(messages, "event")]
    assert events == [("hot", 1), ("hot", 2), ("cell", 2)]

    log = start(raw_source(frames) | settings | rule("c.4.sum>6")).finish(78, frames.tobytes()).log
    assert "when: column 1: there is no c.4; its labels run from c.3 to c.40" in log


def test_an_event_is_sent_whatever_the_output_leaves_out(start):
    frames, receiver = levels([1, 9, 9, 1, 1]), UdpClient("binary")
    settings = rule("frame.max > 5") | to_file(every=4, fields="min", delay_ms=20)
    settings |= udp(receiver, messages="event, end") | to_file("quiet", "quiet", messages="frame")
    messages = [m for m in replay(start, frames, settings) if m["type"] != "status"]
    assert messages[0]["every"] == 4
    order = [(message["type"], message["seq"]) for message in messages[1:-1]]
    assert order == [("frame", 0), ("event", 1), ("event", 3), ("frame", 4)]
    assert changes(receiver.read_to_end()) == [(1, "raised"), (3, "cleared")]


def test_no_status_comes_between_a_frame_and_its_events(start, tmp_path):
    """A pipe that nobody reads holds the run back, within one frame's events if that can be."""
    frames, names = levels([9, 1] * 10), [f"r{i}" for i in range(200)]
    (tmp_path / "frames.raw").write_bytes(frames.tobytes())
    os.mkfifo(tmp_path / "pipe")
    settings = raw_source(frames, "frames.raw") | to_file("pipe", "pipe", queue_kb=1)
    settings |= to_file() | to_file("copy", "copy", messages="status")
    for name in names:
        settings |= rule("frame.max > 5", name)
    with open(os.open(tmp_path / "pipe", os.O_RDWR), "rb", buffering=0) as pipe:
        daemon, path = start(settings), tmp_path / "copy"
        wait_until(lambda: path.exists() and b'"status"' in path.read_bytes(), "a status")
        piped = b""
        while b'"type":"end"' not in piped:
            piped += pipe.read(1 << 20)
        messages = daemon.finish().messages()

    kinds = "".join(message["type"][0] for message in messages[1:-1])
    assert "s" in kinds.rstrip("s") and re.fullmatch(r"(s*fe{200}){20}s*", kinds)
    for status in of_type(messages, "status"):
        assert len(set(status["rules"].values())) == 1


@pytest.mark.whole_pipeline
def test_a_reload_keeps_the_state_of_a_rule_by_its_name(serve, api, tmp_path):
    port, hot = free_port(), levels([9])
    text = "[rule a]\nwhen = frame.max > 5\n[rule b]\nwhen = frame.max > 5\n"
    daemon = serve(tcp(port), text, piped=hot)
    client = TcpClient(port, daemon)
    daemon.feed(y4m(hot))
    client.read_until("event", rule="b")

    (tmp_path / "job.ini").write_text("[rule c]\nwhen=frame.min>5\n[rule b]\nwhen=frame.max>6\n")
    assert api.reload() == {"layout": 2, "restart_needed": []}
    assert api.get("status")["rules"] == {"c": "cleared", "b": "raised"}
    daemon.feed(y4m(levels([9, 6])))
    client.read_until("event", state="cleared")
    events = [(event["rule"], event["seq"]) for event in of_type(client.seen, "event")]
    assert events == [("a", 0), ("b", 0), ("c", 1), ("b", 2)]
    metrics = api.metrics()
    assert [metrics[f'rule_raised{{rule="{name}"}}'] for name in "bc"] == [0, 1]
    assert metrics['rule_raises_total{rule="b"}'] == 1


def test_the_api_does_not_take_away_what_a_rule_needs(serve, api):
    serve(None, "[roi a]\nrect = 0, 0, 4, 4\n[rule hot]\nwhen = a.max > 5\n")
    assert "rule.hot.when" in api.call("DELETE", "rois/a", status=422)["error"]
    assert "add stats" in api.put("rois/a", 422, rect="0,0,4,4", measure="peak")["error"]


def test_a_client_that_is_losing_frames_gets_its_events_until_it_is_cut_off(serve, api):
    """The others' results are whole all the while."""
    frames, port = random_frames(50, 128, 64), free_port()
    frames[::2, 0, 0], frames[1::2, 0, 0] = 0, 9
    text = "[roi a]\nrect=0,0,128,64\nmeasure=pixels\n[roi b]\nrect=0,0,1,1\n"
    text += "".join(f"[rule r{i}]\nwhen = b.max > 99\n" for i in range(60))
    settings = tcp(port, queue_kb=1) | to_file(rois="b") | rule("b.max > 5")
    daemon = serve(settings, text, piped=frames)
    slow = TcpClient(port, daemon, receive_bytes=4096)
    fed = 0
    while not api.get("status")["dropped"]["slow_client"]:
        daemon.feed(y4m(frames))
        fed += len(frames)
    slow.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
    slow.read_until("event", seq=fed - 1)
    assert of_type(slow.seen, "gap") and len(changes(slow.seen)) == fed - 1

    frames[1::2, 0, 0] = 999

    def feed():
        daemon.feed(y4m(frames))
        return "too far behind to be given an event" in daemon.log

    wait_until(feed, "the client to be cut off")
    messages = daemon.finish().messages()
    assert_accounted(messages)
    assert not of_type(messages, "gap")


@pytest.mark.parametrize(
    ("when", "advice"),
    [
        ("Beam.max > 1", "there is no enabled [roi Beam]; name one that there is, such as beam"),
        ("beam.x > 1", "beam does not measure x; add centroid to its measure"),
        ("beam.net > 1", "only with a background"),
        ("beam.maks > 1", "did you mean 'max'"),
        ("beam.profile_x > 1", "is an array"),
        ("beam.1.max > 1", "write beam.max"),
        ("grid.max > 1", "from grid.0.0 to grid.1.2"),
        ("grid.2.0.max > 1", "from grid.0.0 to grid.1.2"),
        ("grid.01.0.max > 1", "from grid.0.0 to grid.1.2"),
        ("max > 1", "such as beam.max"),
        ("beam.max = 1", "such as beam.max > 60000"),
        ("beam.max => 1", "such as beam.max > 60000"),
        ("beam.max >", "a number or a name is missing"),
        ("beam.max > 1,5", "write a decimal point"),
        ("1 < beam.max < 3", "join them with and"),
    ],
)
def test_a_bad_rule_is_refused_without_a_camera(command, tmp_path, when, advice):
    text = "[roi grid]\nrect = 0,0,9,9\ngrid = 3x2\n[roi beam]\nrect = 0,0,9,9\n"
    (tmp_path / "job.ini").write_text(f"{text}measure = stats profile_x\n[rule a]\nwhen = {when}\n")
    log = command("-c", "job.ini", "--check", status=78).log
    assert log.startswith("job.ini:8: rule.a.when: ") and advice in log


def test_a_rule_that_is_off_is_not_checked_and_the_limit_is_named(start, tmp_path):
    assert start(synthetic(frames=1) | rule("no.such > 1", enabled="no")).finish().messages()
    assert "has no condition" in start(synthetic() | {"rule.a.for_frames": 2}).finish(78).log
    rules = [f"[rule r{i}]\nwhen = frame.max > {i}\n" for i in range(1025)]
    (tmp_path / "job.ini").write_text("".join(rules[:-1]))
    assert len(changes(start(synthetic(frames=1), file="job.ini").finish().messages())) == 1024
    (tmp_path / "job.ini").write_text("".join(rules))
    assert "limit of 1024 rules" in start(synthetic(), file="job.ini").finish(78).log
