"""Clips of the frames around a raised rule."""

import contextlib
import fcntl
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import ROOT, TcpClient, free_port, wait_until
from protocol import assert_accounted, decode, of_type
from reference import ALL_MEASURES
from scenes import (
    assert_all_measured,
    changes,
    file_source,
    pgm,
    random_frames,
    raw_source,
    rule,
    section,
    tcp,
    to_file,
    y4m,
)

HOT = "frame.max > 200"


def scene(count, hot, width=WIDTH, height=HEIGHT, dtype=np.uint16):
    frames = random_frames(count, width, height, dtype, top=200)
    frames[hot, 0, 0] = 255
    return frames


def clips_in(folder):
    """By the seq of the raising frame."""
    return {int(path.stem.rpartition("-")[2]): path for path in folder.glob("*Z-*.y4m")}


def assert_holds(path, frames, first):
    header, body = path.read_bytes().split(b"\n", 1)
    assert header.startswith(f"YUV4MPEG2 W{frames.shape[2]} H{frames.shape[1]} ".encode())
    assert header.endswith(f",{first}".encode())
    assert re.sub(rb"FRAME XROICAST=\d+,\d+,\d+\n", b"FRAME\n", body) == y4m(frames)


@contextlib.contextmanager
def blocked(folder):
    """The writer takes this lock, so for the daemon it is a disk that does not answer."""
    folder.mkdir(parents=True)
    with (folder / ".clip.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.mark.whole_pipeline
@pytest.mark.parametrize(("before", "after", "ring"), [(0, 0, 4), (7, 0, 4), (40, 150, 16)])
def test_each_raise_has_its_clip_though_they_overlap_or_meet_an_end(
    start, tmp_path, before, after, ring
):
    hot = [2, 4, 6, 90, 93, 400, *range(600, 660, 2), 698]
    frames = scene(700, hot)
    settings = raw_source(frames) | {"pipeline.ring_frames": ring}
    settings |= rule(HOT, clip_before=before, clip_after=after) | rule(HOT, "b", clip_after=3)
    daemon = start(settings).finish(data=frames.tobytes())

    assert_all_measured(daemon.messages(), frames)
    for name, back, on in (("hot", before, after), ("b", 0, 3)):
        clips = clips_in(tmp_path / "clips" / name)
        assert sorted(clips) == hot
        for seq, path in clips.items():
            assert_holds(path, frames[max(seq - back, 0) : seq + on + 1], max(seq - back, 0))


@pytest.mark.parametrize(
    ("dtype", "keys", "pixel_format"),
    [
        (np.uint8, {}, "gray"),
        (np.uint16, {}, "gray16le"),
        (np.uint16, {"format": "Y10"}, "gray10le"),
        (np.uint16, {"format": "Y16", "shift": 4, "stride": 802}, "gray12le"),
        (np.uint16, {"shift": 8}, "gray16le"),
    ],
)
def test_ffmpeg_reads_it_and_the_same_job_replays_it(start, tmp_path, dtype, keys, pixel_format):
    """A frame is several pieces to copy, and its rows have padding in the ring."""
    frames = scene(12, [6], 401, 350, dtype)
    (tmp_path / "dark.pgm").write_bytes(pgm(random_frames(1, 401, 350, dtype, top=20)[0]))
    job = raw_source(frames, **keys) | {"correction.dark": "dark.pgm"}
    job |= section("roi.frame", rect=(0, 0, 33, 20), measure=ALL_MEASURES)
    data = (frames << keys.get("shift", 0)).tobytes()
    live = start(job | rule(HOT, clip_before=3, clip_after=2)).finish(data=data).messages()
    (path,) = clips_in(tmp_path / "clips/hot").values()

    ffmpeg = ["ffmpeg", "-nostdin", "-i", path, "-f", "rawvideo", "-"]
    decoded = subprocess.run(ffmpeg, capture_output=True, check=True)
    assert decoded.stdout == frames[3:9].tobytes() and f" {pixel_format}" in decoded.stderr.decode()

    again = start(job | file_source(path)).finish().messages()
    assert again[0]["full_scale"] == live[0]["full_scale"]
    expected = [frame["rois"] for frame in of_type(live, "frame")[3:9]]
    expected[0]["frame"] |= {"changed": None, "mean_change": None}
    assert [frame["rois"] for frame in of_type(again, "frame")] == expected


@pytest.mark.parametrize("io", ["mmap", "userptr"])
def test_a_camera_that_goes_away_ends_the_clip(watch, camera, tmp_path, io):
    camera.plug_in(padding=-2 * WIDTH % 64)
    frames = scene(40, [37])
    daemon, client = watch(
        rule(HOT, clip_before=9, clip_after=50) | {"pipeline.ring_frames": 8}, io=io
    )
    for index, frame in enumerate(frames):
        camera.deliver(frame, index + (index > 30))
        client.read_until("frame")
    assert not clips_in(tmp_path / "clips/hot")
    camera.unplug()
    daemon.wait_for_log("saved 12 frames, from seq 28 to 40")
    assert_holds(clips_in(tmp_path / "clips/hot")[38], frames[28:], 28)


@pytest.mark.slow
def test_a_triggered_camera_that_falls_silent_ends_the_clip(watch, camera, tmp_path):
    camera.plug_in()
    frames = scene(5, [3])
    daemon, client = watch(rule(HOT, clip_before=2, clip_after=50), stall_timeout_ms=0)
    for index, frame in enumerate(frames):
        camera.deliver(frame, index)
    daemon.wait_for_log("saved 4 frames, from seq 1 to 4")
    assert_holds(clips_in(tmp_path / "clips/hot")[3], frames[1:], 1)
    assert client.read_until("status", clips={"saved": 1, "lost": 0})["source"] == "streaming"


def test_the_oldest_clips_make_room_and_nothing_else_does(start, tmp_path):
    frames, folder = scene(40, range(1, 40, 4), 256, 200), tmp_path / "kept"
    folder.mkdir()
    strangers = [folder / "mine.y4m", folder / "20200101T000000.000000Z-hot-1.y4m.keep"]
    old = [folder / f"{year}0101T000000.000000Z-old-7.y4m" for year in (2020, 2999)]
    for path in (*strangers, *old, folder / ".clip.part"):
        path.write_bytes(bytes(500_000))
    settings = rule(HOT, clip_before=1, clip_after=1, clip_dir="kept", clip_quota_mb=1)
    start(raw_source(frames) | settings).finish(data=frames.tobytes())
    assert sorted(clips_in(folder)) == [29, 33, 37]
    assert sum(path.stat().st_size for path in clips_in(folder).values()) <= 1 << 20
    assert all(path.exists() for path in strangers) and not (folder / ".clip.part").exists()


def test_clips_leave_room_on_the_disk_for_the_results(start, tmp_path):
    frames = scene(600, range(1, 600, 4), 64, 64)
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=1m none disk && "$@" && cp -r disk copy'
    settings = raw_source(frames) | rule(HOT, clip_after=3, clip_dir="disk") | to_file("disk/out")
    daemon = start(settings, wrapper=["unshare", "-rm", "sh", "-c", script, "sh"])
    assert "the disk of disk is full" in daemon.finish(data=frames.tobytes()).log
    assert_all_measured(decode((tmp_path / "copy/out").read_bytes()), frames)
    assert len(clips_in(tmp_path / "copy")) > 5


def test_the_example_job_saves_a_clip_that_the_manuals_command_replays(start, tmp_path):
    shutil.copy(ROOT / "conf/fleet.ini", tmp_path)
    (example,) = re.findall(
        r"(?m)^roicastd (.*--replay.*)", (ROOT / "docs/reference/alarms.md").read_text()
    )
    offline = {"source.fps": "", "output.fleet.enabled": "no", "http.enabled": "no"}
    live = start(offline | {"source.frames": 1000}, file="fleet.ini").finish().messages()
    ((seq, path),) = clips_in(tmp_path / "clips/hot").items()
    again = start(arguments=example.replace("CLIP", str(path)).split()).finish()
    expected = [frame["rois"] for frame in of_type(live, "frame")[seq - 50 : seq + 51]]
    assert [frame["rois"] for frame in of_type(again.messages(), "frame")] == expected


def test_a_write_that_fails_costs_the_clip_and_leaves_no_part_of_it(serve, api, tmp_path):
    frames, port = scene(8, [3], 256, 200), free_port()
    daemon = serve(tcp(port) | rule(HOT, clip_before=2, clip_after=2), piped=frames)
    client = TcpClient(port, daemon)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (300_000, resource.RLIM_INFINITY))
    daemon.feed(y4m(frames))
    daemon.wait_for_log("the clip of frame 3 is lost (1 so far): cannot write to clips/hot: ")
    assert [path.name for path in (tmp_path / "clips/hot").iterdir()] == [".clip.lock"]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.feed(y4m(frames))
    client.read_until("status", clips={"saved": 1, "lost": 1})
    assert api.metrics()['clips_total{result="lost"}'] == 1
    daemon.finish()
    assert_all_measured(client.read_to_end(), frames, count=16)


