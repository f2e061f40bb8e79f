"""What the size of the frame adds to the cost of one small ROI."""

import tempfile
from pathlib import Path

import live
import numpy as np
from verdict import conclude

SIZES = ((640, 480), (4096, 3072))
ROUNDS, FRAMES = 3, 500
MOST_RATIO = 3


def run(program, tools):
    """Prints the table, and returns whether the target is met."""

    def variant(source, width, height):
        settings = source | {"source.size": f"{width}x{height}", "roi.r0.rect": "301,211,64,64"}
        return lambda: live.run_w5(program, tools, FRAMES, settings=settings, roi_count=1)

    print("One 64x64 ROI at 500 Hz to a TCP client, in CPU microseconds a frame.\n")
    print("| Source | 640x480 | 4096x3072 | Ratio |\n|---|---|---|---|")
    misses = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.raw")
        file_bytes = 2 * np.lcm(*map(np.prod, SIZES))  # 600 MiB, in whole frames of both.
        np.random.default_rng(1).integers(0, 256, file_bytes, np.uint8).tofile(path)
        file = {"source.type": "file", "source.path": path, "source.format": "Y16"}
        sources = {"A file": file | {"source.loop": "yes"}, "A camera's mmap buffers": live.CAMERA}
        for name, source in sources.items():
            runs = live.interleave(
                {size: variant(source, *size) for size in SIZES}, ROUNDS
            ).values()
            small, large = (own.load * 1e6 / live.FPS for own in runs)
            print(f"| {name} | {small:.0f} | {large:.0f} | {large / small:.1f}x |")
            lost = sum(own.missed for own in runs)
            if large / small > MOST_RATIO or lost > ROUNDS * FRAMES / 10:
                misses.append(f"{name}: the target is {MOST_RATIO}x; {lost} frames were lost")
    return conclude(misses)
