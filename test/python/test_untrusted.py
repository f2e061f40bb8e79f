"""Streams that break the rules, and streams from a later daemon."""

import contextlib
import io
import json
import random
import struct

import pytest
import roicast
from protocol import HEADER, RECORD
from roicast import _framing
from samples import GOLDEN, binary, end, frame, hello, line, split, tcp_peer


def with_section(**members):
    return hello(rois=[hello()["rois"][0] | members])


def with_field(**members):
    return with_section(fields=[hello()["rois"][0]["fields"][0] | members])


def record(seq=0, layout=1, data=bytes(8), run=7):
    return binary(RECORD.pack(seq, 0, 0, layout, 0) + data, kind=2, run=run)


SECTION = hello()["rois"][0]
BAD_HELLOS = [
    (hello(version=2), "newer roicast package"),
    (hello(record_bytes=2**25 + 1), "'record_bytes' must be .* to 33554432"),
    (hello(record_bytes=39), "outside its record"),
    (hello(run=True), "'run' must be"),
    (hello(every=0), "'every' must be"),
    (hello(rois={}), "'rois' must be"),
    (hello(rois=[SECTION, SECTION | {"offset": 40}], record_bytes=48), "one name"),
    (hello(rois=[SECTION, SECTION | {"name": "b"}]), "overlaps"),
    (
        hello(rois=[SECTION | {"name": n, "count": 2**16, "grid": [256, 256]} for n in "ab"]),
        "limit",
    ),
    (with_section(offset=24), "overlaps"),
    (with_section(offset=-8), "'offset' must be"),
    (with_section(stride=0), "outside"),
    (with_section(count=2), "does not fit"),
    (with_section(grid=[2, 2]), "does not fit"),
    (with_section(count=2, labels=[1, 1]), "does not fit"),
    (with_section(labels=[1], boxes=[]), "a box for each"),
    (with_section(box=[0, 0, 1]), "'box' must be"),
    (with_field(offset=1), "outside"),
    (with_field(length=2), "outside"),
    (with_field(length=1.0), "'length' must be"),
    (with_field(dtype=["<f8"]), "'dtype' must be"),
    (with_field(name="pixels"), "shorter than its box"),
    *[
        (with_field(shape=shape), "'shape' must be")
        for shape in (1, None, [0], [-1, -1], [1.0], [True], [[1]], ["width"], [1] * 5)
    ],
    (with_field(shape=[2]), "does not fit its length"),
    (with_field(shape=[1], box_shape=["depth"]), "'box_shape' must be"),
    (with_field(shape=[1], box_shape=[]), "needs axes and boxes"),
    (with_field(shape=[1], box_shape=["width"]), "shorter than its box"),
    (with_field(unit=5), "'unit' must be text"),
]
BAD_SEQUELS = [
    (record(data=bytes(7)), "39 bytes, not 40"),
    (binary(bytes(31), kind=2), "shorter than its header"),
    (record(layout=2), "without the hello"),
    (record(run=8), "without the hello"),
    (record(seq=2**63), "out of range"),
    (HEADER.pack(b"ROIC", 1, 2, 0, 2**25 + 1, 7), "limit of 32 MiB"),
    (HEADER.pack(b"ROIC", 1, 1, 0, 2**32 - 1, 7), "limit of 128 MiB"),
    (b"HTTP/1.1 400 Bad Request\r\n", "starts no message"),
    (b'{"a":' + b"[" * 100000 + b"\n", "not JSON"),
    (b'{"type":"\xff"}\n', "not JSON"),
    (binary([]), "no JSON object"),
    (line({"type": 3}), "'type' must be text"),
    (line({"type": "gap", "run": 7, "seq": 0, "count": 0, "cause": ""}), "'count' must be"),
    (line({"type": "event", "run": 7, "seq": 0}), "'rule' must be text"),
    (line(frame(-1)), "'seq' must be"),
    (line(frame(0, rois={})), "'a' is not as its hello says"),
    (line(frame(0, rois={"a": {"x": "1"}})), "not as its hello says"),
    (line(frame(0, rois={"a": {"x": [1, 2]}})), "not as its hello says"),
    (line(frame(0, rois={"a": {"x": 10**400}})), "not as its hello says"),
]