@pytest.mark.whole_pipeline
def test_a_disk_that_does_not_answer_costs_clips_and_no_frame(watch, camera, tmp_path):
    camera.plug_in()
    hot, folder = range(10, 500, 20), tmp_path / "clips/hot"
    frames = scene(540, [*hot, 530])
    with blocked(folder):
        settings = rule(HOT, clip_before=9, clip_after=9) | {"pipeline.ring_frames": 32}
        daemon, client = watch(settings)
        for seq in range(520):
            camera.deliver(frames[seq], seq)
            client.read_until("frame", seq=seq)
            if seq < 80:  # Or a busy machine loses the first clips before they reach the disk.
                time.sleep(0.01)
        assert not clips_in(folder) and "the disk is still busy" in daemon.log

    def settled():
        clips = client.read_until("status")["clips"]
        return clips["saved"] + clips["lost"] == len(hot) and clips

    assert wait_until(settled, "the clips")["lost"] > 5
    for seq in range(520, 540):
        camera.deliver(frames[seq], seq)
        client.read_until("frame", seq=seq)
    daemon.stop()
    assert_all_measured(client.read_to_end(), frames)
    assert {10, 530} < set(clips_in(folder))
    for seq, path in clips_in(folder).items():
        assert_holds(path, frames[seq - 9 : seq + 10], seq - 9)


