"""File outputs with split: a file for each run, layout and rotation, within a quota."""

import re
import signal

import pytest
from harness import wait_until
from protocol import assert_accounted, decode, of_type
from scenes import section, synthetic, to_file

MIB = 1 << 20


def seqs(path):
    header, *rows = path.read_text().splitlines()
    assert header.startswith("seq,")
    return [int(row.split(",")[0]) for row in rows]


def test_each_run_and_layout_has_a_file_with_one_header(start, tmp_path):
    def files():
        return sorted((tmp_path / "runs").iterdir())

    output = to_file("runs/a.b.csv", encoding="csv", split="yes")
    start(synthetic(frames=3) | output).finish()
    job = tmp_path / "job.ini"
    job.write_text("[roi one]\nrect = 0, 0, 8, 8\n")
    daemon = start(synthetic(fps=200) | output, file=job)
    wait_until(lambda: len(files()) == 2 and files()[1].read_text().count("\n") > 1, "a row")
    job.write_text("[roi two]\nrect = 0, 0, 8, 8\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: len(files()) == 3, "a third file")
    daemon.stop()

    first, second, third = files()
    assert re.fullmatch(r"a\.b-\d{8}T\d{6}\.\d{6}Z\.csv", first.name)
    assert seqs(first) == [0, 1, 2]
    assert "one.sum" in second.read_text() and "two.sum" in third.read_text()
    both = seqs(second) + seqs(third)
    assert both[0] == 0 and both == sorted(set(both))


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_a_quota_deletes_only_the_oldest_of_its_own_files(start, tmp_path, encoding):
    time = "20200101T000000.000000Z"
    others = ["[a].x", f"a-{time}.x", f"[a]-{time}.x.keep", f"[a]-b-{time}.x", "[a]-notes.x"]
    (tmp_path / "r").mkdir()
    for name in [*others, f"[a]-{time}.x"]:
        (tmp_path / "r" / name).write_bytes(bytes(MIB))
    output = to_file("r/[a].x", encoding=encoding, split="yes", rotate_mb=1, quota_mb=3)
    start(
        synthetic(frames=900) | output | section("roi.all", rect=(0, 0, 64, 48), measure="pixels")
    ).finish()

    assert all((tmp_path / "r" / name).exists() for name in others)
    own = sorted(path for path in (tmp_path / "r").iterdir() if path.name not in others)
    sizes = [path.stat().st_size for path in own]
    assert 2 * MIB < sum(sizes) <= 3 * MIB and all(0.9 * MIB < size <= MIB for size in sizes[:-1])
    parts = [decode(path.read_bytes(), encoding) for path in own]
    seq = of_type(parts[0], "frame")[0]["seq"]
    assert seq > 0
    for messages in parts:
        seq = assert_accounted(messages, first=seq)
    assert seq == 900


def test_each_rotated_csv_file_has_the_header_and_no_row_is_lost(start, tmp_path):
    output = to_file("runs/a.csv", encoding="csv", split="yes", rotate_mb=1)
    start(
        synthetic(frames=2000) | output | section("roi.a", rect=(0, 0, 64, 48), grid="8x4")
    ).finish()
    parts = [seqs(path) for path in sorted((tmp_path / "runs").iterdir())]
    assert len(parts) > 1 and [seq for part in parts for seq in part] == list(range(2000))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"path": "a", "quota_mb": 1}, "add split = yes"),
        ({"path": "-", "split": "yes"}, "split needs a file's name"),
        ({"path": "runs/", "split": "yes"}, "split needs a file's name"),
        ({"path": "a", "split": "yes", "rotate_mb": 2, "quota_mb": 1}, "less than one file"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(start, keys, words):
    assert words in start(synthetic(frames=1) | to_file(**keys)).finish(78).log
