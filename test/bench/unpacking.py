"""Unpacking a frame into the ring, beside one memcpy of as many bytes as it writes."""

import ctypes
import statistics
import time

import numpy as np
from verdict import conclude

POOL_BYTES = 320 * 1000 * 1000
ROUNDS = 7
# One for each way of packing. Bayer formats run the code of the mono format of their depth.
MONO = [("GREY", 0), ("Y16", 0), ("Y10", 6), ("Y16_BE", 0), ("Y10P", 0), ("Y12P", 0)]
COLOUR = [("YUYV", 0), ("RGB24", 0), ("BGRX", 0)]
GREEN = [("YUYV, green", 0), ("NV12, green", 0), ("RGB24, green", 0)]
TARGET = {name: 0.5 for name, _ in MONO} | {"RGB24": 0.6}


def run(library_path):
    """Prints the table, and returns whether the targets are met."""
    unpack = ctypes.CDLL(str(library_path)).bench_unpack
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    unpack.argtypes = [
        ctypes.c_char_p,
        ctypes.c_uint,
        ctypes.c_uint,
        ctypes.c_bool,
        pointer,
        pointer,
        size,
    ]
    unpack.restype = size
    source, ring = np.full(POOL_BYTES, 7, np.uint8), np.full(POOL_BYTES, 1, np.uint8)

    def microseconds(*arguments):
        start = time.thread_time()
        frames = unpack(*arguments, source.ctypes.data, ring.ctypes.data, POOL_BYTES)
        return (time.thread_time() - start) * 1e6 / frames

    print("| 1280x1024, cold | memcpy | Unpacking | Of memcpy's speed |\n|---|---|---|---|")
    ratios = {}
    for name, shift in MONO + COLOUR + GREEN:
        case = name.split(",")[0].encode(), shift, 2 if "green" in name else 0
        rounds = [
            [microseconds(*case, only_copies) for only_copies in (True, False)]
            for _ in range(ROUNDS)
        ]
        copy, ours = map(statistics.median, zip(*rounds, strict=True))
        ratios[name, shift] = copy / ours
        label = f"{name}, shift {shift}" if shift else name
        print(f"| {label} | {copy:.0f} | {ours:.0f} | {copy / ours:.0%} |", flush=True)
    return conclude(
        [
            f"{name}: {ratio:.1%} of memcpy's speed; the target is {TARGET[name]:.0%}"
            for (name, _), ratio in ratios.items()
            if ratio < TARGET.get(name, 0)
        ]
    )
