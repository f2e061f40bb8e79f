"""A Shack-Hartmann sensor: slopes, pupil, and a threshold in percent."""

import sys

import numpy as np
import pytest
from protocol import of_type
from reference import assert_fields, correct, measure_mask
from scenes import pgm, random_frames, raw_source, roi_settings, section, to_file
from shapes import grid_masks

CELLS, PITCH = 6, 12
SIDE = CELLS * PITCH
GRID = {"rect": (0, 0, SIDE, SIDE), "grid": f"{CELLS}x{CELLS}", "measure": "slopes"}
MASKS = grid_masks("s", GRID["rect"], CELLS, CELLS, SIDE, SIDE)


def spots(seed):
    """A frame whose spots differ tenfold in brightness, and each one's shift in x and y."""
    random = np.random.default_rng(seed)
    shifts = random.uniform(-1.5, 1.5, (CELLS, CELLS, 2))
    y, x = np.indices((PITCH, PITCH)) - (PITCH - 1) / 2
    squares = (x - shifts[..., :1, None]) ** 2 + (y - shifts[..., 1:, None]) ** 2
    cells = random.uniform(3000, 30000, (CELLS, CELLS, 1, 1)) * np.exp(-squares / 5)
    frame = cells.transpose(0, 2, 1, 3).reshape(SIDE, SIDE) + random.normal(200, 5, (SIDE, SIDE))
    return frame.astype(np.uint16), shifts.reshape(-1, 2)


@pytest.fixture
def run(start):
    def measure(frames, keys, settings=None):
        """Each frame's ROIs. The log must have no warning."""
        frames = np.array(frames)
        job = raw_source(frames) | roi_settings({"s": keys}) | to_file(encoding="binary")
        daemon = start(job | (settings or {})).finish(data=frames.tobytes())
        assert "warning" not in daemon.log
        return [frame["rois"] for frame in of_type(daemon.messages("binary"), "frame")]

    return measure


def slopes_of(rois):
    return np.array([(cell["slope_x"], cell["slope_y"]) for cell in rois.values()], float)


@pytest.mark.whole_pipeline
def test_slopes_are_the_shifts_from_the_centre_or_from_the_reference(run, tmp_path):
    (frame, shifts), (flat, flat_shifts) = spots(1), spots(2)
    keys = GRID | {"threshold": "2%", "background": 200}
    np.testing.assert_allclose(slopes_of(run([frame], keys)[0]), shifts, atol=0.03)

    (tmp_path / "flat.pgm").write_bytes(pgm(flat))
    moved, still = run([frame, flat], keys, {"reference.image": "flat.pgm"})
    np.testing.assert_allclose(slopes_of(moved), shifts - flat_shifts, atol=0.05)
    assert not slopes_of(still).any()


@pytest.mark.parametrize("threshold", [900, "20%"])
@pytest.mark.parametrize("background", [None, 200.25, "border 1"])
def test_each_picture_has_its_own_levels_and_a_dark_cell_in_either_is_null(
    run, tmp_path, threshold, background
):
    frame, flat = spots(3)[0], spots(4)[0] // 2
    frame[MASKS["s.1.2"]] = flat[MASKS["s.4.0"]] = 0
    (tmp_path / "flat.pgm").write_bytes(pgm(flat))
    keys = {"threshold": threshold} | ({"background": background} if background else {})
    (rois,) = run([frame], GRID | keys, {"reference.image": "flat.pgm"})

    expected = {
        name: measure_mask(frame, mask, "slopes", reference=flat, **keys)
        for name, mask in MASKS.items()
    }
    np.testing.assert_allclose(slopes_of(rois), slopes_of(expected), rtol=0, atol=1e-14)
    assert [name for name, cell in rois.items() if cell["slope_x"] is None] == ["s.1.2", "s.4.0"]


