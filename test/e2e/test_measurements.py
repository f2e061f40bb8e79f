"""The back end under test equals the scalar reference byte for byte, and both equal NumPy."""

import base64
import os
from pathlib import Path

import numpy as np
import pytest
from harness import TcpClient, UdpClient, free_port
from protocol import of_type
from reference import ALL_MEASURES
from scenes import (
    assert_all_measured,
    file_source,
    pgm,
    random_frames,
    raw_source,
    roi_settings,
    section,
    tcp,
    to_file,
    udp,
)

pytestmark = pytest.mark.whole_pipeline

# For the largest frames, on which all the measurements would take the simulated GPU too long.
WIDE_TILES = "stats, centroid, profile_x, rgba_line"

SCALAR = section("pipeline", backend="cpu", simd="no")


def measure_both_ways(start, frames, rois):
    settings = raw_source(frames) | roi_settings(rois) | to_file(encoding="binary")
    settings["pipeline.ring_frames"] = 4
    tested = start(settings).finish(data=frames.tobytes()).messages("binary")
    scalar = start(settings | SCALAR).finish(data=frames.tobytes())
    assert "(scalar)" in scalar.log

    assert_all_measured(tested, frames, rois, tolerance=1e-14)
    records = [
        [m["bytes"] for m in of_type(run, "frame")] for run in (tested, scalar.messages("binary"))
    ]
    assert records[0] == records[1]
    return of_type(tested, "frame")


