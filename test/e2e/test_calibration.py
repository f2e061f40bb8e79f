"""[calibration]: positions and widths in the user's unit."""

import numpy as np
import pytest
from protocol import of_type
from reference import ALL_MEASURES
from scenes import random_frames, raw_source, roi_settings, section, to_file

SIZE, LEFT, TOP = 0.00345, 12.3456, -4
CALIBRATION = section("calibration", pixel_size=SIZE, unit="µm", origin=(LEFT, TOP))

# The fields, with the origin that they count from and the power of the pixel's size.
KINDS = {
    "x fit_x_center": (LEFT, 1),
    "y fit_y_center ridge": (TOP, 1),
    "sigma_x sigma_y slope_x slope_y fit_x_sigma fit_y_sigma fwhm_x fwhm_y": (0, 1),
    "cov_xy": (0, 2),
}
CONVERSIONS = {name: kind for names, kind in KINDS.items() for name in names.split()}


def beam_frames():
    y, x = np.indices((90, 120))
    beam = 30000 * np.exp(-((x - 58.2) ** 2 / 50 + (y - 43.7) ** 2 / 30))
    return random_frames(2, 120, 90, top=50) + beam.astype(np.uint16)


def run(start, settings):
    """The last hello and the last frame's ROIs."""
    frames = beam_frames()
    settings = raw_source(frames) | to_file(encoding="binary") | settings
    messages = start(settings).finish(data=frames.tobytes()).messages("binary")
    return of_type(messages, "hello")[-1], of_type(messages, "frame")[-1]["rois"]


def units_of(hello):
    return {field["name"]: field.get("unit") for field in hello["rois"][0]["fields"]}


def test_positions_lengths_and_areas_change_and_nothing_else(start):
    rois = {
        "a": {"rect": (2, 3, 110, 80), "measure": ALL_MEASURES},
        "cells": {"rect": (0, 0, 119, 89), "grid": "3x2", "measure": "centroid, ridge"},
        "dark": {"rect": (0, 0, 9, 9), "measure": "centroid, ridge", "threshold": 60000},
    }
    plain_hello, plain = run(start, roi_settings(rois))
    hello, calibrated = run(start, roi_settings(rois) | CALIBRATION)

    assert "calibration" not in plain_hello
    assert hello["calibration"] == {"pixel_size": SIZE, "origin": [LEFT, TOP], "unit": "µm"}
    units = {name: ["µm", "µm^2"][power - 1] for name, (_, power) in CONVERSIONS.items()}
    assert units_of(hello) == units_of(plain_hello) | units
    assert {unit for unit in units_of(hello).values() if unit} == {"µm", "µm^2", "px", "deg"}
    assert [name for name, unit in units_of(hello).items() if unit == "px"] == ["peak_x", "peak_y"]
    assert all(plain["a"][name] is not None for name in CONVERSIONS)
    for roi, fields in plain.items():
        for name, value in fields.items():
            if name not in CONVERSIONS:
                assert calibrated[roi][name] == value, name
                continue
            zero, power = CONVERSIONS[name]
            expected = (np.array(value, float) - zero) * SIZE**power
            np.testing.assert_allclose(np.array(calibrated[roi][name], float), expected, 1e-15)


def test_a_field_that_alone_is_read_is_calibrated_too(start):
    roi = section("roi.a", rect=(0, 0, 120, 90), measure="stats, centroid", threshold=99)
    _, rois = run(start, roi | CALIBRATION | {"output.record.fields": "y"})
    assert rois == {"a": {"y": pytest.approx((43.7 - TOP) * SIZE, abs=0.01 * SIZE)}}


def test_a_reload_changes_it(serve, api, tmp_path):
    text = "[roi a]\nrect = 0, 0, 64, 48\nmeasure = centroid\n"
    serve(None, text)
    (tmp_path / "job.ini").write_text(f"{text}[calibration]\npixel_size = 2\nunit = mm\n")
    assert api.reload() == {"layout": 2, "restart_needed": []}
    assert units_of(api.get("hello"))["x"] == "mm"


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("pixel_size=0", "outside 1e-12"),
        ("pixel_size=3.45um", "without a unit"),
        ("pixel_size=3,45", "decimal point"),
        ("origin=3", "needs 2 numbers (x, y)"),
        ("unit=" + "m" * 30, "up to 29 bytes"),
    ],
)
def test_bad_values_are_refused(command, setting, advice):
    log = command("-s", f"calibration.{setting}", "-t", status=78).log
    assert f"calibration.{setting.split('=')[0]}: " in log and advice in log


def test_a_size_without_a_unit_gives_a_warning(command):
    assert (
        "has no unit" in command("-ssource.type=synthetic", "-scalibration.pixel_size=2", "-t").log
    )
