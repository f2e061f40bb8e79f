"""Each kind of format and of buffer, from the fake driver."""

import subprocess

import numpy as np
import pytest
from fake_camera import (
    BUFFER_ERROR,
    HEIGHT,
    MULTIPLANAR_NODE,
    USERPTR_NO_BUFFERS,
    USERPTR_NO_QUEUEING,
    USERPTR_OUT_OF_ORDER,
    WIDTH,
)
from formats import NAMES, luma, packed_frames
from protocol import assert_accounted, of_type
from scenes import assert_all_measured, assert_results, random_frames, roi_settings

FRAMES = random_frames(40, WIDTH, HEIGHT)
ALIGNED = {"padding": 64 - 2 * WIDTH}


def gaps_of(messages):
    return [(gap["seq"], gap["count"], gap["cause"]) for gap in of_type(messages, "gap")]


def run_through(capture, camera, frames, **keys):
    daemon = capture(frames=len(frames), **keys)
    for i, frame in enumerate(frames):
        camera.deliver(frame, 100 + i)
    return daemon.wait()


@pytest.mark.parametrize("name", NAMES)
def test_every_format_with_padded_rows(capture, camera, name):
    values, frames, stride = packed_frames(name, 6, WIDTH, HEIGHT, padding=6)
    camera.plug_in(("H264", name), row_bytes=stride)
    daemon = run_through(capture, camera, frames, format=name, size=f"{WIDTH}x{HEIGHT}", fps=500)

    assert_all_measured(daemon.messages(), values)
    hello = of_type(daemon.messages(), "hello")[-1]
    assert (hello["format"], hello["fps"], hello["timestamp_source"]) == (name, 500, "driver")
    assert "warning" not in daemon.log


@pytest.mark.whole_pipeline
@pytest.mark.parametrize(("name", "planes"), [("Y16", 1), ("NV12", 1), ("NV12M", 2)])
def test_a_multiplanar_device_with_data_at_an_offset(capture, camera, name, planes):
    values, frames, stride = packed_frames(name, 6, WIDTH, HEIGHT)
    if planes == 2:
        frames = [frame[: stride * HEIGHT] for frame in frames]
    camera.plug_in((name, "GREY"), node=MULTIPLANAR_NODE, plane_count=planes, data_offset=128)
    assert_all_measured(run_through(capture, camera, frames).messages(), values)
    assert "plugins" not in camera.trace


def test_a_frame_that_lacks_some_chroma_is_damaged(capture, camera):
    _, frames, _ = packed_frames("NV12", 2, WIDTH, HEIGHT)
    camera.plug_in(("NV12", "GREY"))
    daemon = run_through(capture, camera, [frames[0][:-1], frames[1]])
    assert gaps_of(daemon.messages()) == [(0, 1, "camera")]


def jpeg_of(frame, pixel_format="yuvj422p"):
    size = f"{frame.shape[1]}x{frame.shape[0]}"
    words = f"""ffmpeg -v error -f rawvideo -pix_fmt gray -s {size} -color_range pc -i -
        -pix_fmt {pixel_format} -huffman default -q:v 1 -qmin 1 -f mjpeg -""".split()
    return subprocess.run(words, input=frame.tobytes(), capture_output=True, check=True).stdout


def without_huffman_tables(jpeg):
    """As USB cameras send it."""
    start = jpeg.index(b"\xff\xc4")
    stripped = jpeg[:start] + jpeg[start + 2 + int.from_bytes(jpeg[start + 2 : start + 4]) :]
    assert b"\xff\xc4" not in stripped
    return stripped


def test_jpeg_gives_its_luma_and_a_damaged_one_is_a_gap(capture, camera):
    # JPEG keeps flat blocks exactly.
    values = random_frames(1, 4, 2, np.uint8).repeat(8, axis=1).repeat(8, axis=2)
    whole = jpeg_of(values[0])
    frames = [
        without_huffman_tables(whole),
        whole[:-12],
        jpeg_of(values[0], "yuvj420p"),
        b"\0" * 100,
        whole[:-2],  # Only the end marker is missing.
        jpeg_of(values[0][:8]),
        whole + b"\0" * 50,
        b"",
    ]
    camera.plug_in(("MJPEG", "GREY"), width=32, height=16)
    daemon = run_through(capture, camera, frames)

    assert gaps_of(daemon.messages()) == [(seq, 1, "camera") for seq in (1, 3, 5, 7)]
    assert_accounted(daemon.messages(), end=8)
    assert_results(daemon.messages(), values)
    assert "JPEG" not in daemon.log.replace("MJPEG", "")


