"""tegra-video's habits, as the fake driver imitates them from its published source."""

import time

import pytest
from fake_camera import HEIGHT, WIDTH
from protocol import assert_accounted, of_type
from scenes import assert_all_measured, random_frames, section

FRAMES = random_frames(4, WIDTH, HEIGHT, top=1023)


def deliver_all(daemon, camera, frames):
    for i, frame in enumerate(frames):
        camera.deliver(frame, i)
    return daemon.wait()


@pytest.mark.parametrize(
    ("chip", "bits", "shift"),
    [(210, 10, 0), (186, 10, 4), (186, 12, 2), (194, 10, 6), (234, 12, 4), (234, 16, 0)],
)
def test_the_shift_follows_the_board_and_rows_are_aligned(capture, camera, chip, bits, shift):
    camera.plug_into_jetson(chip, f"SRGGB{bits}")
    values = random_frames(4, WIDTH, HEIGHT, top=2**bits - 1)
    words = values << shift | values >> bits - shift  # The spare bits repeat the top ones.
    daemon = deliver_all(capture(frames=4), camera, words)
    assert_all_measured(daemon.messages(), values)
    assert of_type(daemon.messages(), "hello")[-1]["full_scale"] == 2**bits - 1
    assert f"rows of 64 bytes, shift {shift}," in daemon.log and "warning" not in daemon.log
    assert "plugins" not in camera.trace


def test_a_shift_that_is_too_small_is_noticed_once(capture, camera):
    camera.plug_into_jetson(194)
    frames = random_frames(130, WIDTH, HEIGHT, top=1023) << 6
    daemon = deliver_all(capture(shift=4, frames=len(frames)), camera, frames)
    assert daemon.log.count("above the full scale of 1023: source.shift (4) is probably") == 1


def test_an_unknown_board_is_a_warning(capture, camera):
    camera.plug_into_jetson("")
    daemon = deliver_all(capture(frames=4), camera, FRAMES)
    assert_all_measured(daemon.messages(), FRAMES)
    assert "cannot tell which Jetson this is" in daemon.log


@pytest.mark.parametrize("claimed_fps", [0, 30])  # VIDIOC_S_PARM is absent, or does nothing.
def test_rate_exposure_and_gain_reach_the_sensor_once_it_streams(capture, camera, claimed_fps):
    camera.plug_into_jetson(210, fps=claimed_fps)
    controls = section("controls", gain=16, exposure=5_000_000_000, sensor_mode=2)
    daemon = deliver_all(capture(controls, fps=500, frames=4), camera, FRAMES)

    assert of_type(daemon.messages(), "hello")[-1]["fps"] == 500 and "warning" not in daemon.log
    trace = camera.trace
    assert trace.index("Bypass Mode=0") < trace.index("Sensor Mode=2") < trace.index("format")
    sensor = dict(line.split("=") for line in trace[trace.index("start") + 1 :])
    expected = {"Frame Rate": "500000000", "Exposure": "5000000000", "Gain": "16"}
    assert list(sensor.items()) == list(expected.items())


def test_a_rate_beyond_the_sensors_is_a_warning(capture, camera):
    camera.plug_into_jetson(210)
    daemon = deliver_all(capture(fps=1000, frames=4), camera, FRAMES)
    assert "grants 600 frames a second, not 1000" in daemon.log


@pytest.mark.parametrize(("chip", "ahead_s"), [(186, 29), (210, 0)])
def test_timestamps_are_moved_to_the_monotonic_clock(watch, camera, chip, ahead_s):
    camera.plug_into_jetson(chip, offset_ns=29 * 10**9)
    _, client = watch(fps=2, shift=0)  # A slow camera's frames may be seconds old.
    client.read_until("status", source="streaming")

    before_us = time.monotonic_ns() // 1000
    raw_us = time.clock_gettime_ns(time.CLOCK_MONOTONIC_RAW) // 1000
    after_us = time.monotonic_ns() // 1000
    camera.deliver(FRAMES[0], 0, timestamp_us=raw_us + ahead_s * 10**6 - 500_000)
    # The daemon too reads the two clocks one after the other.
    assert before_us - 100_000 <= client.read_until("frame")["mono_us"] + 500_000 <= after_us + 1000


@pytest.mark.parametrize(("stall_timeout_ms", "gaps"), [(60000, [(5, 2), (9, 1)]), (0, [])])
def test_losses_show_in_the_timestamps_unless_triggered(capture, camera, stall_timeout_ms, gaps):
    camera.plug_into_jetson(210)
    periods = [0, 1, 2, 3, 4, 7, 8, 10, 11]
    end = len(periods) + sum(count for _, count in gaps)
    daemon = capture(stall_timeout_ms=stall_timeout_ms, frames=end)
    for i, period in enumerate(periods):
        sequence = i if i < 6 else i - 6  # The driver recovers from an error.
        camera.deliver(FRAMES[0], sequence, timestamp_us=1 + 2000 * period + i % 2 * 90)

    messages = daemon.wait().messages()
    assert_accounted(messages, end=end)
    assert [(gap["seq"], gap["count"]) for gap in of_type(messages, "gap")] == gaps
