"""Stored results stay readable, and no output spoils a file: second daemons, rotation by
truncation, changed encodings and paths that name an input."""

import os
import signal

import numpy as np
import pytest
from harness import wait_until
from protocol import assert_accounted, decode, of_type
from scenes import file_source, pgm, random_frames, synthetic, to_file, y4m

FRAMES = random_frames(901, 8, 4)
HEADINGS = {"json": b'{"type":"hello"', "binary": b"ROIC\1\1", "csv": b"seq,time_us"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def record(start, path):
    def start_recording(encoding, to=path, **options):
        daemon = start(file_source("-") | to_file(to, encoding=encoding), **options)
        daemon.feed(b"YUV4MPEG2 W8 H4 F1:1 Cmono16\n")
        daemon.wait_for_log("measuring")
        return daemon

    return start_recording


def seqs_in(data, encoding):
    if encoding == "csv":
        return [int(row.split(b",")[0]) for row in data.splitlines()[1:]]
    return [frame["seq"] for frame in of_type(decode(data, encoding), "frame")]


@pytest.mark.parametrize(
    ("first", "second"),
    [("binary", "binary"), ("csv", "csv"), ("binary", "json"), ("json", "binary")],
)
def test_a_second_daemon_is_refused_unless_both_write_json(start, record, path, first, second):
    daemon = record(first)
    daemon.feed(y4m(FRAMES[:301]))
    log = start(synthetic(frames=5) | to_file(path, encoding=second)).finish(1).log
    assert f"output.record.path: cannot use {path}: another daemon is writing to it" in log
    with path.open("ab") as file:
        other = start(synthetic(frames=5) | to_file(encoding=second), stdout=file)
        assert "cannot use standard output: another daemon" in other.finish(1).log
    daemon.finish(data=y4m(FRAMES[301:]))
    assert seqs_in(path.read_bytes(), first) == list(range(901))


def test_daemons_share_json_and_each_greets_again_after_a_truncation(record, path):
    daemons = [record("json"), record("json")]
    wait_until(lambda: path.read_bytes().count(b'"hello"') == 2, "both hellos")
    for daemon in daemons:
        daemon.feed(y4m(FRAMES[:100]))
    wait_until(lambda: path.read_bytes().count(b'"type":"frame"') == 200, "their frames")
    os.truncate(path, 0)
    for daemon in daemons:
        daemon.finish(data=y4m(FRAMES[:3]))
    messages = decode(path.read_bytes())
    runs = {message["run"] for message in messages}
    assert len(runs) == 2
    for run in runs:
        assert_accounted([message for message in messages if message["run"] == run], 100, 103)


def test_a_file_that_is_taken_during_a_rotation_is_left_to_the_other(record, path, tmp_path):
    first = record("binary")
    path.rename(tmp_path / "results.1")
    second = record("binary")
    first.process.send_signal(signal.SIGHUP)
    first.wait_for_log("reloaded")
    assert "another daemon is writing to it" in first.finish(1, y4m(FRAMES[:3])).log
    second.finish(data=y4m(FRAMES[:2]))
    assert seqs_in(path.read_bytes(), "binary") == [0, 1]


def test_devices_can_be_shared_in_any_encoding(record):
    record("csv", "/dev/null")
    assert "measured 901 frames" in record("csv", "/dev/null").finish(data=y4m(FRAMES)).log


@pytest.mark.parametrize("encoding", HEADINGS)
def test_a_file_that_is_emptied_just_before_a_write_gets_its_heading(record, path, encoding):
    """strace holds each write to the file back, after the daemon has looked at the file's size."""
    calls = path.with_name("calls")
    slow = ["strace", "-fqqo", calls, "-P", path, "--trace=writev"]
    slow += ["--inject=writev:delay_enter=200ms", "setpriv", "--pdeathsig", "KILL"]
    path.touch()
    daemon = record(encoding, wrapper=slow)
    wait_until(lambda: path.stat().st_size, "the heading")
    daemon.feed(y4m(FRAMES[:1]))
    wait_until(lambda: calls.read_text().count("writev(") > 1, "the next write to begin")
    os.truncate(path, 0)
    daemon.finish(data=y4m(FRAMES[1:2]))
    assert path.read_bytes().startswith(HEADINGS[encoding])
    assert seqs_in(path.read_bytes(), encoding)[-1] == 1


@pytest.mark.parametrize(("first", "second"), [("csv", "json"), ("json", "csv"), ("binary", "csv")])
def test_csv_is_not_mixed_with_other_encodings(start, record, path, first, second):
    record(first).finish(data=y4m(FRAMES[:3]))
    before, settings = path.read_bytes(), synthetic(frames=1) | to_file(path, encoding=second)
    for arguments in ([], ["--check"]):
        assert f"output.record.path: {path} holds " in start(settings, arguments).finish(78).log
    with path.open("ab") as file:
        daemon = start(synthetic(frames=1) | to_file(encoding=second), stdout=file)
        assert "standard output holds " in daemon.finish(78).log
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("job.ini", "this file holds the configuration"),
        ("link", "this file holds the configuration"),
        ("job.ini.d/more.ini", "this file holds the configuration"),
        ("job.ini.state/edits.ini", "this file holds the saved edits"),
        ("job.ini.state/token", "this file holds the token"),
        ("job.ini.state/reference.pgm", "this file holds the reference"),
        ("./dark.pgm", "correction.dark names this file"),
        ("mask.pgm", "roi.a.mask names this file"),
    ],
)
def test_an_output_cannot_append_to_an_input(start, tmp_path, name, cause):
    picture = pgm(np.ones((48, 64), np.uint8))
    files = {"job.ini": b"[correction]\ndark = dark.pgm\n", "dark.pgm": picture}
    files |= {"job.ini.d/more.ini": b"[roi a]\nmask = ../mask.pgm\n", "mask.pgm": picture}
    files |= {"job.ini.state/edits.ini": b"[edits]\nversion = 1\n", "job.ini.state/token": b"x"}
    for each, data in files.items():
        (tmp_path / each).parent.mkdir(exist_ok=True)
        (tmp_path / each).write_bytes(data)
    (tmp_path / "link").symlink_to("job.ini")
    log = start(synthetic(frames=1) | to_file(name), ["-c", "job.ini"]).finish(78).log
    assert f"output.record.path: {cause}" in log
    assert {each: (tmp_path / each).read_bytes() for each in files} == files


def test_an_output_cannot_append_to_the_file_on_standard_input(start, path):
    path.write_bytes(picture := pgm(FRAMES[0]))
    with path.open("rb") as file:
        log = start(file_source("-") | to_file(path), stdin=file).wait(78).log
    assert "output.record.path: this file holds the source's frames" in log
    assert path.read_bytes() == picture
