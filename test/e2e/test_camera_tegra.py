"""tegra-video's habits, as the fake driver imitates them from its published source."""

import time

import pytest
from fake_camera import BUFFER_ERROR, HEIGHT, USERPTR_OUT_OF_ORDER, WIDTH
from harness import wait_until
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


@pytest.mark.parametrize(  # VIDIOC_S_PARM is absent, or does nothing.
    ("chip", "claimed_fps", "last_reset"),
    [(210, 0, "mode table"), (186, 0, "mode table"), (234, 30, "start")],
)
def test_rate_exposure_and_gain_reach_the_sensor_once_it_streams(
    capture, camera, chip, claimed_fps, last_reset
):
    camera.plug_into_jetson(chip, fps=claimed_fps)
    controls = section("controls", gain=16, exposure=5_000_000_000, sensor_mode=2)
    daemon = deliver_all(capture(controls, fps=500, frames=4, shift=0), camera, FRAMES)

    assert of_type(daemon.messages(), "hello")[-1]["fps"] == 500 and "warning" not in daemon.log
    trace = camera.trace
    assert trace.index("Bypass Mode=0") < trace.index("Sensor Mode=2") < trace.index("format")
    sensor = dict(line.split("=") for line in trace[trace.index(last_reset) + 1 :])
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


def gaps_among(capture, camera, script, end, **keys):
    """`script` has (sequence, milliseconds) for a frame, with flags for a bad one, and a sequence
    alone for a recovery."""
    daemon = capture(frames=end, shift=0, **keys)
    for step in script:
        if isinstance(step, int):
            camera.recover(step)
        else:
            camera.deliver(FRAMES[0], step[0], *step[2:], timestamp_us=1 + 1000 * step[1])
    messages = daemon.wait().messages()
    assert_accounted(messages, end=end)
    return [(gap["seq"], gap["count"]) for gap in of_type(messages, "gap")]


STEADY = [(4994 + i, 10 * i) for i in range(6)]  # The last is number 4999, at 50 ms.


@pytest.mark.parametrize(
    ("script", "stall_timeout_ms", "end", "gaps"),
    [
        ([*STEADY, 5000, (0, 90), (1, 100)], 60000, 11, [(6, 3)]),
        ([*STEADY, 5000, (0, 90), (1, 100)], 0, 9, [(6, 1)]),
        ([STEADY[-1], 5000, (0, 90), (1, 100)], 60000, 4, [(1, 1)]),  # No period is known yet.
        ([*STEADY, (5000, 0, BUFFER_ERROR), (5001, 70)], 60000, 8, [(6, 1)]),
        ([*STEADY, (5000, 0, BUFFER_ERROR), (5002, 4000)], 0, 9, [(6, 2)]),
    ],
    ids=["recovery", "triggered recovery", "early recovery", "one frame", "triggered frames"],
)
def test_a_capture_error_costs_only_the_frames_that_were_missed(
    capture, camera, script, stall_timeout_ms, end, gaps
):
    camera.plug_into_jetson(234)
    assert gaps_among(capture, camera, script, end, stall_timeout_ms=stall_timeout_ms) == gaps


@pytest.mark.parametrize(
    ("chip", "script", "end", "gaps"),
    [
        (194, [0, (0, 3000), (1, 3010), 2, 0, (0, 9000), 1, (0, 11600)], 4, []),
        (186, [(7, 0), (8, 10), (13, 900), (15, 1101), (65, 11200)], 5, []),
        (186, [(7, 0), (9, 20), (12, 300)], 5, [(1, 1), (3, 1)]),  # No timeout explains these.
    ],
)
def test_waiting_for_a_trigger_loses_no_frame(capture, camera, chip, script, end, gaps):
    camera.plug_into_jetson(chip)
    assert gaps_among(capture, camera, script, end) == gaps


@pytest.mark.parametrize("members", [{}, {"userptr": USERPTR_OUT_OF_ORDER}])
def test_nor_does_it_with_userptr(capture, camera, members):
    camera.plug_into_jetson(234, **members)
    assert gaps_among(capture, camera, [(0, 0), 1, (0, 3000), (1, 3010)], 3, io="userptr") == []


