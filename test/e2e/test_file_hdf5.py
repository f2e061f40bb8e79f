"""type = hdf5: what the file holds, its control, and its life on a bad disk."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest
from harness import ROOT, wait_until
from protocol import of_type
from scenes import (
    file_source,
    pgm,
    random_frames,
    raw_source,
    roi_settings,
    rule,
    section,
    synthetic,
    to_file,
    y4m,
)

sys.path.insert(0, str(ROOT / "src/client/python"))
import roicast

GOLDEN = ROOT / "test/golden/hdf5"
ROIS = {
    "beam": {"rect": (2, 1, 9, 7), "measure": "stats, centroid, pixels"},
    "spots": {"rect": (0, 0, 12, 8), "grid": "3x2", "measure": "stats, profile_x"},
    "cells": {"labels": "labels.pgm", "measure": "stats, profile_y"},
}


@pytest.fixture(autouse=True)
def module(program):
    if not (program.parent / "modules/hdf5.so").exists():
        pytest.skip("no HDF5 module")


def hdf5(**keys):
    return section("output.archive", **{"type": "hdf5", "path": "runs", **keys})


def files(folder):
    return sorted(folder.glob("runs/*.h5"))


def datasets(file):
    names = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}


def read_accounted(paths, end):
    """Each seq must be in one row or one gap. Returns the rows' seq, and the gaps."""
    rows, gaps = [], []
    for path in paths:
        with h5py.File(path) as file:
            rows += file["seq"][:].tolist()
            gaps += file["gaps"][:].tolist()
            lengths = {len(own) for own in datasets(file).values() if not own.dtype.names}
            assert lengths == {len(file["seq"])}
            if "frames" in file:  # The pixels are those that were measured.
                sums = file["frames"][:].sum((1, 2), np.int64)
                assert (sums == file["rois/frame/sum"][:]).all()
    lost = [seq for first, count, _ in gaps for seq in range(first, first + count)]
    assert sorted(rows + lost) == list(range(end or max(rows) + 1))
    return rows, gaps


def assert_same(stream, other):
    def plain(frame):
        notes = [
            note | {"value": round(note.get("value", 0), 4)} for note in frame.gaps + frame.events
        ]
        return frame.seq, frame.time_us, frame.mono_us, notes, dict(frame)

    assert [plain(frame) for frame in stream] == [plain(frame) for frame in other]


