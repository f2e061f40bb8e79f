"""What the page draws for measure = beam."""

import numpy as np
from beams import PEAK, exposure, light
from playwright.sync_api import expect
from scenes import file_source, pgm, section

CENTRE, SIGMAS, ANGLE = np.array([300, 220]), np.array([30, 12]), np.radians(30)


def test_the_ellipse_and_the_window_lie_on_the_beam_in_any_unit(rig, visit):
    frame = exposure(np.random.default_rng(1), 15 * PEAK * light(*CENTRE, *SIGMAS, ANGLE))
    (rig.folder / "beam.pgm").write_bytes(pgm(frame))
    rig.start(
        {"laser": {"rect": (0, 0, 640, 480), "measure": "beam"}},
        file_source("beam.pgm", loop="yes", fps=20),
        section("calibration", pixel_size=0.005, origin=(320, 240), unit="mm"),
    )
    page = visit().live()
    expect(page["figure[aria-label='laser d_major'] data"]).to_contain_text("0.")

    def marks(radii):
        """Whether each of some points on an ellipse is marked. None of them is on an axis."""
        turns = np.radians(np.arange(22.5, 360, 45))
        points = (radii[0] * np.cos(turns) + 1j * radii[1] * np.sin(turns)) * np.exp(1j * ANGLE)
        return [page.is_marked((CENTRE[0] + own.real, CENTRE[1] + own.imag)) for own in points]

    page.wait_until(lambda: all(marks(2 * SIGMAS)), "the ellipse")
    assert any(marks(np.hypot(5 * SIGMAS, 8))), "the window, which is dashed"
    assert not any(marks(3.5 * SIGMAS))
