"""The measurements in NumPy and exact fractions, from docs/measurements.md and not from the C."""

import base64
import math
from fractions import Fraction

import numpy as np
from shapes import rect_mask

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


def centroid(pixels, lit, left, top):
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


def column_means(pixels, mask):
    columns = zip(pixels.sum(axis=0).tolist(), mask.sum(axis=0).tolist(), strict=True)
    return [Fraction(total, count) if count else None for total, count in columns]


def rgba_line(means, low, high):
    def colour(mean):
        return [min(max(math.floor(255 * (mean - low) / (high - low)), 0), 255)] * 3 + [255]

    colours = (bytes(4 if mean is None else colour(mean)) for mean in means)
    return base64.b64encode(b"".join(colours)).decode()


def measure_mask(frame, mask, measure="stats", threshold=0, range=None):
    """The arguments after `mask` are the [roi] keys."""
    xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    box = np.s_[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
    mask = mask[box]
    pixels = frame[box].astype(np.int64) * mask
    fields = {}
    if "stats" in measure:
        fields |= stats(pixels[mask])
    if "centroid" in measure:
        fields |= centroid(pixels, mask & (pixels >= threshold), xs[0], ys[0])
    if "profile_x" in measure:
        fields["profile_x"] = [m if m is None else float(m) for m in column_means(pixels, mask)]
    if "rgba_line" in measure:
        limits = range or (0, np.iinfo(frame.dtype).max)
        fields["rgba_line"] = rgba_line(column_means(pixels, mask), *limits)
    return fields


def measure(frame, rect=None, **keys):
    size = frame.shape[::-1]
    return measure_mask(frame, rect_mask(rect or (0, 0, *size), *size), **keys)


def assert_fields(actual, expected, tolerance=1e-11):
    """Integers, text and nulls exactly; other numbers to JSON's twelve digits by default."""
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert type(actual[name]) is type(value), (name, actual[name], value)
        if isinstance(value, float | list):
            pair = (np.array(side, float) for side in (actual[name], value))  # None becomes NaN.
            np.testing.assert_allclose(*pair, rtol=tolerance, atol=0, err_msg=name)
        else:
            assert actual[name] == value, name