@pytest.mark.slow
def test_slopes_and_a_threshold_in_percent_agree_with_aotools(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "coverage", None)  # Numba would take test/coverage for it.
    aotools = pytest.importorskip("aotools")
    frame = spots(5)[0]
    cells = np.array([frame[mask].reshape(PITCH, PITCH) for mask in MASKS.values()], float)
    theirs = aotools.centre_of_gravity(cells, threshold=0.2).T - (PITCH - 1) / 2
    ours = slopes_of(run([frame], GRID | {"threshold": "20%"})[0])
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("threshold", "background", "lit"),
    [("20%", 0, 3), ("20.0001%", 0, 2), ("0%", 0, 5), ("100%", 0, 1), ("10%", 11.2, 2)],
)
def test_the_threshold_is_rounded_up_exactly(run, threshold, background, lit):
    frame = np.array([[0, 19, 20, 21, 100]], np.uint16)
    keys = {"rect": (0, 0, 5, 1), "measure": "centroid", "background": background}
    assert run([frame], keys | {"threshold": threshold})[0]["s"]["area"] == lit


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.whole_pipeline
def test_a_large_roi_has_one_threshold_from_its_corrected_good_pixels(run, tmp_path, threads):
    frames = random_frames(4, 600, 140, top=3000)
    frames[:, 130, 590] = [60000, 9000, 0, 4000]
    frames[:, 5, 5] = 65535
    dark, bad = random_frames(1, 600, 140, seed=1, top=99)[0], frames[0] == 65535
    (tmp_path / "dark.pgm").write_bytes(pgm(dark))
    (tmp_path / "bad.pgm").write_bytes(pgm(bad.astype(np.uint8)))
    settings = section("correction", dark="dark.pgm", bad_pixels="bad.pgm")
    settings["pipeline.max_batch"] = 1  # On the stand-in, a longer batch can look stuck.
    keys = {"measure": "centroid, ridge, slopes", "threshold": "12.5%", "background": "border 3"}
    results = run(
        frames, {"rect": (0, 0, 600, 140)} | keys, settings | {"pipeline.threads": threads}
    )

    corrected, good = correct(frames, dark, bad_pixels=bad)
    for rois, frame in zip(results, corrected, strict=True):
        assert_fields(rois["s"], measure_mask(frame, good, full_scale=65535, **keys), 1e-14)


@pytest.mark.parametrize(
    ("pupil", "picture"),
    [
        ((35.5, 35.5, 36), ".####. ###### ###### ###### ###### .####."),
        ((35.5, 35.5, 30, 9), "...... .####. .#..#. .#..#. .####. ......"),
        ((17.5, 5.5, 24, 12), "#.##.. ###... .#.... ...... ...... ......"),  # On both edges.
    ],
)
def test_cells_outside_the_pupil_are_null(run, pupil, picture):
    frame, keys = spots(6)[0], GRID | {"measure": "stats, profile_x, slopes"}
    (whole,), (rois,) = run([frame], keys), run([frame], keys | {"pupil": pupil})
    for name, mark in zip(whole, picture.replace(" ", ""), strict=True):
        nulls = dict.fromkeys(whole[name]) | {"profile_x": [None] * PITCH}
        assert rois[name] == (whole[name] if mark == "#" else nulls), name


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"pupil": (35, 35)}, "pupil: needs 3 numbers (cx, cy, radius)"),
        ({"pupil": (1, 2, 3, 4, 5)}, "pupil: needs 4 numbers"),
        ({"pupil": (35, 35, 10, 20)}, "pupil: the radius must be above 0"),
        ({"pupil": (35, 35, 0)}, "pupil: the radius must be above 0"),
        ({"pupil": (-1000000, -1000000, 9)}, "pupil: holds no cell's centre"),
        ({"pupil": (35, 35, 9), "grid": ""}, "pupil: chooses among the cells of a grid"),
        ({"threshold": "101%"}, "threshold: in percent: 101 is outside 0..100"),
        ({"threshold": "%"}, "threshold: in percent: '' is not a number"),
        ({"threshold": "2,5%"}, "write a decimal point"),
    ],
)
def test_bad_keys_are_refused(start, keys, advice):
    frames = np.array([spots(0)[0]])
    keys = {key: value for key, value in (GRID | keys).items() if value != ""}
    daemon = start(raw_source(frames) | roi_settings({"s": keys}))
    assert advice in daemon.finish(78, frames.tobytes()).log
