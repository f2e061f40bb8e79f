"""Mistakes that measuring tools are known for, each with the right answer worked out by hand."""

import base64

import numpy as np
import pytest
from fake_camera import BUFFER_ERROR, HEIGHT, WIDTH
from protocol import of_type
from reference import ALL_MEASURES
from scenes import random_frames, raw_source, roi_settings, synthetic


@pytest.fixture
def results(start):
    def measure(frames, rois, **source):
        frames = np.asarray(frames, np.uint16)
        settings = raw_source(frames, **source) | roi_settings(rois) | {"pipeline.max_batch": 1}
        daemon = start(settings)
        return [
            m["rois"] for m in of_type(daemon.finish(data=frames.tobytes()).messages(), "frame")
        ]

    return measure


def whole(frame, measure=ALL_MEASURES, **keys):
    return {"a": {"rect": (0, 0, *np.shape(frame)[::-1]), "measure": measure, **keys}}


def test_a_dark_frame_has_no_centroid_and_not_the_one_before(results):
    lit, dark = np.eye(4, 6) * 900, np.zeros((4, 6))
    first, second = (rois["a"] for rois in results([lit, dark], whole(lit)))
    assert (first["x"], first["ridge"]) == (1.5, [0, 1, 2, 3, None, None])
    assert [second[key] for key in ("weight", "x", "sigma_y", "angle_deg")] == [0, None, None, None]
    assert second["ridge"] == [None] * 6


def test_a_uniform_frame_and_close_limits_divide_by_no_zero(results, start):
    frame = np.full((5, 5), 70)
    (rois,) = results([frame], whole(frame, background="border 1", range=(70, 71), bins=1))
    expected = {"stddev": 0, "net": 0, "weight": 0, "x": None, "focus": 0, "histogram": [25]}
    assert expected.items() <= rois["a"].items()
    assert (rois["a"]["peak_x"], rois["a"]["peak_y"]) == (0, 0)
    equal = roi_settings(whole(frame, range=(70, 70)))
    assert "low (70) must be less than high (70)" in start(synthetic() | equal).finish(78).log


def test_no_accumulator_wraps_at_the_extremes(results):
    board = (np.indices((600, 1100)).sum(axis=0) % 2 * 65535).astype(np.uint16)
    white = np.full_like(board, 65535)
    measures = "stats, centroid, peak, profile_y, ridge, histogram, motion, focus"
    rois = whole(board, measures, background=0.000001, bins=2)
    first, second, third = (rois["a"] for rois in results([board, ~board, white], rois))
    assert first["focus"] == (4 * 65535) ** 2
    assert (second["changed"], second["mean_change"]) == (660000, 65535)
    assert (third["saturated"], third["histogram"]) == (660000, [0, 660000])
    assert (set(third["ridge"]), set(third["profile_y"])) == ({299.5}, {65535})
    assert third["sigma_x"] == pytest.approx(((1100**2 - 1) / 12) ** 0.5, rel=1e-11)
    assert (third["x"], third["cov_xy"], third["angle_deg"]) == (549.5, 0, 0)


def test_noise_about_the_background_does_not_widen_the_beam(results):
    ys, xs = np.indices((101, 101)) - 50
    beam = np.rint(30000 * np.exp(-(xs**2 + ys**2) / (2 * 4**2)))
    noise = np.where((xs + ys) % 2, 20, -20) * (xs < 50) * (ys < 50)
    (rois,) = results([1000 + beam + noise], whole(beam, "centroid", background=1000))
    assert rois["a"]["sigma_x"] == pytest.approx(4, abs=0.01)  # Clipped at 0, it would be 6.5.


def test_a_negative_variance_or_a_centroid_outside_the_box_is_null(results):
    frames = [[[9, 30, 9]], [[0, 10, 25]]]
    narrow, outside = (r["a"] for r in results(frames, whole(frames[0], "centroid", background=10)))
    assert [narrow[key] for key in ("weight", "x", "sigma_x", "sigma_y")] == [18, 1, None, 0]
    assert (outside["weight"], outside["x"], outside["y"]) == (5, None, None)


def test_overlapping_polygons_each_keep_their_pixels(results):
    shapes = {"a": {"polygon": "0 0, 9 0, 0 9"}, "b": {"polygon": "0 0, 9 0, 9 9"}}
    (rois,) = results([np.ones((10, 10))], shapes)
    assert rois["a"]["sum"] == rois["b"]["sum"] == 55


def test_the_stride_is_not_taken_for_the_width(results):
    frame = np.array([[1, 2, 3, 999], [4, 5, 6, 999], [7, 8, 0, 999]])
    (rois,) = results([frame], whole(frame[:, :3]), size="3x3", stride=8)
    pixels = np.frombuffer(base64.b64decode(rois["a"]["pixels"]), "<u2")
    assert pixels.tolist() == [1, 2, 3, 4, 5, 6, 7, 8, 0]
    assert (rois["a"]["peak_x"], rois["a"]["peak_y"], rois["a"]["profile_y"]) == (1, 2, [2, 5, 5])


def test_motion_is_null_after_a_lost_frame(capture, camera):
    camera.plug_in()
    frames = random_frames(5, WIDTH, HEIGHT)
    daemon = capture(roi_settings(whole(frames[0], "motion")), frames=5)
    for seq, frame in enumerate(frames):
        camera.deliver(frame, seq, BUFFER_ERROR if seq == 2 else 0)
    changed = {
        m["seq"]: m["rois"]["a"]["changed"] for m in of_type(daemon.wait().messages(), "frame")
    }
    assert changed == {
        0: None,
        1: (frames[0] != frames[1]).sum(),
        3: None,
        4: (frames[3] != frames[4]).sum(),
    }


def test_viridis_runs_from_purple_to_yellow_and_only_gets_lighter(results):
    ramp = [np.arange(256)]
    (rois,) = results([ramp], whole(ramp, "rgba_line", range=(0, 255), colormap="viridis"))
    colours = np.frombuffer(base64.b64decode(rois["a"]["rgba_line"]), np.uint8).reshape(-1, 4)
    assert [bytes(colours[i]).hex() for i in (0, 128, 255)] == ["440154ff", "21918cff", "fde725ff"]
    assert (np.diff(colours[::4, :3] @ [0.21, 0.72, 0.07]) > 0).all()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"ellipse": "9, 9, 5, 5", "background": "border 2"}, "only a rect has a border"),
        ({"rect": "0, 0, 9, 9", "background": "border"}, "needs 1 number (the border's width)"),
        ({"rect": "0, 0, 9, 9", "background": "border 0"}, "0 is outside 1.."),
        ({"rect": "0, 0, 9, 9", "background": "auto"}, "takes a number, or border N"),
        ({"rect": "0, 0, 9, 9", "bins": 65537}, "outside 1..65536"),
        ({"rect": "0,0,64,48", "grid": "9x9", "measure": "histogram", "bins": 65536}, "32 MiB"),
    ],
    ids=range(6),
)
def test_a_mistake_names_its_section(start, keys, cause):
    log = start(synthetic() | roi_settings({"a": keys}), ["--check"]).finish(78).log
    assert log.startswith("-s: roi.a.") and cause in log
