"""UDP from the daemon, and from a sender that loses, doubles and reorders."""

import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import roicast
from harness import PATIENCE_S, free_port
from protocol import PIECE
from record import read_datagrams
from roicast import _decoder, _framing
from samples import GOLDEN, binary, end, frame, hello, line, outline, pieces, udp_peer
from scenes import random_frames, raw_source, section, synthetic


def golden_messages():
    """The datagrams of each, by "frame SEQ", "hello LAYOUT" and the like."""
    by_number, named = {}, {}
    for datagram in read_datagrams(GOLDEN / "pieces.udp"):
        by_number.setdefault(PIECE.unpack_from(datagram)[2], []).append(datagram)
    for number, datagrams in by_number.items():
        message = b"".join(own[PIECE.size :] for own in datagrams)
        if message[5] == 2:
            name = f"frame {message[16]}"
        else:
            members = json.loads(message[16:])
            name = f"{members['type']} {members.get('seq', members.get('layout', ''))}".strip()
        named[f"{name} ({number})" if name in named else name] = datagrams
    return named


def send(messages):
    return list(udp_peer([own for message in messages.values() for own in message]).messages())


@pytest.mark.parametrize(("encoding", "host"), [("json", "127.0.0.1"), ("binary", "")])
def test_a_daemon_that_sends_every_third_frame(start, encoding, host):
    frames, port = random_frames(10, 20, 10), free_port()
    stream = roicast.connect(f"udp://{host}:{port}", timeout=PATIENCE_S)
    keys = {"type": "udp", "address": f"127.0.0.1:{port}", "encoding": encoding, "every": 3}
    settings = section("roi.g", rect=(0, 0, 20, 10), grid="10x5") | section("output.o", **keys)
    start(raw_source(frames) | settings).finish(data=frames.tobytes())

    series = stream.collect()
    assert series.seq.tolist() == [0, 3, 6, 9] and not series.gaps
    sums = frames[::3].reshape(4, 5, 2, 10, 2).sum(axis=(2, 4))
    np.testing.assert_array_equal(series["g"]["sum"], sums)


def test_pieces_that_are_doubled_and_out_of_order():
    messages, chance = golden_messages(), random.Random(1)
    expected = send(messages)
    for datagrams in messages.values():
        datagrams *= 2
        chance.shuffle(datagrams)
    messages["frame 1"].insert(0, messages["frame 2"][0])
    messages["frame 2"] += messages["frame 0"] + messages["event 0"]

    found = send(messages)
    assert [own.type for own in found] == [own.type for own in expected]
    for pair in zip(found, expected, strict=True):
        if pair[0].type == "frame":
            np.testing.assert_array_equal(*(own["beam"]["pixels"] for own in pair))


def test_what_is_lost_becomes_gaps():
    messages = golden_messages()
    del messages["frame 1"][1], messages["gap 3"]
    assert outline(send(messages))[:5] == [0, (1, 1, "network"), 2, (3, 2, "network"), 5]


def test_frames_whose_hello_is_late_are_a_gap_and_an_overtaken_hello_is_ignored():
    messages, overtaken = golden_messages(), next(roicast.open(GOLDEN / "stream-64.bin")).hello
    messages["frame 7"][:0] = [*messages.pop("hello 2"), line(overtaken)]
    assert outline(send(messages))[4:] == [5, (6, 1, "network"), 7, (8, 1, "camera")]


def test_an_overtaken_frame_stays_in_its_gap_and_a_doubled_event_is_given_once():
    event = {"type": "event", "run": 7, "rule": "a", "state": "raised", "seq": 1}
    sent = [frame(0), hello(), frame(1), frame(3), event, frame(2), event, frame(3), end(6)]
    messages = list(udp_peer(map(line, sent)).messages())
    assert outline(messages) == [1, (2, 1, "network"), 3, (4, 2, "network")]
    assert messages.count(event) == 1


@pytest.mark.parametrize("is_told", [True, False], ids=["every", "older daemon"])
def test_with_every_only_lost_multiples_are_gaps(is_told):
    greeting = {key: value for key, value in hello(every=5).items() if is_told or key != "every"}
    sent = [greeting, *map(frame, (10, 15, 30, 35)), end(40)]
    assert outline(udp_peer(map(line, sent)).messages()) == [10, 15, (20, 6, "network"), 30, 35]


def test_an_output_without_frames_has_none_missing():
    gaps = [{"type": "gap", "run": 7, "seq": seq, "count": 1, "cause": "camera"} for seq in (2, 9)]
    found = outline(udp_peer(map(line, [hello(), *gaps, end(50)])).messages())
    assert found == [(2, 1, "camera"), (9, 1, "camera")]