def test_without_a_rate_the_run_waits_for_the_disk(start, tmp_path):
    hot, port = range(0, 900, 3), free_port()
    frames = scene(900, hot)
    frames.tofile(tmp_path / "frames.raw")
    with blocked(tmp_path / "clips/hot"):
        settings = raw_source(frames, "frames.raw") | rule(HOT, clip_after=2)
        daemon = start(settings | tcp(port, messages="status"))
        client = TcpClient(port, daemon)
        wait_until(lambda: not client.read_until("status")["latency_us"], "the run to be held")
        assert client.seen[-1]["frames"] < len(frames)
    daemon.wait()
    assert sorted(clips_in(tmp_path / "clips/hot")) == list(hot)


def test_a_stop_does_not_wait_for_ever(start, tmp_path):
    frames, port = scene(3, [1]), free_port()
    with blocked(tmp_path / "clips/hot"):
        daemon = start(raw_source(frames) | rule(HOT, clip_after=5) | tcp(port))
        client = TcpClient(port, daemon)
        daemon.feed(frames.tobytes())
        client.read_until("frame", seq=2)
        assert "the disk is too slow, so 1 clip is lost" in daemon.stop().log
    assert_accounted(client.read_to_end(), end=3)


@pytest.mark.whole_pipeline
def test_a_reload_adds_a_rule_with_clips_and_spoils_none_under_way(serve, api, tmp_path):
    frames, port = scene(90, [20, 70]), free_port()
    daemon = serve(tcp(port), "", piped=frames)
    client = TcpClient(port, daemon)

    def reload_and_feed(text, first, end):
        (tmp_path / "job.ini").write_text(text)
        api.reload()
        daemon.feed(y4m(frames[first:end]))
        client.read_until("frame", seq=end - 1)

    text = f"[rule hot]\nwhen = {HOT}\nclip_before = 5\nclip_after = 10\n"
    reload_and_feed(text, 0, 23)
    reload_and_feed(text + "for_frames = 1\n[roi frame]\nrect = 0, 0, 3, 3\n", 23, 26)
    reload_and_feed(text.replace("= 5", "= 500"), 26, 74)
    assert "clip_before: the ring has room for 32 until the daemon is restarted" in daemon.log
    reload_and_feed("", 74, 90)
    daemon.stop(number=signal.SIGINT)

    assert changes(client.read_to_end())[::2] == [(20, "raised"), (70, "raised")]
    clips = clips_in(tmp_path / "clips/hot")
    assert_holds(clips[20], frames[15:31], 15)
    assert_holds(clips[70], frames[38:81], 38)


@pytest.mark.parametrize(
    ("settings", "status", "advice"),
    [
        (rule(HOT, clip_before=9, clip_quota_mb=5), 78, "one clip takes 6 MiB; raise this"),
        (rule(HOT, clip_after=30001), 78, "outside 0..30000"),
        (
            rule(HOT, clip_after=30000, clip_quota_mb=10**9) | {"source.size": "8000x8000"},
            78,
            "rule.hot.clip_after: two such clips would take",
        ),
        (
            rule(HOT, clip_after=1, clip_dir="c/d")
            | rule(HOT, "b", clip_after=1, clip_dir="c/d", clip_quota_mb=9),
            78,
            "give both one quota",
        ),
        (rule(HOT, clip_after=1, clip_dir="/dev/null/c"), 0, "cannot be saved in /dev/null/c"),
        (rule(HOT, clip_dir="c"), 0, "has no effect without clip_before or clip_after"),
    ],
)
def test_what_cannot_work_is_said_at_the_start(command, tmp_path, settings, status, advice):
    options = [f"-s{key}={value}" for key, value in settings.items()]
    assert advice in command("-ssource.type=synthetic", *options, "--check", status=status).log
    assert not (tmp_path / "clips").exists()
