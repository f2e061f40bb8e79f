"""Frames that are measured where their source has them, and the thread that does it all."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from harness import TcpClient, free_port, wait_until
from protocol import of_type
from reference import ALL_MEASURES
from scenes import (
    assert_all_measured,
    assert_results,
    file_source,
    pgm,
    random_frames,
    raw_source,
    roi_settings,
    rule,
    section,
    tcp,
    y4m,
)

# Large enough to be mapped, and a whole number of pages, so that the last pixel ends one.
WIDTH, HEIGHT = 264, 256
FRAMES = random_frames(6, WIDTH, HEIGHT)
ROIS = {
    "corner": {"rect": (WIDTH - 19, HEIGHT - 7, 19, 7), "measure": ALL_MEASURES},
    "left": {"rect": (3, HEIGHT - 9, 30, 5), "measure": ALL_MEASURES},
}
# Whichever thread finds it first says so.
TRUNCATED = "frames.raw.*( cut short|it is empty|before its first whole frame)"
STILL = {"corner": {"rect": ROIS["corner"]["rect"]}}


def write_raw(tmp_path, frames=FRAMES, **keys):
    frames.tofile(tmp_path / "frames.raw")
    return raw_source(frames, "frames.raw", **keys)


def assert_first_pixels(messages, count):
    frames = of_type(messages, "frame")
    assert [frame["seq"] for frame in frames] == list(range(count))
    assert [frame["rois"]["first"]["max"] for frame in frames] == list(range(count))


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("kind", ["raw", "shifted", "pgm", "y4m"])
def test_a_mapped_file_gives_exact_numbers(start, plugin, tmp_path, kind):
    shift = 3 if kind == "shifted" else 0
    source = write_raw(tmp_path, shift=shift, full_scale=65535)
    if kind in ("pgm", "y4m"):  # The second has frames at odd addresses.
        data = f"YUV4MPEG2 W{WIDTH} H{HEIGHT} Cmono16\n".encode() + y4m(FRAMES)
        data = data if kind == "y4m" else b"".join(map(pgm, FRAMES))
        (tmp_path / "film").write_bytes(data.replace(b"FRAME\n", b"FRAME XY\n", 2))
        source = file_source("film")
    settings = source | {"source.loop": "yes", "source.frames": 20, "pipeline.threads": 2}
    assert_all_measured(
        start(settings | roi_settings(ROIS)).finish().messages(), FRAMES >> shift, ROIS, 20
    )

    settings |= plugin("probe", report="yes") | section("pipeline", max_batch=4, batch_wait_ms=500)
    settings |= section("roi.a", rect=(250, 250, 14, 6), measure="probe")
    for frame in of_type(start(settings).finish().messages(), "frame"):
        own = FRAMES[frame["seq"] % len(FRAMES), 250:, 250:] >> shift
        assert (frame["rois"]["a"]["own_sum"], frame["rois"]["a"]["batch"]) == (own.sum(), 4)


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("cut", [0, 100], ids=["to nothing", "within a page"])
def test_frames_that_are_cut_from_a_file_are_never_reported(start, tmp_path, cut):
    """All are in the ring, and wait for their batch, when the file is truncated."""
    settings = write_raw(tmp_path, loop="yes", fps=2) | roi_settings(ROIS)
    daemon = start(settings | section("pipeline", batch_wait_ms=1200))
    daemon.wait_for_log("measuring")
    wait_until(lambda: "frames.raw" in Path(f"/proc/{daemon.process.pid}/maps").read_text(), "it")
    os.truncate(tmp_path / "frames.raw", cut and FRAMES[0].nbytes - cut)
    assert daemon.process.wait(20) > 0
    assert re.search(TRUNCATED, daemon.log)
    assert_results(daemon.messages(), FRAMES, ROIS)


@pytest.mark.whole_pipeline
def test_truncating_a_file_under_a_full_ring_ends_the_run_with_the_reason(start, tmp_path):
    daemon = start(write_raw(tmp_path, loop="yes") | roi_settings(STILL))
    wait_until(lambda: b'"frame"' in daemon.out, "a frame")
    os.truncate(tmp_path / "frames.raw", 0)
    assert daemon.process.wait(20) > 0
    assert re.search(TRUNCATED, daemon.log)
    messages = daemon.messages()
    assert_results(messages[:3] + messages[-30:], FRAMES, STILL)


def test_a_file_that_shrinks_between_two_frames_is_not_taken_for_a_finished_one(start, tmp_path):
    daemon = start(write_raw(tmp_path, fps=1) | roi_settings(STILL))
    wait_until(lambda: b'"frame"' in daemon.out, "a frame")
    os.truncate(tmp_path / "frames.raw", 0)
    assert daemon.process.wait(20) > 0
    assert re.search(TRUNCATED, daemon.log)


def test_a_frame_that_is_cut_from_a_file_gives_no_picture(serve, api, tmp_path):
    serve(write_raw(tmp_path, fps=0.05))
    os.truncate(tmp_path / "frames.raw", 1000)
    for method, path in (("GET", "snapshot"), ("GET", "pixel?x=5&y=200"), ("POST", "reference")):
        assert "cut short" in api.call(method, path, status=503)["error"]


def test_a_file_that_grows_is_read_to_its_new_end(start, tmp_path):
    daemon = start(write_raw(tmp_path, FRAMES[:4], fps=5) | roi_settings(ROIS))
    daemon.wait_for_log("measuring")
    with (tmp_path / "frames.raw").open("ab") as file:
        file.write(FRAMES[4:].tobytes())
    assert_all_measured(daemon.finish().messages(), FRAMES, ROIS)


def test_a_file_that_is_overwritten_again_and_again_shows_its_motion(start, tmp_path):
    port = free_port()
    settings = write_raw(tmp_path, FRAMES[:1] * 0, loop="yes", fps=50) | tcp(port)
    settings |= section("roi.a", rect=(0, 0, 1, 1), measure="stats, motion")
    client, changes = TcpClient(port, start(settings)), []
    client.read_until("frame")
    for value in (1, 3, 7):
        with (tmp_path / "frames.raw").open("r+b") as file:
            file.write(bytes([value]))
        written_us = time.monotonic() * 1e6
        while (frame := client.read_until("frame"))["rois"]["a"]["max"] != value:
            continue
        changes.append(frame["rois"]["a"]["mean_change"])
        while frame["mono_us"] < written_us:  # The first write also shows in earlier frames.
            frame = client.read_until("frame")
    assert changes[1:] == [2, 4]


def test_a_clip_outlives_the_mapping_of_its_frames(start, tmp_path):
    frames = np.concatenate([FRAMES >> 1, FRAMES[:1] | 0x8000])
    settings = write_raw(tmp_path, frames) | rule("frame.min > 32767", clip_before=3, clip_after=5)
    start(settings).finish()
    (clip,) = tmp_path.rglob("*.y4m")
    assert_all_measured(start(file_source(clip)).finish().messages(), frames[3:])


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("busy_poll", ["no", "yes"])
def test_a_cameras_buffer_is_kept_until_it_is_measured(clocked, busy_poll):
    """The frame fills one page, and the ROI reads to its end."""
    settings = section("roi.last", rect=(60, 30, 4, 2), measure=ALL_MEASURES)
    daemon = clocked(settings | {"pipeline.busy_poll": busy_poll}, frames=50)
    assert_first_pixels(daemon.finish().messages(), 50)


@pytest.mark.slow
def test_a_pause_longer_than_the_drivers_buffers_loses_no_frame(clocked, plugin):
    """The 32 buffers last 0.64 s, and the ring 2.56 s."""
    settings = plugin("probe", report="yes", pause_ms=1500) | {"roi.first.measure": "stats, probe"}
    assert_first_pixels(clocked(settings, fps=50, frames=130).finish().messages(), 130)
