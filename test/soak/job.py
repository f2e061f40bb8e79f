"""What the soak measures, and its right numbers."""

import functools

from reference import assert_fields, measure
from scenes import random_frames

FPS = 500
LIMIT = 60000
WHEN = f"beam.max > {LIMIT}"

# A prime number, so that no ring or batch comes round in step with them. Five are a flash.
FRAMES = random_frames(251, 32, 24, top=LIMIT - 10000)
FRAMES[100:105, 8:12, 8:12] = random_frames(5, 4, 4, top=999) + LIMIT + 1

# The file gives `beam`, which always holds the flash. The API adds `spot` and takes it away.
VARIANTS = {
    "beam": [
        {"rect": (1, 2, 20, 15), "measure": "stats, centroid"},
        {"rect": (0, 0, 32, 24), "measure": "stats, peak, motion"},
        {"rect": (5, 6, 9, 8), "measure": "stats, centroid", "threshold": 30000},
    ],
    "spot": [
        {"rect": (20, 3, 6, 9), "measure": "profile_x"},
        {"rect": (3, 14, 11, 7), "measure": "histogram, focus", "bins": 8},
    ],
}

_proven = {}


@functools.cache
def expected(name, variant, index, has_previous):
    previous = FRAMES[index - 1] if has_previous else None
    return measure(FRAMES[index], previous=previous, **VARIANTS[name][variant])


def brightest(seq, variant):
    return expected("beam", variant, seq % len(FRAMES), False)["max"]


def check_fields(fields, name, variant, seq, has_previous):
    """The reference is too slow for every frame, so what has passed once is remembered."""
    has_previous = has_previous and "motion" in VARIANTS[name][variant]["measure"]
    case = (name, variant, seq % len(FRAMES), has_previous)
    proven = _proven.setdefault(case, [])
    if fields not in proven:
        assert_fields(fields, expected(*case))
        proven.append(fields)
