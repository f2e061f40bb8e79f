"""Prints values.tsv for the job of v1, from the tests' reference and not from the daemon."""

import base64
from pathlib import Path

import numpy as np
from record import HEIGHT, LAYOUTS, WIDTH, read_pictures
from reference import measure_mask
from shapes import grid_masks, rect_mask

INPUT = Path(__file__).parent / "v1/input"

MEASURES = "stats, centroid, peak, profile_x, profile_y, rgba_line, ridge, histogram, motion"
BEAM = {"measure": f"{MEASURES}, focus, pixels", "threshold": 2000, "background": 100.5}
BEAM |= {"bins": 4, "motion_threshold": 500}
SPOTS = {"measure": "centroid, motion, profile_x", "threshold": 2000}
CELLS = {"measure": "stats, profile_y, rgba_line, pixels"}


def rois_of(layout):
    """Yields the name, mask and keys of each."""
    beam, grid = ((1, 1, 6, 5), (3, 2)) if layout == 1 else ((0, 2, 5, 3), (2, 1))
    yield "beam", rect_mask(beam, WIDTH, HEIGHT), BEAM
    for name, mask in grid_masks("spots", (8, 0, 7, 4), *grid, WIDTH, HEIGHT).items():
        yield name, mask, SPOTS
    labels = read_pictures(INPUT / "labels.pgm", np.uint16)[0]
    for label in np.unique(labels)[1:] if layout == 1 else ():
        yield f"cells.{label}", labels == label, CELLS
    yield "größe", rect_mask((15, 7, 1, 1), WIDTH, HEIGHT), {"measure": "profile_x, focus"}


def as_words(field, value):
    if isinstance(value, str):
        value = np.frombuffer(
            base64.b64decode(value), "<u2" if field == "pixels" else "u1"
        ).tolist()
    numbers = value if isinstance(value, list) else [value]
    return " ".join("null" if number is None else repr(number) for number in numbers)


def lines():
    frames = read_pictures(INPUT / "frames.pgm", np.uint16)
    for layout, numbers in LAYOUTS.items():
        for seq in numbers:
            previous = frames[seq - 1] if seq - 1 in numbers else None
            for name, mask, keys in rois_of(layout):
                fields = measure_mask(frames[seq], mask, previous=previous, **keys)
                for field, value in fields.items():
                    yield f"{seq}\t{name}\t{field}\t{as_words(field, value)}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
