"""Which pixels belong to a shape, asked of each pixel in exact fractions, from the manual alone."""

from fractions import Fraction

import numpy as np


def exact(numbers):
    return [Fraction(str(number)) for number in numbers]


def in_ellipse(x, y, cx, cy, rx, ry):
    return ((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 <= 1


def in_ring(x, y, cx, cy, inner, outer):
    return inner**2 <= (x - cx) ** 2 + (y - cy) ** 2 <= outer**2


def in_polygon(x, y, *numbers):
    """Counts the edges above the pixel."""
    corners = list(zip(numbers[::2], numbers[1::2], strict=True))
    is_inside = False
    for edge in zip(corners, corners[1:] + corners[:1], strict=True):
        (ax, ay), (bx, by) = sorted(edge)
        if not ax <= x <= bx:
            continue
        side = (bx - ax) * (y - ay) - (by - ay) * (x - ax)
        if side == 0 and min(ay, by) <= y <= max(ay, by):
            return True
        is_inside ^= x < bx and side > 0
    return is_inside


def mask_of(kind, numbers, width, height):
    test = {"ellipse": in_ellipse, "ring": in_ring, "polygon": in_polygon}[kind]
    numbers = exact(numbers)
    return np.array([[test(x, y, *numbers) for x in range(width)] for y in range(height)])


def rect_mask(rect, width, height):
    x, y, rect_width, rect_height = rect
    xs, ys = np.arange(width), np.arange(height)[:, None]
    return (xs >= x) & (xs < x + rect_width) & (ys >= y) & (ys < y + rect_height)


def grid_masks(name, rect, columns, rows, width, height):
    xs = [rect[0] + i * rect[2] // columns for i in range(columns + 1)]
    ys = [rect[1] + i * rect[3] // rows for i in range(rows + 1)]
    return {
        f"{name}.{r}.{c}": rect_mask(
            (xs[c], ys[r], xs[c + 1] - xs[c], ys[r + 1] - ys[r]), width, height
        )
        for r in range(rows)
        for c in range(columns)
    }
