"""Generated laser beams, and their true moments."""

import numpy as np

WIDTH, HEIGHT = 640, 480
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
NOISE, PEAK = 10, 3000

# Each has a peak of 1, and a standard deviation of 1 in u and in v.
MODES = {
    "gaussian": lambda u, v: np.exp(-(u * u + v * v) / 2),
    "top hat": lambda u, v: (u * u + v * v <= 4).astype(np.float32),
    "TEM01": lambda u, v: 1.5 * u * u * np.exp(1 - (3 * u * u + v * v) / 2),
}


def light(x, y, major, minor=None, angle=0.0, mode="gaussian"):
    """`major` and `minor` are standard deviations, and `angle` is in radians."""
    dx, dy, cos, sin = X - float(x), Y - float(y), float(np.cos(angle)), float(np.sin(angle))
    u, v = (dx * cos + dy * sin) / float(major), (dy * cos - dx * sin) / float(minor or major)
    return MODES[mode](u, v)


def random_light(random, mode="gaussian"):
    """Round or 3:1, with sigmas from 4 to 35, anywhere that has room for the standard's window."""
    ratio = random.choice([1, 3])
    minor = np.exp(random.uniform(np.log(4), np.log(35 / ratio)))
    room = 6 * ratio * minor
    x, y = random.uniform(room, (WIDTH - 1 - room, HEIGHT - 1 - room))
    return light(x, y, ratio * minor, minor, random.uniform(0, np.pi), mode)


def exposure(random, picture, noise=NOISE, dtype=np.uint16):
    """Adds a sloping floor, noise and 50 hot pixels."""
    top = np.iinfo(dtype).max
    slope_x, slope_y = random.uniform(-noise / 10, noise / 10, 2).tolist()
    floor = noise * 60 if top > 255 else noise * 20
    scale = 1 if top > 255 else 0.2
    frame = picture + floor + scale * (slope_x * (X - WIDTH / 2) + slope_y * (Y - HEIGHT / 2))
    frame += noise * random.standard_normal(X.shape, np.float32)
    frame.flat[random.integers(0, frame.size, 50)] = random.uniform(floor, top, 50)
    return np.clip(np.rint(frame), 0, top).astype(dtype)


def truth(picture):
    """The fields of `measure = beam`, by the standard's integrals over a picture without noise."""
    picture = picture.astype(float)
    xs, ys, power = np.arange(picture.shape[1]), np.arange(picture.shape[0]), picture.sum()
    x, y = picture.sum(0) @ xs / power, picture.sum(1) @ ys / power
    dx, dy = xs - x, ys - y
    xx, yy, xy = (
        np.array([picture.sum(0) @ dx**2, picture.sum(1) @ dy**2, dy @ picture @ dx]) / power
    )
    minor, major = 4 * np.sqrt(np.linalg.eigvalsh([[xx, xy], [xy, yy]]))
    return {
        "beam_x": x,
        "beam_y": y,
        "d_x": 4 * np.sqrt(xx),
        "d_y": 4 * np.sqrt(yy),
        "d_major": major,
        "d_minor": minor,
        "beam_angle_deg": np.degrees(np.arctan2(2 * xy, xx - yy) / 2),
        "ellipticity": minor / major,
        "beam_power": power,
    }


def errors(found, true):
    """The distance between the centres in pixels, and the largest relative error of a diameter."""
    distance = np.hypot(found["beam_x"] - true["beam_x"], found["beam_y"] - true["beam_y"])
    names = ("d_x", "d_y", "d_major", "d_minor")
    return distance, max(abs(found[name] / true[name] - 1) for name in names)