def test_each_fault_is_named():
    cases = [(line(own), reason) for own, reason in BAD_HELLOS]
    cases += [(line(hello()) + own, reason) for own, reason in BAD_SEQUELS]
    for data, reason in cases:
        with tcp_peer(data) as stream:
            for _ in range(2):
                with pytest.raises(roicast.ProtocolError, match=f"^127.0.0.1:.*{reason}"):
                    next(stream)


def test_a_line_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(_framing, "MOST_TEXT_BYTES", 1 << 20)
    with tcp_peer(b"{" * (2 << 20)) as stream, pytest.raises(roicast.ProtocolError, match="limit"):
        next(stream)


def test_what_a_later_daemon_adds_is_no_obstacle():
    fields = [
        {"name": "x", "dtype": "<f8", "offset": 0, "length": 1, "unit": "px"},
        {"name": "pointers", "dtype": "|O", "offset": 8, "length": 1},
        {"name": "corners", "dtype": "<i8", "offset": 16, "length": 2},
    ]
    greeting = with_section(fields=fields, stride=32, colour="red") | {"record_bytes": 64, "a": []}
    news = {"type": "weather", "run": 7, "sky": "blue"}
    data = binary(greeting) + binary(news) + binary(b"\xff" * 9, kind=3)
    data += record(data=struct.pack("<d3q", 2.5, 1, 4, 5))
    rois = {"a": {"x": 2.5, "corners": [4, 5], "pointers": "?", "new": 1}, "b": {}}
    data += line(frame(1, rois=rois, extra=None)) + binary(end())

    with tcp_peer(data) as stream:
        messages = list(stream.messages())
    assert [own.type for own in messages] == ["hello", "weather", "frame", "frame", "end"]
    for roi in (own["a"] for own in messages[2:4]):
        assert list(roi) == ["x", "corners"] and roi["corners"].tolist() == [4, 5]


def test_events_that_wait_for_a_frame_are_bounded():
    event = {"type": "event", "run": 7, "rule": "a", "state": "raised"}
    data = line(hello()) + b"".join(line(event | {"seq": seq}) for seq in range(10002))
    stream = roicast.open(io.BytesIO(data))
    assert not list(stream) and (len(stream.events), stream.events[-1]["seq"]) == (10000, 10001)


def mutate(value, chance):
    """One member somewhere inside becomes something else, or goes."""
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    key = "rois" if "rois" in value and chance.random() < 0.8 else key
    if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.9:
        mutate(value[key], chance)
    elif chance.random() < 0.2:
        del value[key]
    else:
        value[key] = chance.choice([None, -1, 0, 1, 2, 3, 9, 2**40, 1.5, "", "<u2", "x", [], {}])


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin"])
def test_a_changed_member_gives_values_or_a_protocol_error(name):
    chance, whole, outcomes = random.Random(1), split((GOLDEN / name).read_bytes()), set()
    for _ in range(400):
        messages = whole[1:4]
        index = chance.choice([0, 0, 1, 2] if name.endswith("jsonl") else [0, 2])
        members = json.loads(messages[index][messages[index].index(b'{"type"') :])
        mutate(members, chance)
        messages[index] = line(members)
        frames = []
        with contextlib.suppress(roicast.ProtocolError):
            frames = list(roicast.open(io.BytesIO(b"".join(messages))))
        outcomes.add(len(frames))
        for holder in [*frames, roicast.Series(frames)]:
            for roi in [*holder, "spots.1.2", "cells.300"]:
                assert roi not in holder or dict(holder[roi]) is not None
    assert outcomes == {0, 1}
