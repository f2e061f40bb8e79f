"""A file whose daemon was killed inside a write. test/unit/test_tail.c has every place of a cut."""

import csv
import json
import os
import re
import signal
import sys

import pytest
from harness import PATIENCE_S, ROOT, wait_until
from protocol import Decoder, decode, of_type
from scenes import random_frames, raw_source, to_file

sys.path.insert(0, str(ROOT / "src/client/python"))
import roicast

FRAMES = random_frames(200, 16, 4)
SUMS = FRAMES.sum(axis=(1, 2)).tolist()
ENCODINGS = pytest.mark.parametrize("encoding", ["json", "binary", "csv"])


def record(start, encoding, count, **keys):
    settings = raw_source(FRAMES) | to_file("results", encoding=encoding, **keys)
    return start(settings).finish(data=FRAMES[:count].tobytes())


def sums_in(data, encoding):
    if encoding == "csv":
        header, *rows = csv.reader(data.decode().splitlines(), strict=True)
        assert {len(row) for row in rows} == {len(header)}
        return [int(row[header.index("frame.sum")]) for row in rows if row != header]
    is_json = encoding == "json"
    messages = [*map(json.loads, data.splitlines())] if is_json else decode(data, encoding)
    return [frame["rois"]["frame"]["sum"] for frame in of_type(messages, "frame")]


def ends_in_last_column(path):
    lines = path.read_bytes().split(b"\n")
    return lines[0].startswith(b"seq") and lines[-1].count(b",") == lines[0].count(b",")


def kill_inside_a_write(start, path, encoding):
    """A size limit stops a write halfway, and strace kills the daemon before it can undo that."""
    killer = ["strace", "-fqqo", "/dev/null", "--trace=ftruncate", "--inject=ftruncate:signal=KILL"]
    for size in range(10000, 10050, 5):  # A limit may fall between two records.
        path.unlink(missing_ok=True)
        wrapper = [*killer, "setpriv", "--pdeathsig", "KILL", "prlimit", f"--fsize={size}"]
        daemon = start(raw_source(FRAMES) | to_file(path, encoding=encoding), wrapper=wrapper)
        daemon.feed(FRAMES.tobytes())
        if daemon.process.wait(PATIENCE_S) == -signal.SIGKILL and not ends_in_last_column(path):
            assert path.stat().st_size == size
            return size
    raise AssertionError("no write was cut")


@ENCODINGS
def test_after_a_kill_inside_a_write_the_next_run_appends_cleanly(
    start, tmp_path, caplog, encoding
):
    path = tmp_path / "results"
    size = kill_inside_a_write(start, path, encoding)
    torn = path.read_bytes()
    log = record(start, encoding, 3).log

    removed = re.search(r"warning: results ended in an unfinished record; its (\d+) bytes", log)
    kept = size - int(removed[1])
    assert path.read_bytes().startswith(torn[:kept])
    whole = Decoder(encoding).feed(torn) if encoding != "csv" else torn.split(b"\n")[1:-1]
    count = len(whole if encoding == "csv" else of_type(whole, "frame"))
    sums = sums_in(path.read_bytes(), encoding)
    assert count > 20 and sums == SUMS[:count] + SUMS[:3]
    if encoding != "csv":
        assert roicast.open(path).collect()["frame"]["sum"].tolist() == sums and not caplog.text


@ENCODINGS
def test_only_the_end_of_a_huge_file_is_read(start, tmp_path, encoding):
    """Its middle is a hole, which takes no room."""
    path, middle = tmp_path / "results", 1 << 40
    record(start, encoding, 5, messages="frame")
    run = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(middle)
        file.write(b"\n" + run[:-20])
    assert "unfinished record" in record(start, encoding, 2).log
    with path.open("rb") as file:
        file.seek(middle + 1)
        assert sums_in(file.read(), encoding) == SUMS[:4] + SUMS[:2]
    path.unlink()


def test_standard_output_that_appends_to_a_file_is_mended_too(start, tmp_path):
    path = tmp_path / "results"
    record(start, "csv", 5)
    os.truncate(path, path.stat().st_size - 20)
    with path.open("ab") as file:
        daemon = start(raw_source(FRAMES) | to_file(encoding="csv"), stdout=file)
        assert "standard output ended in an" in daemon.finish(data=FRAMES[:2].tobytes()).log
    assert sums_in(path.read_bytes(), "csv") == SUMS[:4] + SUMS[:2]


def test_a_message_that_lacks_only_its_line_feed_is_kept(start, tmp_path):
    path = tmp_path / "results"
    record(start, "json", 5, messages="frame")
    os.truncate(path, path.stat().st_size - 1)
    assert "warning" not in record(start, "json", 2).log
    assert sums_in(path.read_bytes(), "json") == SUMS[:5] + SUMS[:2]


@pytest.mark.parametrize("cut", [1, 3])
def test_a_row_with_all_its_columns_is_kept_and_ended_with_a_warning(start, tmp_path, cut):
    path = tmp_path / "results"
    record(start, "csv", 5)
    os.truncate(path, path.stat().st_size - cut)
    before = path.read_bytes()
    assert "the row is kept, but its last number may be cut" in record(start, "csv", 2).log
    assert path.read_bytes().startswith(before + b"\nseq,")
    assert sums_in(path.read_bytes(), "csv") == SUMS[:5] + SUMS[:2]


def test_a_record_that_another_daemon_is_writing_is_left_alone(start, tmp_path):
    path = tmp_path / "results"
    first, second = (start(raw_source(FRAMES) | to_file(path, messages="frame")) for _ in range(2))
    for daemon in (first, second):
        daemon.feed(FRAMES[0].tobytes())
    wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") == 4, "their frames")
    first.finish()
    with path.open("ab") as file:
        file.write(b'{"type":"frame","run":1,"se')
    before = path.read_bytes()
    record(start, "json", 1)
    assert path.read_bytes().startswith(before)
