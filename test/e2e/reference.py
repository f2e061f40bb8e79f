"""The measurements in NumPy and exact fractions, from docs/measurements.md and not from the C."""

import base64
import math
from fractions import Fraction

import numpy as np

ALL_MEASURES = "stats, centroid, profile_x, rgba_line"


def dot(a, b):
    """In Python's integers, which cannot overflow."""
    return sum(int(x) * int(y) for x, y in zip(a, b, strict=True))


def stats(pixels):
    count, total = pixels.size, int(pixels.sum())
    variance = Fraction(int((pixels * pixels).sum()), count) - Fraction(total, count) ** 2
    extremes = {"min": int(pixels.min()), "max": int(pixels.max())}
    moments = {"mean": total / count, "stddev": math.sqrt(variance)}
    return {"count": count, "sum": total, **moments, **extremes}


def centroid(pixels, left, top, threshold):
    lit = pixels >= threshold
    weights = pixels * lit
    total = int(weights.sum())
    fields = {"area": int(lit.sum()), "weight": float(total)}
    if total == 0:
        return fields | dict.fromkeys(["x", "y", "sigma_x", "sigma_y", "cov_xy", "angle_deg"])

    xs, ys = left + np.arange(pixels.shape[1]), top + np.arange(pixels.shape[0])
    columns, rows = weights.sum(axis=0), weights.sum(axis=1)
    x, y = Fraction(dot(columns, xs), total), Fraction(dot(rows, ys), total)
    var_x = Fraction(dot(columns, xs * xs), total) - x * x
    var_y = Fraction(dot(rows, ys * ys), total) - y * y
    cov = Fraction(dot(weights @ xs, ys), total) - x * y
    return fields | {
        "x": float(x),
        "y": float(y),
        "sigma_x": math.sqrt(var_x),
        "sigma_y": math.sqrt(var_y),
        "cov_xy": float(cov),
        "angle_deg": math.degrees(math.atan2(2 * cov, var_x - var_y) / 2),
    }


def rgba_line(pixels, low, high):
    means = (Fraction(int(total), len(pixels)) for total in pixels.sum(axis=0))
    levels = (min(max(math.floor(255 * (mean - low) / (high - low)), 0), 255) for mean in means)
    return base64.b64encode(b"".join(bytes([level] * 3 + [255]) for level in levels)).decode()


def measure(frame, rect=None, measure="stats", threshold=0, range=None):
    """The arguments are the [roi] keys."""
    x, y, width, height = rect or (0, 0, *frame.shape[::-1])
    left, top = max(x, 0), max(y, 0)
    pixels = frame[top : y + height, left : x + width].astype(np.int64)
    fields = {}
    if "stats" in measure:
        fields |= stats(pixels)
    if "centroid" in measure:
        fields |= centroid(pixels, left, top, threshold)
    if "profile_x" in measure:
        fields["profile_x"] = (pixels.sum(axis=0) / len(pixels)).tolist()
    if "rgba_line" in measure:
        fields["rgba_line"] = rgba_line(pixels, *(range or (0, np.iinfo(frame.dtype).max)))
    return fields


def assert_fields(actual, expected, tolerance=1e-11):
    """Integers, text and nulls exactly; other numbers to JSON's twelve digits by default."""
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert type(actual[name]) is type(value), (name, actual[name], value)
        if isinstance(value, float | list):
            np.testing.assert_allclose(actual[name], value, rtol=tolerance, atol=0, err_msg=name)
        else:
            assert actual[name] == value, name
