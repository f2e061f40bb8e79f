"""The measurements in NumPy, SciPy and exact fractions, from the manual and not from the C."""

import base64
import dataclasses
import itertools
import math
from fractions import Fraction

import numpy as np
from scipy import ndimage, optimize
from shapes import rect_mask


@dataclasses.dataclass
class Scene:
    """One ROI in one frame. The members from `threshold` on are its [roi] keys."""

    frame: np.ndarray
    mask: np.ndarray
    previous: np.ndarray = None
    raw: np.ndarray = None  # The frame before its correction.
    full_scale: int = None
    outline: np.ndarray = None  # The mask with its bad pixels.
    reference: np.ndarray = None  # The reference picture.
    threshold: object = 0
    range: tuple = None
    background: object = None
    bins: int = 256
    motion_threshold: int = 0

    def __post_init__(self):
        self.raw = self.frame if self.raw is None else self.raw
        self.full_scale = self.full_scale or int(np.iinfo(self.raw.dtype).max)
        self.range = self.range or (0, self.full_scale)
        self.box = box_of(self.mask)
        self.top, self.left = (axis.start for axis in self.box)
        self.inside = self.mask[self.box]
        self.pixels = self.frame[self.box].astype(np.int64) * self.inside
        self.level = self.find_level()
        self.lit = self.inside & (self.pixels >= self.find_threshold())

    def find_threshold(self):
        if not str(self.threshold).endswith("%"):
            return self.threshold
        share = Fraction(self.threshold[:-1].strip()) / 100
        return math.ceil(self.level + share * (int(self.pixels.max()) - self.level))

    def find_level(self):
        if not str(self.background).startswith("border"):
            return Fraction(str(self.background or 0))
        width = int(self.background.split()[1])
        border = self.mask.copy()
        border[box_of(self.mask if self.outline is None else self.outline)][
            width:-width, width:-width
        ] = False
        return Fraction(int(self.frame[border].sum()), int(border.sum()))


def box_of(mask):
    ys, xs = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return np.s_[int(ys[0]) : int(ys[-1]) + 1, int(xs[0]) : int(xs[-1]) + 1]


def dot(a, b):
    """In Python's integers, which cannot overflow."""
    return sum(x * y for x, y in zip(a.tolist(), b.tolist(), strict=True))


def variance(values):
    squares = sum(int(part.sum()) for part in np.array_split(values * values, 64))
    return Fraction(squares, values.size) - Fraction(int(values.sum()), values.size) ** 2


def stats(scene):
    values = scene.pixels[scene.inside]
    count, total = values.size, int(values.sum())
    fields = {"count": count, "sum": total, "mean": total / count}
    fields |= {"stddev": math.sqrt(variance(values)), "min": int(values.min())}
    fields |= {"max": int(values.max())}
    return (
        fields if scene.background is None else fields | {"net": float(total - count * scene.level)}
    )


def moment(scene, x_power, y_power):
    ys, xs = map(np.arange, scene.pixels.shape)

    def of(image):
        return dot(image @ xs**x_power, ys**y_power)

    return of(scene.pixels * scene.lit) - scene.level * of(scene.lit.astype(np.int64))


def place_in_box(scene):
    """Of the centroid, or None."""
    (height, width), weight = scene.pixels.shape, moment(scene, 0, 0)
    if weight <= 0:
        return None
    x, y = moment(scene, 1, 0) / weight, moment(scene, 0, 1) / weight
    return (x, y) if 0 <= x <= width - 1 and 0 <= y <= height - 1 else None


def centroid(scene):
    weight, place = moment(scene, 0, 0), place_in_box(scene)
    fields = {"area": int(scene.lit.sum()), "weight": float(weight)}
    if place is None:
        return fields | dict.fromkeys(["x", "y", "sigma_x", "sigma_y", "cov_xy", "angle_deg"])

    x, y = place
    var_x, var_y = moment(scene, 2, 0) / weight - x * x, moment(scene, 0, 2) / weight - y * y
    cov = moment(scene, 1, 1) / weight - x * y
    return fields | {
        "x": float(scene.left + x),
        "y": float(scene.top + y),
        "sigma_x": math.sqrt(var_x) if var_x >= 0 else None,
        "sigma_y": math.sqrt(var_y) if var_y >= 0 else None,
        "cov_xy": float(cov),
        "angle_deg": math.degrees(math.atan2(2 * cov, var_x - var_y) / 2),
    }


