"""The V4L2 source, against a fake driver behind libv4l2's interface."""

import errno
import time

import pytest
from fake_camera import BUFFER_ERROR, HEIGHT, MEDIA_CONTROLLER_NODE, METADATA_NODE, WIDTH
from protocol import assert_accounted, of_type
from scenes import assert_all_measured, assert_results, random_frames, rule

FRAMES = random_frames(12, WIDTH, HEIGHT)


@pytest.mark.whole_pipeline
def test_lost_damaged_and_short_frames_are_gaps(capture, camera):
    camera.plug_in()
    daemon = capture(frames=10)
    first = 2**32 - 2  # The driver's count wraps.
    for seq, fault in ((0, {}), (3, {}), (4, {"flags": BUFFER_ERROR}), (5, {}), (6, {"cut": 1})):
        camera.deliver(FRAMES[seq], (first + seq) % 2**32, **fault)
    camera.deliver(FRAMES[7], 0)  # It is reset.
    camera.deliver(FRAMES[8], 50)  # The run ends inside this gap.

    messages = daemon.wait().messages()
    assert_accounted(messages, end=10)
    assert_results(messages, FRAMES)
    gaps = [(gap["seq"], gap["count"], gap["cause"]) for gap in of_type(messages, "gap")]
    assert gaps == [(1, 2, "camera"), (4, 1, "camera"), (6, 1, "camera"), (8, 2, "camera")]


def test_a_gap_that_no_frame_follows_is_sent_all_the_same(watch, camera):
    camera.plug_in()
    daemon, client = watch()
    camera.deliver(FRAMES[0], 0)
    camera.deliver(FRAMES[1], 1, BUFFER_ERROR)
    client.read_until("gap", seq=1, count=1)
    camera.deliver(FRAMES[2], 2)
    client.read_until("frame", seq=2)
    daemon.stop()
    assert_accounted(client.read_to_end(), end=3)


def test_the_drivers_timestamp_is_used_only_if_it_is_plausible(watch, camera):
    camera.plug_in(fps=1)  # A slow camera's frames may be seconds old.
    _, client = watch()
    client.read_until("status", source="streaming")
    for sequence, offset_us in enumerate((-700, 29_000_000, -100_000_000)):
        now_us = time.monotonic_ns() // 1000
        camera.deliver(FRAMES[0], sequence, timestamp_us=now_us + offset_us)
        mono_us = client.read_until("frame")["mono_us"]
        if sequence == 0:
            assert mono_us == now_us + offset_us
        else:
            assert now_us <= mono_us <= time.monotonic_ns() // 1000


@pytest.mark.whole_pipeline
def test_a_camera_that_is_missing_unplugged_or_changed_is_waited_for(watch, camera):
    daemon, client = watch()
    assert (client.hello["width"], client.hello["height"], client.hello["rois"]) == (None, None, [])
    client.read_until("status", source="reconnecting")
    assert daemon.log.count("is not there: it is unplugged") == 1

    camera.plug_in()
    assert client.read_until("hello", width=WIDTH)["layout"] == client.hello["layout"] + 1
    camera.deliver(FRAMES[0], 7)
    client.read_until("frame", seq=0)

    camera.unplug()
    client.read_until("status", source="reconnecting")
    camera.plug_in(width=WIDTH + 2)
    daemon.wait_for_log("the camera is back with 24x6 Y16, not 22x6 Y16")
    camera.plug_in(padding=8)
    client.read_until("status", source="streaming")  # A triggered camera is back before a frame.
    camera.deliver(FRAMES[1], 900)
    client.read_until("frame", seq=1)
    assert daemon.stop().log.count("is not there") == 2
    assert_all_measured(client.read_to_end(), FRAMES[:2])


def test_a_silent_camera_is_stalled_and_is_opened_again(watch, camera):
    camera.plug_in()
    daemon, client = watch(stall_timeout_ms=200)
    camera.deliver(FRAMES[0], 5)
    client.read_until("frame", seq=0)
    client.read_until("status", source="stalled")
    client.read_until("status", source="stalled")
    camera.deliver(FRAMES[1], 40)  # No gap, since the count starts anew with each open.
    client.read_until("frame", seq=1)
    assert daemon.stop().log.count("has stalled") == 1


@pytest.mark.parametrize(
    ("model", "keys", "cause"),
    [
        ({}, {"format": "YUYV"}, "does not grant YUYV; it offers: Y16, GREY"),
        ({"formats": ("H264", "YUYV")}, {}, "it offers: YUYV; not supported: H264"),
        ({"set_format_errno": errno.EINVAL}, {"format": "GREY"}, "does not grant GREY"),
        ({}, {"crop": (0, 0, 8, 4)}, "cannot crop; remove the key"),
        ({}, {"size": "640x480"}, "the nearest that it offers is 22x6, of: 22x6, 44x12"),
        ({"padding": 4}, {"stride": 64}, "does not grant 64; it offers 48"),
        ({"node": METADATA_NODE}, {}, "metadata; choose one from roicastd --list-cameras"),
    ],
)
def test_what_the_driver_does_not_grant_is_an_error(capture, camera, model, keys, cause):
    camera.plug_in(**model)
    assert cause in capture(**keys).wait(78).log