def test_what_only_libv4lconvert_reads_is_converted(capture, camera):
    words = random_frames(3, WIDTH, HEIGHT)
    rgb = np.stack([words >> 11 << 3, (words >> 5 & 63) << 2, (words & 31) << 3], axis=3)
    camera.plug_in(("RGB565", "GREY"), row_bytes=2 * WIDTH, padding=10)
    daemon = run_through(capture, camera, words)
    assert_all_measured(daemon.messages(), luma(rgb))
    assert daemon.log.count("RGB565 is converted by libv4lconvert") == 1


@pytest.mark.whole_pipeline
@pytest.mark.parametrize(("ring_frames", "shift"), [(4, 0), (9, 0), (64, 0), (9, 6), (64, 2)])
def test_userptr_keeps_every_number_right_around_losses(capture, camera, ring_frames, shift):
    camera.plug_in(padding=128 - 2 * WIDTH)
    damaged = {3, 4, 9, 15, 16, 17, 18, 19, 21}
    rois = {"frame": {"rect": (0, 0, WIDTH, HEIGHT), "measure": "stats, motion"}}
    settings = {"pipeline.ring_frames": ring_frames} | roi_settings(rois)
    camera.env["CUDASIM_COUNT_PINNED_READS"] = "1"  # Frames after a loss are moved back a slot.
    daemon = capture(settings, io="userptr", frames=len(FRAMES), shift=shift)
    for seq, frame in enumerate(FRAMES):
        camera.deliver(frame, seq, BUFFER_ERROR if seq in damaged else 0)

    messages = daemon.wait().messages()
    assert_accounted(messages, end=len(FRAMES))
    assert_results(messages, FRAMES >> shift, rois)
    assert not damaged & {frame["seq"] for frame in of_type(messages, "frame")}
    assert sum(count for _, count, cause in gaps_of(messages) if cause == "camera") == len(damaged)
    assert "buffers by userptr" in daemon.log and "mmap" not in daemon.log


def test_userptr_takes_rows_of_more_than_65535_bytes(capture, camera):
    camera.plug_in(padding=65536 + 64 - 2 * WIDTH)
    daemon = run_through(capture, camera, FRAMES[:3], io="userptr")
    assert_all_measured(daemon.messages(), FRAMES[:3])
    assert "buffers by userptr" in daemon.log and "mmap" not in daemon.log


@pytest.mark.parametrize(
    ("model", "keys", "reason"),
    [
        ({}, {}, "the driver's rows are no multiple of 64 bytes"),
        (ALIGNED | {"formats": ("Y16_BE", "GREY")}, {}, "this format needs unpacking"),
        (ALIGNED | {"userptr": USERPTR_NO_BUFFERS}, {}, "the driver refuses it: Invalid argument"),
        (ALIGNED | {"userptr": USERPTR_NO_QUEUEING}, {}, "the driver refuses the ring's memory"),
        (ALIGNED | {"userptr": USERPTR_NO_QUEUEING}, {"shift": 2}, "the driver refuses the ring's"),
    ],
)
def test_userptr_falls_back_with_a_warning(capture, camera, model, keys, reason):
    camera.plug_in(**model)
    daemon = run_through(capture, camera, FRAMES[:8], io="userptr", **keys)
    values = FRAMES[:8].byteswap() if "formats" in model else FRAMES[:8]
    assert_all_measured(daemon.messages(), values >> keys.get("shift", 0))
    assert f"warning: source.io: using mmap, not userptr, because {reason}" in daemon.log
    assert "buffers by mmap" in daemon.log


def test_userptr_is_given_up_when_buffers_come_back_out_of_order(capture, camera):
    camera.plug_in(userptr=USERPTR_OUT_OF_ORDER, **ALIGNED)
    daemon = run_through(capture, camera, FRAMES[:8], io="userptr")
    assert gaps_of(daemon.messages()) == [(2, 1, "camera")]
    assert_results(daemon.messages(), FRAMES)
    assert "fills buffers out of order" in daemon.log


def test_userptr_falls_back_when_the_camera_returns_with_other_rows(watch, camera):
    camera.plug_in(**ALIGNED)
    daemon, client = watch(io="userptr")
    camera.deliver(FRAMES[0], 0)
    client.read_until("frame")
    camera.unplug()
    daemon.wait_for_log("is not there")
    camera.plug_in(padding=128 - 2 * WIDTH)
    camera.deliver(FRAMES[1], 0)
    client.read_until("frame")
    assert "the driver's rows are not the ring's" in daemon.stop().log
    assert_all_measured(client.read_to_end(), FRAMES[:2])


@pytest.mark.parametrize("plugins", ["yes", "no"])
def test_the_librarys_plugins_can_be_left_out(capture, camera, plugins):
    camera.plug_in()
    daemon = run_through(capture, camera, FRAMES[:2], plugins=plugins)
    assert_all_measured(daemon.messages(), FRAMES[:2])
    assert camera.trace == (["plugins", "start"] if plugins == "yes" else ["start"])