def test_frames_from_before_the_rate_took_hold_do_not_set_the_period(capture, camera):
    camera.plug_into_jetson(186)
    script = list(enumerate([0, 8, 16, 24, 32, 72, 112, 152, 192, 272]))
    assert gaps_among(capture, camera, script, 11, fps=25, stall_timeout_ms=60000) == [(9, 1)]


def test_a_camera_that_gives_only_errors_has_stalled(capture, camera):
    camera.plug_into_jetson(234)
    daemon = capture(stall_timeout_ms=200, shift=0)
    camera.deliver(FRAMES[0], 0)
    wait_until(lambda: camera.recover(1) or camera.trace.count("start") > 1, "a second start")
    daemon.wait_for_log("reports capture errors; dmesg")


def test_without_fps_the_mode_s_rate_is_reported_and_none_is_set(watch, camera):
    camera.plug_into_jetson(186, has_modes=True, fps=0)
    daemon, client = watch(stall_timeout_ms=200, size=f"{2 * WIDTH}x{2 * HEIGHT}")
    frame = bytes(128 * 2 * HEIGHT)
    camera.deliver(frame, 0)
    client.read_until("frame")
    wait_until(lambda: camera.trace.count("start") == 2, "the start after the stall")
    camera.deliver(frame, 0)
    client.read_until("frame")
    daemon.stop()
    assert {hello["fps"] for hello in of_type(client.read_to_end(), "hello")} - {None} == {21}
    assert not [line for line in camera.trace if "Frame Rate" in line]


@pytest.mark.parametrize(
    ("members", "controls", "fps"),
    [({}, {}, 21), ({"overrides": True}, {}, 2), ({}, {"frame_rate": 2_000_000}, 2)],
)
def test_the_rate_control_is_believed_only_where_it_reaches_the_sensor(
    capture, camera, members, controls, fps
):
    camera.plug_into_jetson(234, has_modes=True, **members)
    daemon = capture(section("controls", **controls), frames=1)
    camera.deliver(bytes(128 * 2 * HEIGHT), 0)
    assert of_type(daemon.wait().messages(), "hello")[-1]["fps"] == fps


def test_the_list_has_the_mode_s_rate(start, camera):
    camera.plug_into_jetson(186, has_modes=True)
    daemon = start({"source.path": camera.path}, ["--list-cameras"], env=camera.env).finish()
    assert b"now SRGGB10 44x12 at 21 fps" in daemon.out


def last_mode(camera):
    return [line for line in camera.trace if "Sensor Mode" in line][-1]


@pytest.mark.parametrize(
    ("keys", "mode", "fps"),
    [({}, 1, 60), ({"fps": 30}, 1, 30), ({"fps": 100}, 2, 100), ({"fps": 500}, 2, 120)],
)
def test_the_sensor_s_mode_is_chosen_from_the_size_and_the_rate(capture, camera, keys, mode, fps):
    camera.plug_into_jetson(210, has_modes=True)
    daemon = deliver_all(capture(size=f"{WIDTH}x{HEIGHT}", frames=4, **keys), camera, FRAMES)
    assert_all_measured(daemon.messages(), FRAMES)
    assert of_type(daemon.messages(), "hello")[-1]["fps"] == fps
    assert last_mode(camera) == f"Sensor Mode={mode}"


def test_a_mode_that_is_given_is_kept_and_named_when_it_is_in_the_way(capture, camera):
    camera.plug_into_jetson(210, has_modes=True)
    log = capture({"controls.sensor_mode": 0}, size=f"{WIDTH}x{HEIGHT}").wait(78).log
    assert "does not grant 22x6" in log and "Remove controls.sensor_mode" in log


def test_a_refusal_puts_the_mode_back(capture, camera):
    camera.plug_into_jetson(210, has_modes=True)
    capture({"controls.gain": 1}, size=f"{WIDTH}x{HEIGHT}").wait(78)
    assert "Sensor Mode=1" in camera.trace and last_mode(camera) == "Sensor Mode=0"