def random_roi(random, width, height, top):
    def extent(size):
        length = int(
            random.choice([1, min(size, random.integers(1, 40)), random.integers(1, size + 1)])
        )
        return int(random.integers(0, size - length + 1)), length

    (x, w), (y, h) = extent(width), extent(height)
    names = random.permutation(ALL_MEASURES.split(", "))[: random.integers(1, 6)]
    roi = {"rect": (x, y, w, h), "measure": ", ".join(names)}
    if "histogram" in names:
        roi["bins"] = int(random.choice([1, 7, 256, 1000]))
    if "motion" in names:
        roi["motion_threshold"] = int(random.choice([0, top - 1, top, random.integers(top)]))
    if {"stats", "centroid", "ridge", "slopes"} & set(names) and random.integers(2):
        levels = [0, top // 2, f"{random.uniform(0, top):.6f}", "border 1", "border 5"]
        roi["background"] = levels[random.integers(len(levels))]
    if {"centroid", "ridge", "slopes"} & set(names):
        thresholds = [0, 1, top, min(top + 1, 65535), int(random.integers(top))]
        thresholds += ["0%", "20%", "100 %", f"{random.uniform(0, 100):.4f}%"]
        roi["threshold"] = thresholds[random.integers(len(thresholds))]
    if {"rgba_line", "histogram"} & set(names) and random.integers(2):
        roi["range"] = tuple(sorted(random.choice(top + 1, 2, replace=False).tolist()))
    return roi


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("seed", range(12))
def test_random_rois_on_random_black_and_white_frames(start, seed, dtype):
    random = np.random.default_rng([seed, np.dtype(dtype).itemsize])
    top = int(np.iinfo(dtype).max)
    width = int(random.choice([1, 15, 17, 33, 511, 513, random.integers(1, 1200)]))
    height = int(random.choice([1, 63, 65, 257, random.integers(1, 300)]))

    frames = random_frames(5, width, height, dtype, seed)
    frames[1], frames[2] = 0, top
    frames[3] = (frames[3] > top * 0.98) * top
    rois = {f"r{i}": random_roi(random, width, height, top) for i in range(14)}
    rois["whole"] = {"rect": (0, 0, width, height), "measure": WIDE_TILES}
    measure_both_ways(start, frames, rois)


def test_every_alignment_and_width_of_a_vector(start):
    rois = {
        f"x{x}w{width}": {"rect": (x, 1, width, 2), "measure": ALL_MEASURES}
        for x in range(17)
        for width in (1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33)
    }
    for dtype in (np.uint8, np.uint16):
        measure_both_ways(start, random_frames(1, 49, 4, dtype), rois)


def test_moments_that_pass_64_bits(start):
    width, height = 16384, 200
    frames = np.full((2, height, width), 65535, np.uint16)
    frames[1] -= random_frames(1, width, height, top=999)[0]
    assert int(frames[1].min()) * height * sum(x * x for x in range(width)) > 2**64
    rois = {"all": {"rect": (0, 0, width, height), "measure": WIDE_TILES, "threshold": 1}}
    measure_both_ways(start, frames, rois)

    tall = np.ascontiguousarray(frames[1:].transpose(0, 2, 1))
    measure_both_ways(start, tall, {"all": {"rect": (0, 0, height, width), "measure": WIDE_TILES}})


def test_values_worked_out_by_hand(start):
    frames = np.array(
        [[[9, 9, 9], [9, 10, 0], [9, 0, 30]], [[9, 9, 9], [9, 0, 0], [9, 0, 0]]], "u1"
    )
    rois = {"a": {"rect": (1, 1, 2, 2), "measure": ALL_MEASURES, "threshold": 5, "range": (0, 15)}}
    lit, dark = (frame["rois"]["a"] for frame in measure_both_ways(start, frames, rois))

    assert (lit["count"], lit["sum"], lit["mean"], lit["min"], lit["max"]) == (4, 40, 10, 0, 30)
    assert lit["stddev"] == pytest.approx(150**0.5)
    assert (lit["area"], lit["weight"], lit["x"], lit["y"]) == (2, 40, 1.75, 1.75)
    assert (lit["cov_xy"], lit["angle_deg"]) == pytest.approx((0.1875, 45))
    assert lit["profile_x"] == [5, 15]
    assert list(base64.b64decode(lit["rgba_line"])) == [85, 85, 85, 255, 255, 255, 255, 255]
    assert (dark["area"], dark["weight"], dark["x"], dark["angle_deg"]) == (0, 0, None, None)


def test_json_gives_the_same_numbers_and_null(start):
    frames = random_frames(3, 70, 9)
    frames[1] = 0
    rois = {"größe": {"rect": (3, 1, 61, 7), "measure": ALL_MEASURES}, "b": {"rect": (0, 0, 1, 1)}}
    daemon = start(raw_source(frames) | roi_settings(rois)).finish(data=frames.tobytes())
    assert_all_measured(daemon.messages(), frames, rois)


def test_an_roi_past_the_edge_is_clipped_with_a_warning(start):
    frames = random_frames(1, 20, 10)
    rois = {"a": {"rect": (-5, -3, 10, 8), "measure": ALL_MEASURES}, "b": {"rect": (15, 5, 99, 99)}}
    daemon = start(raw_source(frames) | roi_settings(rois)).finish(data=frames.tobytes())
    assert_all_measured(daemon.messages(), frames, rois)
    boxes = [roi["box"] for roi in of_type(daemon.messages(), "hello")[-1]["rois"]]
    assert boxes == [[0, 0, 5, 5], [15, 5, 5, 5]]
    assert "roi.a.rect: reaches past the 20x10 frame, and is clipped to 0, 0, 5, 5" in daemon.log


def test_rois_in_many_separate_bands_of_rows(start):
    tops = (0, 3, 20, 22, 50, 90, 95, 118)
    rois = {f"y{y}": {"rect": (y % 7, y, 30, 1 + y % 2), "measure": ALL_MEASURES} for y in tops}
    measure_both_ways(start, random_frames(9, 40, 120), rois)


# Laser beams from the laserbeamsize project, measured whole with NumPy.
SAMPLE_FIELDS = ("sum", "stddev", "min", "max", "x", "y", "sigma_x", "sigma_y")
SAMPLES = {
    "astigmatic": (143948204, 2408.2035, 0, 33420, 359.2328, 270.6640, 64.2749, 72.1133),
    "t-hene": (13135912, 30.5873, 0, 212, 649.7231, 491.2801, 121.2119, 112.7172),
    "TEM02_100mm": (3605538297, 2090.0401, 1376, 56464, 640.9515, 460.1980, 353.8084, 260.7099),
}


@pytest.mark.skipif("ROICAST_SAMPLES" not in os.environ, reason="ROICAST_SAMPLES is not set")
@pytest.mark.parametrize("name", SAMPLES)
def test_real_camera_frames_reach_tcp_and_udp_clients(start, backend, name):
    port, receiver = free_port(), UdpClient("binary")
    roi = section("roi.all", rect=(0, 0, 16384, 16384), measure="stats, centroid")
    daemon = start(file_source("-") | roi | tcp(port) | udp(receiver) | {"pipeline.ring_frames": 4})
    client = TcpClient(port, daemon)
    daemon.finish(data=Path(os.environ["ROICAST_SAMPLES"], f"{name}.pgm").read_bytes())

    for messages in (client.read_to_end(), receiver.read_to_end()):
        (frame,) = of_type(messages, "frame")
        assert tuple(round(frame["rois"]["all"][f], 4) for f in SAMPLE_FIELDS) == SAMPLES[name]
    if backend == "cpu" and " avx2" in Path("/proc/cpuinfo").read_text():
        assert "back end: cpu (AVX2)" in daemon.log or "back end: cpu (NEON)" in daemon.log


def test_full_scale_sets_the_default_range_of_the_line(start):
    frame = np.array([[0, 1000, 2000, 4000]], np.uint16)
    settings = file_source("-") | section("roi.a", rect=(0, 0, 4, 1), measure="rgba_line")
    for keys, levels in (
        ({}, [0, 63, 127, 255]),
        ({"source.full_scale": 2000}, [0, 127, 255, 255]),
    ):
        (result,) = of_type(
            start(settings | keys).finish(data=pgm(frame, 4000)).messages(), "frame"
        )
        assert list(base64.b64decode(result["rois"]["a"]["rgba_line"])[::4]) == levels


def test_the_reference_has_every_measurement(command):
    refusal = command("-s", "roi.a.rect=0,0,1,1", "-s", "roi.a.measure=?", "-t", status=78).log
    # test_beam.py holds `beam` to the truth, since random frames have none.
    assert refusal.strip().split("Allowed: ")[1] == f"{ALL_MEASURES}, beam"


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_largest_of_the_small_tiles_and_their_neighbours(start, dtype):
    frames = random_frames(2, 40, 40, dtype)
    frames[1] = np.iinfo(dtype).max
    sizes = [(width, height) for width in (8, 9, 16, 17) for height in (32, 33)]
    rois = {f"r{w}x{h}": {"rect": (3, 1, w, h), "measure": "stats, centroid"} for w, h in sizes}
    measure_both_ways(start, frames, rois)