def test_a_restart_is_followed_and_a_second_daemon_is_not(caplog):
    sent = [hello(), frame(40), end(41), frame(0, run=8), hello(run=8), frame(1, run=8)]
    sent += [hello(), frame(41), end(42), frame(2, run=8)]
    frames = udp_peer(map(line, sent), reconnect=True).collect(3)
    assert (frames.run.tolist(), frames.seq.tolist()) == ([7, 8, 8], [40, 1, 2])
    assert outline(frames.gaps) == [(0, 1, "network")] and "a second daemon" in caplog.text


def test_a_second_daemon_is_followed_when_the_first_is_gone():
    sent = [hello(), hello(run=8), frame(0, run=8)]
    sent += [own for seq in range(5) for own in (hello(), frame(seq))]
    assert outline(udp_peer(map(line, [*sent, end(5)])).messages()) == [0, (0, 4, "network"), 4]


def test_one_wild_seq_or_layout_does_not_silence_the_stream(monkeypatch):
    monkeypatch.setattr(_decoder, "MOST_LATE_IN_A_ROW", 8)  # So that the socket's buffer holds all.
    sent = [hello(), frame(2**40), *map(frame, range(10)), end(10)]
    assert outline(udp_peer(map(line, sent)).messages()) == [2**40, 8, 9]
    sent = [hello(layout=2**30), *(own for seq in range(6) for own in (hello(), frame(seq)))]
    assert outline(udp_peer(map(line, [*sent, end(6)])).messages()) == [4, 5]


def test_what_is_missed_at_the_end_of_a_run_is_a_gap_once():
    sent = [hello(every=5), frame(10), end(25), end(25), frame(20), hello(run=8)]
    messages = udp_peer(map(line, sent), reconnect=True).messages()
    found = [next(messages) for _ in range(5)]
    assert [own.type for own in found] == ["hello", "frame", "gap", "end", "hello"]
    assert outline(found) == [10, (15, 6, "network")]


def test_the_silence_after_an_end_is_explained():
    stream = udp_peer(map(line, [hello(), end()]), reconnect=True)
    next(own for own in stream.messages() if own.type == "end")
    stream.timeout = 0
    with pytest.raises(roicast.Timeout, match="has ended its run"):
        next(stream)


def test_bad_datagrams_do_not_end_the_stream(caplog):
    bad = [b"", b"ROIP", b"{", b"?" * 20, PIECE.pack(b"ROIP", 7, 1, 0, 0), line(hello(version=2))]
    bad += pieces(binary(hello(run=9))[:-1], 2) + pieces(b"ROIC", 3)
    stream = udp_peer(bad * 20 + [line(hello()), *bad, line(frame(0)), line(end())])
    assert [own.seq for own in stream] == [0]
    assert 5 <= caplog.text.count("ignored") <= 10 and "newer roicast package" in caplog.text


def test_unfinished_messages_are_bounded(monkeypatch):
    monkeypatch.setattr(_framing, "MOST_HELD_BYTES", 50000)
    assembler = _framing.Assembler()
    for number, piece in [(n, 0) for n in range(1000)] + [(1000, n) for n in range(1000)]:
        assert assembler.add(PIECE.pack(b"ROIP", 7, number, piece, 65535) + bytes(100)) is None
        held = sum(map(len, assembler.unfinished.values()))
        assert len(assembler.unfinished) <= 64 and held < 500


def test_silence_and_a_port_in_use_are_explained():
    address = f"udp://127.0.0.1:{free_port()}"
    with roicast.connect(address, timeout=0) as stream:
        with pytest.raises(roicast.Timeout, match=r"no datagram has come\. Check"):
            next(stream)
        with pytest.raises(roicast.Disconnected, match=r"cannot listen: .* a free port"):
            roicast.connect(address)


@pytest.mark.parametrize("group", ["239.1.2.3", "[ff12::1234]"])
def test_two_receivers_join_a_group(start, group):
    namespace = ["unshare", "--map-root-user", "--net"]
    probe = [*namespace, "ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]
    if subprocess.run(probe, check=False).returncode != 0:
        pytest.skip("this machine makes no network namespace with veth links")
    receivers = [sys.executable, Path(__file__).with_name("group_receivers.py"), f"{group}:7401"]
    keys = {"type": "udp", "address": f"{group}:7401", "interface": "near", "encoding": "binary"}
    settings = synthetic(frames=6) | section("output.group", **keys)
    env = {"PYTHONPATH": str(Path(roicast.__file__).parents[1])}
    daemon = start(settings, wrapper=[*namespace, *receivers], env=env).finish()
    assert daemon.out.decode().splitlines() == ["[0, 1, 2, 3, 4, 5]"] * 2
