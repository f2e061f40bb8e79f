"""daemon.trace_file."""

import collections
import itertools
import json
import time

import pytest
from harness import wait_until
from protocol import of_type
from scenes import random_frames, raw_source, section, synthetic, to_file

TRACED = {"daemon.trace_file": "trace.json"}


def read_tracks(path):
    """Each track's spans in the order of time, in nanoseconds. A viewer drops any that overlap."""
    events = json.loads(path.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = collections.defaultdict(list)
    for event in sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], e["dur"])):
        start_ns = round(event["ts"] * 1000)
        span = {
            "name": event["name"],
            "start": start_ns,
            "end": start_ns + round(event["dur"] * 1000),
        }
        tracks[names[event["tid"]]].append(span | event["args"])
    for spans in tracks.values():
        assert all(a["start"] <= a["end"] <= b["start"] for a, b in itertools.pairwise(spans))
    return tracks


def frames_in(spans, name):
    named = sorted((span["seq"], span["frames"]) for span in spans if span["name"] == name)
    return [seq for first, count in named for seq in range(first, first + count)]


@pytest.mark.whole_pipeline
def test_every_frame_is_in_one_span_of_each_stage(start, backend, tmp_path):
    frames = random_frames(41, 33, 7)
    settings = raw_source(frames) | TRACED | to_file(delay_ms=20)
    began_ns = time.monotonic_ns()
    daemon = start(settings | section("pipeline", max_batch=4, batch_wait_ms=60000))
    messages = daemon.finish(data=frames.tobytes()).messages()
    tracks = read_tracks(tmp_path / "trace.json")

    expected = {"capture": ["capture"], "ring": ["batch_wait"], "event loop": ["send"]}
    expected["delay_ms"] = ["release"]
    expected["process"] = ["compute" if backend == "cpu" else "submit", "fields"]
    stages = {"cpu": [], "cuda-mapped": ["compute", "download"]}
    for stage in stages.get(backend, ["upload", "compute", "download"]):
        expected[f"CUDA {stage}"] = [stage]
    assert set(tracks) == set(expected)
    for track, names in expected.items():
        assert {span["name"] for span in tracks[track]} == set(names)
        assert all(frames_in(tracks[track], name) == list(range(41)) for name in names), track
        # The stand-in's events have a clock of their own.
        assert track.startswith("CUDA") or began_ns < tracks[track][0]["start"]
        assert track.startswith("CUDA") or tracks[track][-1]["end"] < time.monotonic_ns()

    waits = [span["us"] - (span["end"] - span["start"]) // 1000 for span in tracks["ring"]]
    assert waits[0] == 0 and min(waits) >= 0
    assert [span["frames"] for span in tracks["ring"]] == [4] * 10 + [1]
    captured_us = [span["start"] // 1000 for span in tracks["capture"]]
    assert captured_us == [frame["mono_us"] for frame in of_type(messages, "frame")]


def test_a_worker_has_a_track_and_the_file_can_be_read_while_it_runs(start, tmp_path):
    settings = synthetic(size="1024x1024", fps=100) | TRACED | to_file("/dev/null")
    daemon = start(
        settings | section("pipeline", backend="cpu", threads=2, simd="no", ring_frames=4)
    )
    daemon.wait_for_log("measuring")
    wait_until(lambda: '"tid":10,"name":"compute"' in (tmp_path / "trace.json").read_text(), "help")
    daemon.stop()
    assert read_tracks(tmp_path / "trace.json")["worker"]


def test_at_its_size_the_newest_spans_replace_the_oldest(start, tmp_path):
    settings = synthetic(size="8x8", frames=3000) | TRACED | {"daemon.trace_mb": 1}
    start(settings | section("pipeline", backend="cpu", max_batch=1)).finish()
    assert 2**20 - 200 < (tmp_path / "trace.json").stat().st_size <= 2**20
    tracks = read_tracks(tmp_path / "trace.json")
    assert sum(map(len, tracks.values())) > 6500
    assert tracks["event loop"][-1]["seq"] + tracks["event loop"][-1]["frames"] == 3000


def test_a_full_disk_costs_only_the_older_spans(start, tmp_path):
    settings = synthetic(size="8x8", frames=3000) | TRACED | to_file("/dev/null")
    settings |= section("pipeline", backend="cpu", max_batch=1)
    daemon = start(settings, wrapper=["prlimit", "--fsize=100000"]).finish()
    assert daemon.log.count("cannot write all of the trace to trace.json") == 1
    assert "measured 3000 frames" in daemon.log
    last = read_tracks(tmp_path / "trace.json")["event loop"][-1]
    assert last["seq"] + last["frames"] == 3000


def test_a_second_daemon_cannot_take_over_a_trace(start, tmp_path):
    first = start(synthetic(fps=100) | TRACED)
    first.wait_for_log("measuring")
    for settings in (TRACED, to_file("trace.json")):
        assert "another daemon is writing to" in start(synthetic(frames=1) | settings).finish(1).log
    wait_until(lambda: b'"seq":3,' in first.out, "some frames")
    start(synthetic() | TRACED, ["--check"]).finish()  # As systemctl reload does.
    frames = first.stop().messages()[-1]["frames"]
    assert len(read_tracks(tmp_path / "trace.json")["capture"]) == frames
    assert not (tmp_path / "trace.json.old").exists()


def test_the_last_runs_trace_is_kept(start, tmp_path):
    for count in (2, 3):
        start(synthetic(frames=count) | TRACED).finish()
    assert len(read_tracks(tmp_path / "trace.json.old")["capture"]) == 2
    assert len(read_tracks(tmp_path / "trace.json")["capture"]) == 3

    for _ in range(2):  # Starts that fail have nothing to keep.
        start(synthetic() | TRACED | {"roi.a.rect": "500, 500, 4, 4"}).finish(78)
    assert len(read_tracks(tmp_path / "trace.json.old")["capture"]) == 3


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("notes.txt", 78, "holds something other than a trace"),
        ("results.json", 78, "output record writes there"),
        ("-", 78, "cannot go to standard output"),
        (".", 78, "is not an ordinary file"),
        ("dark.pgm", 78, "correction.dark names this file"),
        ("state/reference.pgm", 78, "this file holds the reference"),
        ("missing/trace.json", 1, "No such file or directory"),
    ],
)
def test_no_other_file_is_replaced(start, tmp_path, path, status, reason):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "dark.pgm").write_bytes(b"P5 8 8 255 " + bytes(64))
    (tmp_path / "state").mkdir()
    settings = (
        synthetic(frames=1, size="8x8") | to_file("results.json") | {"daemon.trace_file": path}
    )
    settings |= {"daemon.state_dir": "state", "correction.dark": "dark.pgm"}
    last = start(settings).finish(status).log.splitlines()[-1]
    assert "daemon.trace_file: " in last and reason in last
    if status == 78:
        assert last in start(settings, ["--check"]).finish(78).log
    assert (tmp_path / "notes.txt").read_text() == "mine"
