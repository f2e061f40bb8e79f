"""Files: several runs, torn and damaged messages, pipes."""

import gzip
import io
import os

import pytest
import roicast
from harness import run
from roicast import _source
from samples import GOLDEN, MEASURED, frame, hello, line, outline, split
from scenes import random_frames, raw_source, to_file

JSON, BINARY = ((GOLDEN / name).read_bytes() for name in ("stream.jsonl", "stream-64.bin"))


def sums(data):
    return [(own.seq, own["beam"]["sum"]) for own in roicast.open(io.BytesIO(data))]


def test_an_editors_byte_order_mark_is_no_damage(caplog):
    assert sums(b"\xef\xbb\xbf" + JSON) == sums(JSON) != [] and not caplog.text


def place_of_frame_2(data):
    messages = split(data)
    index = [own.type for own in roicast.open(io.BytesIO(data)).messages()].index("gap") - 2
    start = sum(map(len, messages[:index]))
    return start, start + len(messages[index])


@pytest.mark.parametrize("first", ["json", "binary"])
@pytest.mark.parametrize("second", ["json", "binary"])
def test_a_daemon_appends_its_run_to_a_torn_one(start, tmp_path, caplog, first, second):
    frames, path = random_frames(5, 8, 4), tmp_path / "results"
    for encoding in (first, second):
        keys = {"encoding": encoding, "messages": "frame"}
        start(raw_source(frames) | to_file(path, **keys)).finish(data=frames.tobytes())
        os.truncate(path, path.stat().st_size - 9)

    series = roicast.open(path).collect()
    assert series.seq.tolist() == [0, 1, 2, 3] * 2 and not series.gaps
    assert series["frame"]["sum"].tolist() == frames[:4].sum(axis=(1, 2)).tolist() * 2
    assert len(set(series.run[:4])) == 1 and series.run[0] != series.run[4]
    assert caplog.text.count("skipped at byte") == 1  # The daemon removed the first.


@pytest.mark.parametrize("first", [JSON, BINARY], ids=["json", "binary"])
@pytest.mark.parametrize("second", [b"", JSON, BINARY], ids=["nothing", "json", "binary"])
def test_a_frame_that_is_torn_anywhere_is_never_given(first, second, monkeypatch):
    start, end = place_of_frame_2(first)
    # So that the first read ends inside the next hello, and the frame seems whole.
    monkeypatch.setattr(_source, "FILE_READ_BYTES", end)
    # Among these, the tear at which the next hello ends just where the frame would have.
    for cut in [*range(start, start + 20), *range(end - 35, end), end - len(split(BINARY)[0])]:
        assert sums(first[:cut] + second) == sums(first)[:2] + sums(second), cut - start


def test_a_torn_frame_s_header_is_not_taken_for_that_of_the_next_hello():
    start, _ = place_of_frame_2(BINARY)
    second = b"".join(split(JSON)[1:])
    assert sums(BINARY[: start + 16] + second) == sums(BINARY)[:2] + sums(JSON)


def test_ctrl_c_in_a_collect_has_its_frames():
    class Interrupted(io.BytesIO):
        def read1(self, size):
            if data := super().read1(size):
                return data
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as interruption:
        roicast.open(Interrupted(BINARY)).collect()
    assert interruption.value.series.seq.tolist() == MEASURED


def test_what_dump_has_chosen_is_read(build):
    choice = ["--rois=beam,spots.1,cells.7", "--fields=x,max,profile_x,pixels"]
    dumped = run(build / "roicastctl", "dump", GOLDEN / "stream-64.bin", *choice)
    frames = list(roicast.open(io.BytesIO(dumped.encode())))
    first, whole = frames[0], next(roicast.open(io.BytesIO(JSON)))
    assert [own.seq for own in frames] == MEASURED and list(first) == ["beam", "spots", "cells"]
    assert first["spots.1.2"] == {name: whole["spots.1.2"][name] for name in ("x", "profile_x")}
    assert first["spots.0.2"]["x"] is None and first["cells.3"]["max"] is None


@pytest.mark.parametrize("data", [JSON, BINARY], ids=["json", "binary"])
def test_damage_costs_only_its_message_and_shows_as_a_gap(data, caplog, monkeypatch):
    monkeypatch.setattr(_source, "FILE_READ_BYTES", 5)
    start, _ = place_of_frame_2(data)
    messages = roicast.open(io.BytesIO(data[:start] + bytes(30) + data[start + 30 :])).messages()
    assert outline(messages)[:5] == [0, 1, (2, 1, "unknown"), (3, 2, "camera"), 5]
    assert f"skipped at byte {start}" in caplog.text


def test_compressed_files_and_pipes(tmp_path):
    with gzip.open(io.BytesIO(gzip.compress(BINARY))) as file:
        assert [own.seq for own in roicast.open(file)] == MEASURED
        assert not file.closed

    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, open(writing, "wb", buffering=0) as writer:
        stream = roicast.open(pipe)
        writer.write(line(hello()))
        for seq in range(2):  # Each is given without waiting for what follows it.
            writer.write(line(frame(seq)))
            assert next(stream).seq == seq


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ((GOLDEN / "stream.csv").read_bytes(), "starts no message .* encoding json or binary"),
        (b"".join(split(JSON)[2:5]), "without the hello"),
        (b"".join(own[:4] + b"\2" + own[5:] for own in split(BINARY)), "version is 2; install"),
        (BINARY[:40], "torn"),
    ],
    ids=["csv", "headless", "version 2", "torn hello"],
)
def test_what_is_no_recording_is_refused(data, reason):
    with pytest.raises(roicast.ProtocolError, match=reason):
        list(roicast.open(io.BytesIO(data)))


def test_empty_missing_and_text_files(tmp_path):
    assert len(roicast.open(io.BytesIO()).collect()) == 0
    with pytest.raises(FileNotFoundError):
        roicast.open(tmp_path / "missing")
    with pytest.raises(TypeError, match="'rb'"):
        roicast.open(io.StringIO())