def test_a_recording_holds_the_results_the_frames_and_the_configuration(start, tmp_path):
    frames = random_frames(300, 13, 8)
    labels = np.zeros((8, 13), np.uint8)
    labels[:2, :3], labels[3:, 5:] = 4, 9
    (tmp_path / "labels.pgm").write_bytes(pgm(labels))
    (tmp_path / "dark.pgm").write_bytes(pgm(frames[0] // 4))
    settings = raw_source(frames) | roi_settings(ROIS) | rule("beam.mean > 25000")
    settings |= {"correction.dark": "dark.pgm"} | to_file("peer.bin", encoding="binary")
    start(settings | hdf5(frames="yes")).finish(data=frames.tobytes())

    (path,) = files(tmp_path)
    peer = roicast.open(tmp_path / "peer.bin").collect()
    with h5py.File(path) as file:
        assert (file["frames"][:] == frames).all() and file["frames"].dtype == np.uint16
        assert (file["time_us"][:] == peer.time_us).all()
        assert (file["mono_us"][:] == peer.mono_us).all()
        for name in ROIS:
            assert set(file["rois"][name]) == set(peer[name])
            for field, dataset in file["rois"][name].items():
                assert dataset.shape == peer[name][field].shape
                assert dataset.attrs.get("units") == peer[name].units[field]
        assert file["rois/spots/profile_x"].shape == (300, 2, 3, 4)
        assert (file["rois/spots/sum"][:] == peer["spots"]["sum"]).all()
        assert file["rois/beam/x"].attrs["units"] == "px"
        assert file["rois/cells"].attrs["labels"].tolist() == [4, 9]
        events = [(e["seq"], e["state"].encode(), b"hot") for e in peer.events]
        assert file["events"].fields(["seq", "state", "rule"])[:].tolist() == events != []
        assert file.attrs["version"] == 1 and json.loads(file.attrs["hello"])["width"] == 13
        printed = start(settings | hdf5(frames="yes"), ["--print-config"]).finish().out.decode()
        assert file.attrs["config"].split("[roi")[1] == printed.split("[roi")[1]
        assert_same(roicast.open(path), roicast.open(tmp_path / "peer.bin"))


def replay(command, path, *options, status=0):
    words = [word for option in options for word in ("-s", option)]
    return command("-c", GOLDEN / "job.ini", "--replay", path, *words, status=status)


def results(messages):
    kept = ("frame", "gap", "event")
    return [own | {"run": 0} for own in messages if own["type"] in kept]


@pytest.mark.parametrize("name", ["closed.h5", "killed.h5"])
def test_the_golden_recordings_are_read_and_replayed_as_they_are(command, name):
    live = [json.loads(line) for line in (GOLDEN / "live.jsonl").read_text().splitlines()]
    again = replay(command, GOLDEN / name)
    assert results(again.messages()) == results(live) and "2 frames were not recorded" in again.log
    read, peer = (roicast.open(GOLDEN / own).collect() for own in (name, "live.jsonl"))
    assert read.seq.tolist() == [3, 4, 5, 8, 9, 10] and (read.time_us == peer.time_us).all()
    assert [(gap["seq"], gap["count"]) for gap in read.gaps] == [(6, 2)]
    assert [own["seq"] for own in read.events] == [own["seq"] for own in peer.events] != []
    for roi in peer:
        for field in peer[roi]:
            np.testing.assert_allclose(read[roi][field], peer[roi][field], 1e-11, 1e-11)


def test_new_and_repaired_recordings_hold_what_the_golden_one_holds(command, tmp_path):
    (tmp_path / "runs").mkdir()
    shutil.copyfile(GOLDEN / "killed.h5", tmp_path / "runs/archive-20200101T000000.000000Z.h5")
    options = (f"{key}={value}" for key, value in hdf5(frames="yes").items())
    replay(command, GOLDEN / "input.y4m", "source.format=SRGGB12", *options)
    assert len(files(tmp_path)) == 2
    for path in files(tmp_path):
        with h5py.File(GOLDEN / "closed.h5") as golden, h5py.File(path) as file:
            assert file.attrs["version"] == 1 and set(golden.attrs) <= set(file.attrs)
            for name, dataset in datasets(golden).items():
                assert file[name].dtype == dataset.dtype
                assert dict(dataset.attrs).items() <= dict(file[name].attrs).items()
                if dataset.dtype.kind == "f":
                    np.testing.assert_allclose(file[name], dataset, 1e-11, 1e-11)
                else:
                    assert file[name][:].tolist() == dataset[:].tolist()


def test_a_recording_is_a_source_with_its_range_and_may_loop(start, tmp_path):
    frames = random_frames(3, 64, 4, np.uint8)
    keys = {"color_range": "limited"}
    live = start(raw_source(frames, **keys) | to_file() | hdf5(frames="yes"))
    expected = [
        own["rois"] for own in of_type(live.finish(0, frames.tobytes()).messages(), "frame")
    ]
    again = start(file_source(files(tmp_path)[0], loop="yes", frames=6)).finish().messages()
    assert [own["rois"] for own in of_type(again, "frame")] == expected * 2


def test_a_folder_of_rotated_recordings_is_one_run(start, command, tmp_path):
    def again(path, status=0):
        return command("-s", "roi.frame.rect=0, 0, 160, 120", "--replay", path, status=status)

    settings = synthetic(size="160x120", frames=70) | hdf5(frames="yes", rotate_mb=1)
    live = results(start(settings | to_file()).finish().messages())
    first, _, *_ = files(tmp_path)
    empty = first.with_name(first.name.replace("Z", "_Z"))
    (tmp_path / "runs/plot.png").touch()
    shutil.copyfile(first, empty)
    with h5py.File(empty, "r+") as file:
        file["seq"].resize((0,))
    assert len(live) == 70 and results(again("runs").messages()) == live
    assert results(again("runs/*.h5").messages()) == live
    assert "has no frame" in again(empty, 78).log
    read = roicast.open(tmp_path / "runs").collect()
    assert read["frame"]["sum"].tolist() == [own["rois"]["frame"]["sum"] for own in live]
    looped = start(file_source("runs", loop="yes", frames=140)).finish().messages()
    assert [own["rois"] for own in results(looped)] == [own["rois"] for own in live] * 2

    start(settings | synthetic(size="160x120", frames=1)).finish()
    assert f"{files(tmp_path)[-1].name}: its seq or times go back" in again("runs", 78).log
    start(settings | synthetic(size="160x121", frames=1)).finish()
    other = start(file_source("runs")).finish(78)
    assert f"{files(tmp_path)[-1].name}: its frames (160x121" in other.log


def test_colour_that_is_not_recorded_is_warned_of_and_not_replayed(serve, api, command, tmp_path):
    np.save(tmp_path / "rgb.npy", np.ones((16, 16, 3), np.uint8))
    red = section("roi.a", rect="0, 0, 4, 4", channel="red")
    daemon = serve(file_source("rgb.npy", loop="yes", fps=200) | red | hdf5(frames="yes"))
    wait_until(lambda: api.get("recordings/archive")["frames"] > 0, "a row")
    assert "only the luma" in api.call("POST", "recordings/archive")["warning"]
    assert "only the luma" in daemon.stop().log
    options = [f"-s{key}={value}" for key, value in red.items()]
    assert "keep only the luma" in command(*options, "--replay", "runs", status=78).log


def test_other_hdf5_files_are_refused_by_name(command, tmp_path):
    def refusal(change):
        shutil.copyfile(GOLDEN / "closed.h5", tmp_path / "bad.h5")
        with h5py.File(tmp_path / "bad.h5", "r+") as file:
            change(file)
        return replay(command, "bad.h5", status=78).log

    assert "results and no frames" in refusal(lambda file: file.pop("frames"))
    assert "is damaged" in refusal(lambda file: file["frames"].attrs.create("bits", [1] * 9))
    assert "install a newer" in refusal(lambda file: file.attrs.modify("version", 2))
    assert "no recording of roicast" in refusal(lambda file: file.attrs.pop("hello"))
    with pytest.raises(roicast.ProtocolError, match="no recording of roicast"):
        roicast.open(tmp_path / "bad.h5").collect()
    for name, text in {"closed.h5": "truncated", "killed.h5": "cut short"}.items():
        (tmp_path / name).write_bytes((GOLDEN / name).read_bytes()[:100000])
        assert text in replay(command, name, status=78).log
        with pytest.raises(roicast.ProtocolError, match=text):
            roicast.open(tmp_path / name)
    (tmp_path / "bad.h5").write_bytes((GOLDEN / "killed.h5").read_bytes().replace(b"seq", b"s q"))
    assert "bad.h5: " in replay(command, "bad.h5", status=78).log.splitlines()[-1]
    with pytest.raises(roicast.ProtocolError, match="checksum"):
        roicast.open(tmp_path / "bad.h5").collect()


@pytest.mark.whole_pipeline
def test_files_rotate_within_their_quota_and_follow_the_view(start, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs/mine.h5").write_bytes(bytes(1 << 22))
    source = synthetic(size="160x120", frames=600)
    start(
        source | hdf5(frames="yes", every=3, fields="sum", rotate_mb=1, quota_mb=3, buffer_mb=1)
    ).finish()
    *kept, mine = files(tmp_path)
    sizes = [path.stat().st_size for path in kept]
    assert mine.name == "mine.h5" and max(sizes) <= 1 << 20 < 2 << 20 < sum(sizes) <= 3 << 20
    seqs = []
    for path in kept:
        with h5py.File(path) as file:
            assert list(file["rois/frame"]) == ["sum"] and len(file["gaps"]) == 0
            assert (file["frames"][:].sum((1, 2)) == file["rois/frame/sum"][:]).all()
            seqs += file["seq"][:].tolist()
    assert seqs == list(range(seqs[0], 600, 3)) and seqs[0] > 0


@pytest.mark.whole_pipeline
def test_it_is_started_and_stopped_and_a_new_layout_gets_a_new_file(serve, api, build, tmp_path):
    def record(*words, status=0):
        command = [build / "roicastctl", "record", *words, "-H", f"127.0.0.1:{api.port}"]
        env = os.environ | {"ROICAST_TOKEN": api.token}
        done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def feed(first, end):
        daemon.feed(y4m(frames[first:end]))
        wait_until(lambda: api.get("status")["frames"] == end, "the frames")

    frames = random_frames(9, 8, 6)
    daemon = serve(hdf5(frames="yes", start="manual"), piped=frames)
    feed(0, 2)
    assert files(tmp_path) == [] and "archive: stopped" in record("status")
    api.call("POST", "recordings/archive", status=401, Authorization=None)
    api.call("POST", "recordings/other", status=404)
    api.call("POST", "recordings/archive", {"second": 1}, status=400)
    assert "no output 'other'" in record("start", "other", status=78)

    assert "archive: recording to runs/archive-2" in record("start")
    assert "stop it first" in record("start", "--seconds", "1", status=1)
    feed(2, 5)
    api.put("rois/beam", rect="0, 0, 2, 2")
    feed(5, 7)
    stopped = api.call("DELETE", "recordings/archive")
    feed(7, 9)
    first, second = map(h5py.File, files(tmp_path))
    assert (stopped["state"], stopped["frames"], stopped["lost"]) == ("stopped", 5, 0)
    assert tmp_path / stopped["path"] == files(tmp_path)[1]
    assert (first["frames"][:] == frames[2:5]).all() and list(first["rois"]) == ["frame"]
    assert second["seq"][:].tolist() == [5, 6] and "[roi beam]" in second.attrs["config"]


def test_a_timed_recording_stops_by_capture_time(serve, api, tmp_path):
    serve(hdf5(start="manual"))
    api.call("POST", "recordings/archive", {"seconds": 0.195})
    wait_until(lambda: api.get("recordings/archive")["state"] == "stopped", "the stop")
    with h5py.File(files(tmp_path)[0]) as file:
        assert len(file["seq"]) + file["gaps"]["count"].sum() >= 20
        assert np.ptp(file["mono_us"][:]) < 195000


def test_it_is_read_while_written_and_after_a_kill_and_is_then_repaired(start, tmp_path):
    daemon = start(synthetic(fps=500) | hdf5(frames="yes"))
    daemon.wait_for_log("recording to")
    (path,) = files(tmp_path)
    seen = wait_until(lambda: len(roicast.open(path).collect()), "rows")
    start(synthetic(frames=1) | hdf5(start="manual")).finish()  # It must leave that file alone.
    wait_until(lambda: len(roicast.open(path).collect()) > seen, "more rows")
    daemon.stop(-signal.SIGKILL, signal.SIGKILL)

    survived = roicast.open(path).collect()
    with pytest.raises(OSError, match="open for write"):
        h5py.File(path)
    (tmp_path / "runs" / f"{path.name}.new").touch()
    assert "repaired" in start(synthetic(frames=1) | hdf5(start="manual")).finish().log
    assert list(tmp_path.glob("runs/*")) == [path]
    with h5py.File(path) as file:
        assert file["seq"][:].tolist() == survived.seq.tolist()
        end = max([survived.seq[-1] + 1, *(seq + count for seq, count, _ in file["gaps"])])
    read_accounted([path], end)


def test_a_repair_drops_the_rows_that_did_not_reach_seq(start, tmp_path):
    (tmp_path / "runs").mkdir()
    path = tmp_path / "runs/archive-20200101T000000.000000Z.h5"
    shutil.copyfile(GOLDEN / "closed.h5", tmp_path / "open.h5")
    with h5py.File(tmp_path / "open.h5", "r+", libver="latest") as file:
        file.swmr_mode = True
        file["seq"].resize((2,))
        file.flush()
        shutil.copyfile(tmp_path / "open.h5", path)
    torn = roicast.open(path).collect()
    assert (torn.seq.tolist(), torn.gaps) == ([3, 4], [])
    start(synthetic(frames=1) | hdf5(start="manual")).finish()
    with h5py.File(path) as file:
        assert len(file["frames"]) == len(file["rois/spots/profile_x"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("bulk", [hdf5(frames="yes"), {"roi.frame.measure": "stats, pixels"}])
def test_a_slow_disk_makes_gaps_in_the_recording_alone(start, tmp_path, bulk):
    delay = ["strace", "-fqq", "--seccomp-bpf", "-o/dev/null", "-etrace=pwrite64"]
    delay += ["-einject=pwrite64:delay_exit=4000"]
    settings = synthetic(size="320x240", fps=500, frames=400) | to_file(fields="sum")
    settings |= {"pipeline.ring_frames": 512, "roi.frame.rect": "0, 0, 320, 240"}
    settings |= hdf5(buffer_mb=1) | bulk
    daemon = start(settings, wrapper=delay).finish()
    rows, gaps = read_accounted(files(tmp_path), 400)
    assert len(rows) < len(of_type(daemon.messages(), "frame")) and "cannot keep up" in daemon.log
    assert {gap["cause"] for gap in of_type(daemon.messages(), "gap")} <= {"camera"}
    assert b"slow_client" in {cause for _, _, cause in gaps}


@pytest.mark.slow
def test_a_full_disk_makes_a_gap_and_recording_goes_on_when_there_is_room(serve, api, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], check=False).returncode != 0:
        pytest.skip("no mount namespace")
    (tmp_path / "runs").mkdir()
    script = 'mount -t tmpfs -o size=8m none runs && fallocate -l 6M runs/other && exec "$@"'
    settings = synthetic(size="160x120", fps=200) | hdf5(frames="yes")
    daemon = serve(settings, wrapper=["unshare", "-rm", "sh", "-c", script, "-"])
    inside = type(tmp_path)(f"/proc/{daemon.process.pid}/cwd")

    wait_until(lambda: "No space" in (api.get("recordings/archive")["error"] or ""), "the error")
    (inside / "runs/other").unlink()
    daemon.wait_for_log("recording again")
    stopped = api.call("DELETE", "recordings/archive")
    (tmp_path / "copy.h5").write_bytes((inside / stopped["path"]).read_bytes())
    _, gaps = read_accounted([tmp_path / "copy.h5"], stopped["frames"] + stopped["lost"])
    assert b"output_error" in {cause for _, _, cause in gaps}
    assert api.get("status")["dropped"]["output_error"] > 0
    assert "frames were lost: cannot record to runs: No space" in daemon.stop(1).log


@pytest.mark.slow
def test_a_failed_write_leaves_a_whole_file_and_a_gap_in_the_next(start, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    settings = synthetic(fps=200, frames=450) | hdf5(frames="yes")
    assert "File too large" in start(settings, preexec_fn=limit).finish(1).log
    _, gaps = read_accounted(files(tmp_path), 450)
    assert len(files(tmp_path)) == 2 and b"output_error" in {cause for _, _, cause in gaps}
    unpaced = start(synthetic(frames=450) | hdf5(frames="yes"), preexec_fn=limit).finish(1)
    assert "File too large" in unpaced.log


@pytest.mark.parametrize(
    ("settings", "text"),
    [
        (hdf5(path="/dev/null"), "cannot use the folder /dev/null"),
        (hdf5(delay_ms=5), "does not apply to a recording"),
        (hdf5() | {f"roi.r{i}.rect": "0, 0, 1, 1" for i in range(900)}, "the limit is 4096"),
    ],
)
def test_what_cannot_be_recorded_is_refused(start, settings, text):
    assert text in start(synthetic(frames=1) | settings).finish(78).log
