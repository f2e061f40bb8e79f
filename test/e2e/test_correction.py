"""[correction]: dark, flat, pedestal and bad pixels, before every measurement."""

from base64 import b64decode

import numpy as np
import pytest
from protocol import of_type
from reference import ALL_MEASURES, assert_fields, correct, measure_mask
from scenes import pgm, random_frames, raw_source, roi_settings, section, synthetic, to_file
from shapes import rect_mask

WIDTH, HEIGHT = 290, 41
ROIS = {
    "all": {"rect": (0, 0, WIDTH, HEIGHT), "threshold": 90},
    "part": {"rect": (33, 7, 15, 20), "background": "border 2"},
    "corner": {"rect": (272, 30, 18, 11)},
}


@pytest.fixture
def save(tmp_path):
    def save_pictures(**keys):
        """Returns the settings."""
        for name, value in keys.items():
            if isinstance(value, np.ndarray):
                (tmp_path / f"{name}.pgm").write_bytes(pgm(value))
                keys[name] = f"{name}.pgm"
        return section("correction", **keys)

    return save_pictures


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(
    ("given", "names"),
    [
        ("dark flat bad_pixels pedestal", "all part"),
        # Only these are then corrected, and what focus reads around them.
        pytest.param("dark flat", "part corner", marks=pytest.mark.whole_pipeline),
        ("flat", "corner"),
        ("dark pedestal", "part"),
        ("bad_pixels", "all part"),
        ("pedestal", "part"),
    ],
)
def test_every_measurement_sees_the_corrected_values(start, save, dtype, given, names):
    top = int(np.iinfo(dtype).max)
    frames = random_frames(7, WIDTH, HEIGHT, dtype)
    frames[2], frames[3] = 0, top
    dark, flat = (
        random_frames(1, WIDTH, HEIGHT, dtype, s, t)[0] for s, t in ((1, top // 4), (2, top))
    )
    flat[10, 40] = dark[10, 40] + 1  # The largest gain.
    bad = (random_frames(1, WIDTH, HEIGHT, np.uint8, 3)[0] > 250).astype(np.uint8)
    bad[7, 33:48] = 9  # So the box shrinks, and the border does not.
    keys = {"dark": dark, "flat": flat, "bad_pixels": bad, "pedestal": 100}
    keys = {name: keys[name] for name in given.split()}

    rois = {name: ROIS[name] | {"measure": ALL_MEASURES} for name in names.split()}
    settings = raw_source(frames) | save(**keys) | roi_settings(rois) | to_file(encoding="binary")
    settings |= section("pipeline", ring_frames=4)
    results = of_type(start(settings).finish(data=frames.tobytes()).messages("binary"), "frame")

    values, good = correct(frames, **keys)
    assert len(results) == len(frames)
    for i, result in enumerate(results):
        for name, roi in rois.items():
            outline, others = rect_mask(roi["rect"], WIDTH, HEIGHT), dict(list(roi.items())[1:])
            context = {"raw": frames[i], "previous": values[i - 1] if i else None}
            expected = measure_mask(values[i], outline & good, outline=outline, **context, **others)
            assert_fields(result["rois"][name], expected, 1e-14)


def test_a_flat_frame_comes_out_even(start, save):
    dark = random_frames(1, 64, 48, top=300)
    flat = dark + 20000 + random_frames(1, 64, 48, seed=1, top=10000)
    daemon = start(raw_source(flat) | save(dark=dark[0], flat=flat[0])).finish(data=flat.tobytes())
    stats = of_type(daemon.messages(), "frame")[0]["rois"]["frame"]
    assert stats["max"] - stats["min"] <= 1
    assert stats["mean"] == pytest.approx((flat - dark).mean(), abs=1)


ONES = np.ones((48, 64), np.uint8)


@pytest.mark.parametrize(
    ("keys", "roi", "cause"),
    [
        (
            {"dark": ONES[:9]},
            {},
            "correction.dark: dark.pgm: it is 64x9, and must have the frame's",
        ),
        ({"flat": "absent.pgm"}, {}, "correction.flat: cannot open absent.pgm"),
        ({"dark": ONES, "flat": ONES}, {}, "correction: no pixel is good"),
        (
            {"bad_pixels": np.eye(48, 64, dtype=np.uint8)},
            {"rect": "3, 3, 1, 1"},
            "roi.a.rect: has only pixels that [correction] finds bad",
        ),
    ],
    ids=["size", "absent", "all bad", "whole ROI"],
)
def test_a_mistake_names_its_section(start, save, keys, roi, cause):
    settings = synthetic() | save(**keys) | roi_settings({"a": roi})
    assert cause in start(settings, ["--check"]).finish(78).log


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("encoding", ["json", "binary"])
@pytest.mark.parametrize("dead", ["cell", "border", "label"])
def test_a_cell_with_only_bad_pixels_has_nulls(start, save, plugin, tmp_path, encoding, dead):
    frames, bad = random_frames(2, 12, 4), np.zeros((4, 12), np.uint8)
    bad[:, :4] = bad[:, 8:] = 1
    bad[1:3, 1:3] = dead != "border"
    (tmp_path / "labels.pgm").write_bytes(pgm(np.tile(np.uint8([1, 2, 3]).repeat(4), (4, 1))))
    shape = {"labels": "labels.pgm"} if dead == "label" else {"rect": (0, 0, 12, 4), "grid": "3x1"}
    keys = {"measure": f"{ALL_MEASURES}, count_above"}
    keys["background"] = 5 if dead == "label" else "border 1"
    rois = {"all": shape | keys, "alone": {"rect": (4, 0, 4, 4)} | keys}
    settings = raw_source(frames) | save(bad_pixels=bad) | roi_settings(rois)
    settings |= plugin("count_above", level=9) | to_file(encoding=encoding)
    daemon = start(settings).finish(data=frames.tobytes())

    assert "so its fields are null (2 of 3 are like this)" in daemon.log
    first, middle, last, alone = of_type(daemon.messages(encoding), "frame")[1]["rois"].values()
    assert middle == alone and first == last and first.keys() == alone.keys()
    for value in first.values():
        is_base64 = isinstance(value, str)
        assert set(b64decode(value) if is_base64 else np.ravel(value)) == {0 if is_base64 else None}


def test_a_dark_frame_on_another_scale_is_a_warning(start, save):
    settings = synthetic(format="GREY") | save(dark=ONES * np.uint16(4000))
    assert "above the frames' full scale of 255" in start(settings, ["--check"]).finish().log


def test_a_picture_with_bytes_left_over_is_used_with_a_warning(start, tmp_path):
    frames = random_frames(1, 6, 4)
    (tmp_path / "dark.pgm").write_bytes(pgm(frames[0]) + bytes(9))
    daemon = start(raw_source(frames) | {"correction.dark": "dark.pgm"})
    assert daemon.finish(data=frames.tobytes()).messages()[-1]["frames"] == 1
    assert b'"max":0}' in daemon.out
    assert daemon.log.count("dark.pgm: something other than a PGM header follows") == 1
