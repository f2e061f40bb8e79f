"""A wavefront sensor, and marks that stay in place under a calibration."""

import numpy as np
from playwright.sync_api import expect
from scenes import file_source, pgm, section

CALIBRATION = section("calibration", pixel_size=0.01, unit="mm", origin=(50, 20))
GRID = {"rect": (0, 0, 160, 120), "grid": "4x3", "threshold": "50%"}


def spots_source(tmp_path):
    """The cells of 40x40 pixels are dark but for the two in the middle. Their spots are 3 pixels to
    the right of the centre, and 3 above it."""
    frame = np.zeros((120, 160), np.uint8)
    frame[59:61, 62:64] = frame[56:58, 99:101] = 200
    (tmp_path / "spots.pgm").write_bytes(pgm(frame))
    return file_source("spots.pgm", loop="yes", fps=30)


def test_it_opens_on_a_lit_cell_and_draws_magnified_arrows(rig, visit, tmp_path):
    keys = GRID | {"measure": "slopes", "pupil": (79.5, 59.5, 50)}
    rig.start({"spots": keys}, spots_source(tmp_path), CALIBRATION)
    page = visit().live()
    expect(page["#member-name"]).to_have_text("spots.1.1")
    expect(page["#values button"].first).to_have_text("slope_x0.030mm")
    expect(page["#plot-list figcaption"].first).to_contain_text("spots.1.1 · slope_x")

    page.wait_until(lambda: page.is_marked((72, 59.5)), "an arrow of 5 times 3 pixels")
    assert page.is_marked((99.5, 47))
    assert not any(map(page.is_marked, [(77, 59.5), (52, 59.5), (99.5, 67), (19.5, 19.5)]))


def test_a_calibrated_centroid_is_marked_on_its_spot(rig, visit, tmp_path):
    rig.start({"spots": GRID | {"measure": "centroid"}}, spots_source(tmp_path), CALIBRATION)
    page = visit().live()
    expect(page["#member-name"]).to_have_text("spots.1.1")
    page.wait_until(lambda: page.is_marked((99.5, 56.5)), "the cross")