@pytest.mark.parametrize(("fps", "warning"), [(120, "grants 120 frames"), (0, "at its own rate")])
def test_another_rate_is_a_warning_and_shows_in_hello(capture, camera, fps, warning):
    camera.plug_in(fps=fps)
    daemon = capture(fps=500, frames=1)
    camera.deliver(FRAMES[0], 0)
    assert warning in daemon.wait().log
    assert of_type(daemon.messages(), "hello")[-1]["fps"] == (fps or None)


def test_a_busy_camera_is_waited_for(capture, camera):
    camera.plug_in(set_format_errno=errno.EBUSY)
    daemon = capture(format="Y16", frames=1)
    daemon.wait_for_log("is in use; find the other program with: sudo fuser")
    camera.plug_in()
    camera.deliver(FRAMES[0], 0)
    assert_all_measured(daemon.wait().messages(), FRAMES[:1])


def test_the_real_library_refuses_what_is_no_camera(start, tmp_path):
    assert "it is no V4L2 device" in start({"source.path": "/dev/null"}).finish(78).log
    (tmp_path / "picture.pgm").write_bytes(b"P5 1 1 255 x")
    assert "for a file set type = file" in start({"source.path": "picture.pgm"}).finish(78).log


def test_a_camera_that_is_slow_to_start_is_not_opened_again(watch, camera):
    camera.plug_in()
    _, client = watch(stall_timeout_ms=100)
    client.read_until("status", source="stalled")
    camera.plug_in(width=WIDTH + 2)  # Another open would now be refused.
    client.read_until("status")
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame", seq=0)


def test_a_stop_does_not_wait_for_a_driver_that_hangs(watch, camera):
    camera.plug_in()
    daemon, client = watch()
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame")
    camera.hang()
    client.read_until("status")
    client.read_until("status")
    daemon.stop(1)
    assert "the capture thread does not respond" in client.read_until("end")["error"]


def test_no_permission_says_what_to_do(capture, camera):
    camera.plug_in(open_errno=errno.EACCES)
    capture().wait_for_log("add this user to group video")


def test_an_outage_shows_in_status_however_short(watch, camera):
    camera.plug_in()
    daemon, client = watch()
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame")
    client.read_until("status")
    camera.fail(errno.EIO)
    camera.deliver(FRAMES[1], 0)
    client.read_until("status", source="reconnecting")
    client.read_until("status", source="streaming")
    assert daemon.stop().log.count("cannot get a frame: Input/output error") == 1
    assert_all_measured(client.read_to_end(), FRAMES[:2])


def test_timestamps_that_stay_implausible_are_one_warning(capture, camera):
    camera.plug_in()
    daemon = capture(frames=140)
    for sequence in range(140):
        camera.deliver(FRAMES[0], sequence, timestamp_us=10**15 + sequence)
    assert daemon.wait().log.count("the driver's timestamps fit no clock") == 1


def test_another_node_in_the_cameras_place_is_waited_out(capture, camera):
    daemon = capture(frames=1)
    daemon.wait_for_log("is not there")
    camera.plug_in(node=METADATA_NODE)
    daemon.wait_for_log("metadata; choose one from roicastd --list-cameras; waiting")
    camera.plug_in()
    camera.deliver(FRAMES[0], 0)
    assert_all_measured(daemon.wait().messages(), FRAMES[:1])


def test_a_camera_that_returns_at_another_rate_gets_a_new_hello(watch, camera, tmp_path):
    camera.plug_in()
    daemon, client = watch(rule("frame.max > 5", clip_before=0, clip_after=1))
    camera.deliver(FRAMES[0] * 0, 0)
    client.read_until("frame", layout=1)
    camera.unplug()
    daemon.wait_for_log("is not there")
    camera.plug_in(fps=120)
    camera.deliver(FRAMES[1], 0)
    assert client.read_until("hello", layout=2)["fps"] == 120
    assert client.read_until("frame", seq=1)["layout"] == 2
    assert "the camera is back with 120 frames a second, not the 500 of hello" in daemon.stop().log
    (clip,) = tmp_path.glob("clips/hot/*.y4m")
    assert b" F120:1 " in clip.read_bytes()


@pytest.mark.parametrize("io", ["mmap", "userptr"])
@pytest.mark.parametrize("number", [errno.EPIPE, errno.ENOLINK, errno.EINVAL])
def test_media_links_that_do_not_match_are_an_error_with_the_cure(capture, camera, number, io):
    camera.plug_in(node=MEDIA_CONTROLLER_NODE, start_errno=number, padding=64 - 2 * WIDTH)
    log = capture(io=io).wait(78).log
    assert "media-controller" in log and "22x6 Y16" in log
    assert "media-ctl" in log and "libcamerasrc" in log


def test_media_links_of_a_camera_that_has_worked_are_waited_for(watch, camera):
    camera.plug_in(node=MEDIA_CONTROLLER_NODE)
    daemon, client = watch()
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame")
    camera.unplug()
    daemon.wait_for_log("is not there")
    camera.plug_in(node=MEDIA_CONTROLLER_NODE, start_errno=errno.EPIPE)
    daemon.wait_for_log("media-ctl")
    camera.plug_in(node=MEDIA_CONTROLLER_NODE)
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame", seq=1)


def test_a_broken_pipe_from_another_camera_is_tried_again(capture, camera):
    camera.plug_in(start_errno=errno.EPIPE)  # A USB endpoint that stalls gives it.
    capture().wait_for_log("Broken pipe; waiting for the camera")
