"""--replay: the live run's numbers, seq and times, and nothing of its daemon touched."""

import contextlib
import os
import pty
import re

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import ROOT, free_port, wait_until
from protocol import assert_accounted, decode, of_type
from scenes import changes, pgm, random_frames, rule, section, synthetic, to_file

GOLDEN = ROOT / "test/golden/clips"


def results(messages):
    keys = ("seq", "time_us", "mono_us", "rois")
    return [[frame[key] for key in keys] for frame in of_type(messages, "frame")]


def stamps(messages):
    return [own[:3] for own in results(messages)]


def contents(folder):
    paths = (path for path in folder.rglob("*") if not path.name.startswith("daemon"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@pytest.fixture
def replay(start):
    def run(path, *options, status=0, **popen):
        return start(arguments=["--replay", path, *options], **popen).finish(status)

    return run


def test_a_cameras_clip_has_its_seq_times_and_gaps(watch, camera, replay, tmp_path):
    camera.plug_in()
    frames = random_frames(12, WIDTH, HEIGHT, top=200)
    frames[6, 0, 0] = 255
    daemon, client = watch(rule("frame.max > 200", clip_before=3, clip_after=2))
    for index, frame in enumerate(frames):
        camera.deliver(frame, index + 4 * (index > 4))
        client.read_until("frame")
    daemon.stop()

    (clip,) = (tmp_path / "clips/hot").glob("*.y4m")
    again = replay(clip).messages()
    assert results(again) == results(client.seen)[3:9]
    assert_accounted(again, first=3, end=13)
    assert [(gap["seq"], gap["count"]) for gap in of_type(again, "gap")] == [(5, 4)]
    assert_accounted(replay(clip, "-ssource.frames=4").messages(), first=3, end=7)


def test_it_leaves_a_running_daemon_alone(start, api, replay, tmp_path):
    (tmp_path / "job.ini").write_text(
        "[daemon]\ntrace_file = trace.json\nstate_dir = state\n"
        "[source]\ntype = file\npath = -\nsize = 8x4\nformat = Y16\nshift = 2\n"
        "[roi a]\nrect = 0, 0, 4, 4\n"
        "[rule hot]\nwhen = a.max > 200\nclip_before = 1\n"
        "[output log]\ntype = file\npath = log.jsonl\nmessages = frame\n"
        f"[output live]\ntype = tcp\naddress = 127.0.0.1:{free_port()}\n"
        f"[http]\naddress = 127.0.0.1:{api.port}\n"
    )
    frames = random_frames(4, 8, 4, top=200)
    frames[2, 1, 3] = 255
    daemon = start(file="job.ini")
    daemon.feed((frames[0] << 2).tobytes())
    api.attach(daemon)
    api.put("rois/a", rect="2, 0, 4, 4")
    api.put("rois/b", rect="0, 0, 2, 2")
    daemon.feed((frames[1:] << 2).tobytes())
    daemon.wait_for_log("saved 2 frames")
    log = tmp_path / "log.jsonl"
    wait_until(lambda: log.read_text().count('"type":"frame"') == 4, "the results")
    (clip,) = (tmp_path / "clips/hot").glob("*.y4m")

    before = contents(tmp_path)
    again = replay(clip, "-c", "job.ini").messages()
    assert results(again) == results(decode(log.read_bytes()))[1:3]
    assert changes(again) == [(2, "raised")]

    moved = replay(clip, "-c", "job.ini", "-sroi.a.rect=0,0,1,1", "-sroi.b.enabled=no").messages()
    assert [own[3]["a"]["sum"] for own in results(moved)] == list(frames[1:3, 0, 0])
    assert [roi["name"] for roi in moved[0]["rois"]] == ["a"]
    for option, advice in [
        ("output.log.encoding=csv", "opens none of the job's outputs"),
        ("http.address=127.0.0.1:1", "serves no page"),
        ("rule.hot.clip_after=1", "add -s rule.hot.clip_dir=FOLDER"),
    ]:
        assert advice in replay(clip, "-c", "job.ini", "-s", option, status=78).log

    trace = tmp_path / "trace.json"  # The daemon itself is writing it.
    assert contents(tmp_path) | {trace: None} == before | {trace: None}
    config = replay(clip, "-c", "job.ini", "--print-config").out.decode()
    assert "trace.json" not in config and "Saved edit" not in config

    own = ["-soutput.log.type=file", "-soutput.log.path=own.jsonl"]
    assert replay(clip, "-c", "job.ini", *own).out == b""
    assert results(decode((tmp_path / "own.jsonl").read_bytes())) == results(again)


def test_a_cameras_keys_count_only_for_raw_frames(replay, tmp_path):
    (tmp_path / "job.ini").write_text(
        "[source]\npath = /dev/video9\nsize = 8x4\nformat = Y16\nshift = 4\nfps = 0.01\n"
        "frames = 1\ncrop = 0, 0, 8, 4\n[controls]\ngain = 3\n"
    )
    frames, picture = random_frames(3, 8, 4), random_frames(1, 5, 3, np.uint8)[0]
    frames.tofile(tmp_path / "frames.raw")
    (tmp_path / "still.pgm").write_bytes(pgm(picture))
    (tmp_path / "deep.pgm").write_bytes(pgm(frames[0]))
    for name, expected in (
        ("frames.raw", frames >> 4),
        ("still.pgm", [picture]),
        ("deep.pgm", frames[:1]),
    ):
        again = results(replay(name, "-c", "job.ini").messages())
        assert [own[3]["frame"]["sum"] for own in again] == [frame.sum() for frame in expected]


def test_the_golden_clips_replay(replay):
    live = decode((GOLDEN / "live.jsonl").read_bytes())
    job = ("-c", GOLDEN / "job.ini")
    assert results(replay(GOLDEN / "stamped.y4m", *job).messages()) == results(live)[4:9]

    old = results(replay(GOLDEN / "unstamped.y4m", *job).messages())
    assert [own[::3] for own in old] == [own[::3] for own in results(live)[4:9]]
    assert list(np.diff([own[1] for own in old])) == [10000] * 4


def test_the_daemon_still_writes_the_golden_clip(start, tmp_path):
    def without_times(path):
        return re.sub(rb"(FRAME XROICAST=\d+),\d+,\d+\n", rb"\1,\n", path.read_bytes())

    start(file=GOLDEN / "job.ini").finish()
    (clip,) = (tmp_path / "clips/hot").glob("*.y4m")
    assert without_times(clip) == without_times(GOLDEN / "stamped.y4m")


def test_only_a_replay_keeps_the_seq_and_a_loop_goes_forward(command, replay):
    path = GOLDEN / "stamped.y4m"
    stored = stamps(replay(path).messages())
    plain = ["-ssource.type=file", f"-ssource.path={path}"]
    assert stamps(command(*plain).messages())[0][1] > stored[-1][1]
    timed = stamps(command(*plain, "-ssource.timestamps=file").messages())
    assert timed == [[seq, *own[1:]] for seq, own in enumerate(stored)]

    looped = np.array(stamps(replay(path, "-ssource.loop=yes", "-ssource.frames=12").messages()))
    assert list(looped[:, 0]) == list(range(4, 16))
    assert np.all(abs(np.diff(looped[:, 1:], axis=0) - 10000) < 100)


@pytest.mark.parametrize(
    ("tag", "words"),
    [("7,1", "is not followed by SEQ,TIME_US,MONO_US"), (f"7,{2**63},1", "the file is damaged")],
)
def test_a_damaged_stamp_is_refused(replay, tmp_path, tag, words):
    text = f"YUV4MPEG2 W1 H1 F1:1 Cmono XROICAST=255,7\nFRAME XROICAST={tag}\n."
    (tmp_path / "a.y4m").write_text(text)
    assert words in replay("a.y4m", status=78).log


@pytest.mark.parametrize("encoding", ["JSON", "binary", "CSV"])
def test_a_results_file_is_refused_by_name(start, replay, encoding):
    start(synthetic(frames=9) | to_file("out", encoding=encoding)).finish()
    words = f"out: this file holds roicast's results in {encoding}, and no frames"
    assert words in replay("out", status=78).log
    raw = section("source", type="file", path="out", size="4x4", format="GREY")
    assert words in start(raw).finish(78).log


def test_progress_is_shown_only_on_a_terminal(replay):
    assert "replaying" not in replay(GOLDEN / "stamped.y4m").log
    ours, theirs = pty.openpty()
    replay(GOLDEN / "stamped.y4m", stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):
        while data := terminal.read(4096):
            shown += data
    assert b"replaying: 0 frames, 0%\r\x1b[K" in shown and b"measured 5 frames\r\n" in shown