def peak(scene):
    y, x = np.unravel_index(np.argmax(np.where(scene.inside, scene.pixels, -1)), scene.pixels.shape)
    saturated = int((scene.raw[scene.mask] >= scene.full_scale).sum())
    return {"peak_x": scene.left + int(x), "peak_y": scene.top + int(y), "saturated": saturated}


def means(scene, axis):
    lines = zip(scene.pixels.sum(axis).tolist(), scene.inside.sum(axis).tolist(), strict=True)
    return [Fraction(total, count) if count else None for total, count in lines]


def floats(values):
    return [value if value is None else float(value) for value in values]


def profile_x(scene):
    return {"profile_x": floats(means(scene, 0))}


def profile_y(scene):
    return {"profile_y": floats(means(scene, 1))}


def rgba_line(scene):
    low, high = scene.range

    def colour(mean):
        return [min(max(math.floor(255 * (mean - low) / (high - low)), 0), 255)] * 3 + [255]

    colours = (bytes(4 if mean is None else colour(mean)) for mean in means(scene, 0))
    return {"rgba_line": base64.b64encode(b"".join(colours)).decode()}


def ridge(scene):
    ys, values, ones = np.arange(len(scene.lit)), scene.pixels * scene.lit, scene.lit.astype(int)
    sums = (values.sum(0), ones.sum(0), ys @ values, ys @ ones)
    heights = []
    for w, n, wy, ny in zip(*(part.tolist() for part in sums), strict=True):
        weight = w - scene.level * n
        y = (wy - scene.level * ny) / weight if weight > 0 else -1
        heights.append(scene.top + y if 0 <= y <= ys[-1] else None)
    return {"ridge": floats(heights)}


def histogram(scene):
    values, (low, high) = scene.pixels[scene.inside], scene.range
    within = values[(values >= low) & (values <= high)]
    counts = np.bincount((within - low) * scene.bins // (high - low + 1), minlength=scene.bins)
    outside = {"below": int((values < low).sum()), "above": int((values > high).sum())}
    return {"histogram": counts.tolist()} | outside


def motion(scene):
    if scene.previous is None:
        return {"changed": None, "mean_change": None}
    changes = np.abs(scene.pixels - scene.previous[scene.box])[scene.inside]
    changed = int((changes > scene.motion_threshold).sum())
    return {"changed": changed, "mean_change": int(changes.sum()) / changes.size}


def focus(scene):
    inner = np.s_[1:-1, 1:-1]
    values = ndimage.laplace(scene.frame.astype(np.int64))[inner][scene.mask[inner]]
    return {"focus": float(variance(values)) if values.size else None}


def pixels(scene):
    return {"pixels": base64.b64encode(scene.pixels.astype("<u2").tobytes()).decode()}


FIT_FIELDS = ("center", "sigma", "amplitude", "offset", "rms")


def gaussian(x, center, sigma, amplitude, offset):
    return offset + amplitude * np.exp(-0.5 * ((x - center) / sigma) ** 2)


@dataclasses.dataclass
class Fit:
    """Stands for each field of a fit. Noise has many minima, so this can only say whether an answer
    is one of them. test_fits.py says which profiles must have an answer, and which must not."""

    prefix: str
    start: int
    profile: list

    def fields(self):
        return {f"{self.prefix}_{name}": self for name in FIT_FIELDS}

    def polish(self, guess):
        """SciPy's values of all the fields."""
        y = np.array(self.profile, float)
        x, y = self.start + np.flatnonzero(~np.isnan(y)), y[~np.isnan(y)]

        def jacobian(at):
            u, bell = (x - at[0]) / at[1], gaussian(x, *at[:2], 1, 0)
            return np.array([at[2] / at[1] * bell * u, at[2] / at[1] * bell * u * u, bell, x**0]).T

        tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-15)
        result = optimize.least_squares(
            lambda at: gaussian(x, *at) - y, guess, jacobian, method="lm", x_scale="jac", **tight
        )
        return [*result.x, math.sqrt(np.mean(result.fun**2))]

    def check(self, actual, tolerance=1e-6):
        values = [actual[name] for name in self.fields()]
        if values != [None] * len(values):
            scales = np.abs(values)[[1, 1, 2, 2, 2]]
            errors = (np.array(self.polish(values[:4])) - values) / scales
            assert np.abs(errors).max() < tolerance, (self.prefix, values, errors)


def fit_x(scene):
    return Fit("fit_x", scene.left, floats(means(scene, 0))).fields()


def fit_y(scene):
    return Fit("fit_y", scene.top, floats(means(scene, 1))).fields()


def half_width(profile):
    points = [(x, y) for x, y in enumerate(floats(profile)) if y is not None]
    values = [y for _, y in points]
    peak, half = values.index(max(values)), (min(values) + max(values)) / 2

    def distance(side):
        for (x0, y0), (x1, y1) in itertools.pairwise(side):
            if y1 <= half:
                return abs(x0 - side[0][0]) + abs(x1 - x0) * (y0 - half) / (y0 - y1)
        return math.nan

    width = distance(points[peak::-1]) + distance(points[peak:]) if peak > 0 else math.nan
    return None if math.isnan(width) else width


def fwhm(scene):
    return {"fwhm_x": half_width(means(scene, 0)), "fwhm_y": half_width(means(scene, 1))}


def slopes(scene):
    place = place_in_box(scene)
    if scene.reference is None:
        zero = [Fraction(side - 1, 2) for side in scene.pixels.shape[::-1]]
    else:
        zero = place_in_box(dataclasses.replace(scene, frame=scene.reference))
    if place is None or zero is None:
        return {"slope_x": None, "slope_y": None}
    return {"slope_x": float(place[0] - zero[0]), "slope_y": float(place[1] - zero[1])}


MEASURES = [stats, centroid, peak, profile_x, profile_y, rgba_line, ridge]
MEASURES += [histogram, motion, focus, pixels, fit_x, fit_y, fwhm, slopes]
ALL_MEASURES = ", ".join(function.__name__ for function in MEASURES)


def measure_mask(frame, mask, measure="stats", **keys):
    scene = Scene(frame, mask, **keys)
    wanted = (function for function in MEASURES if function.__name__ in measure)
    return {name: value for function in wanted for name, value in function(scene).items()}


def measure(frame, rect=None, **keys):
    size = frame.shape[::-1]
    return measure_mask(frame, rect_mask(rect or (0, 0, *size), *size), **keys)


def correct(frames, dark=0, flat=None, bad_pixels=0, pedestal=0):
    """The corrected frames, and the good pixels."""
    dark = np.broadcast_to(dark, frames.shape[1:]).astype(np.int64)
    response = np.ones_like(dark) if flat is None else flat - dark
    good = (response > 0) & (bad_pixels == 0)
    mean = Fraction(int(response[good].sum()), int(good.sum()))
    gain = np.full_like(dark, 65536)
    gain[good] = [math.floor(65536 * mean / r + Fraction(1, 2)) for r in response[good].tolist()]
    return np.clip(((frames - dark) * gain + 32768 >> 16) + pedestal, 0, 65535), good


def assert_fields(actual, expected, tolerance=1e-11):
    """Integers, text and nulls exactly; other numbers to JSON's twelve digits by default."""
    assert list(actual) == list(expected)
    for name, value in expected.items():
        if isinstance(value, Fit):
            if name.endswith("center"):
                value.check(actual, max(tolerance, 1e-5))
            continue
        assert type(actual[name]) is type(value), (name, actual[name], value)
        if isinstance(value, float | list):
            pair = (np.array(side, float) for side in (actual[name], value))  # None becomes NaN.
            np.testing.assert_allclose(*pair, rtol=tolerance, atol=0, err_msg=name)
        else:
            assert actual[name] == value, name
