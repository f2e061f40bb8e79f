"""Recording to HDF5: raw frames against plain writes, and what recording costs W5's latency."""

import os
import statistics
import tempfile
import time
from pathlib import Path

import live
import numpy as np
from harness import Daemon
from scenes import file_source, section
from verdict import conclude

ROUNDS, FRAMES = 5, 4000
WIDTH, HEIGHT, SOURCE_FRAMES, RAW_FRAMES = 1280, 1024, 64, 1200
FEWEST_SPEED, MOST_P99 = 0.8, 1.2


def write_plainly(folder):
    frames = np.memmap(folder / "source.raw", np.uint16, "r").reshape(SOURCE_FRAMES, -1)
    with open(folder / "runs/plain", "wb", buffering=0) as file:
        for i in range(RAW_FRAMES):
            file.write(frames[i % SOURCE_FRAMES])


def record(program, folder):
    """A file without a rate waits for the disk, so no frame is lost."""
    size = f"{WIDTH}x{HEIGHT}"
    settings = file_source("source.raw", size=size, format="Y16", loop="yes", frames=RAW_FRAMES)
    settings |= {"pipeline.backend": "cpu", "roi.corner.rect": "0, 0, 64, 64"}
    settings |= section("output.archive", type="hdf5", path="runs", frames="yes")
    with Daemon([program], settings, folder) as daemon:
        daemon.finish()


def speed(write, folder):
    """In MB/s, from the start of the program until the file is on the disk."""
    start = time.monotonic()
    write(folder)
    (path,) = folder.glob("runs/*")
    with path.open("rb") as file:
        os.fsync(file.fileno())
    seconds = time.monotonic() - start
    assert path.stat().st_size >= RAW_FRAMES * WIDTH * HEIGHT * 2
    path.unlink()
    return RAW_FRAMES * WIDTH * HEIGHT * 2 / seconds / 1e6


def compare_speeds(program, folder):
    (folder / "runs").mkdir()
    pixels = np.random.default_rng(0).integers(0, 4096, SOURCE_FRAMES * WIDTH * HEIGHT, np.uint16)
    pixels.tofile(folder / "source.raw")
    ways = (write_plainly, lambda folder: record(program, folder))
    rounds = [[speed(way, folder) for way in ways] for _ in range(ROUNDS)]
    plain, own = map(statistics.median, zip(*rounds, strict=True))
    print(f"{RAW_FRAMES} raw frames of {WIDTH}x{HEIGHT} Y16 to the disk; medians of {ROUNDS}.\n")
    print("| Plain writes, MB/s | HDF5, MB/s | Ratio |\n|---|---|---|")
    print(f"| {plain:.0f} | {own:.0f} | {own / plain:.2f} |\n")
    return [] if own >= FEWEST_SPEED * plain else ["raw frames are recorded too slowly"]


def compare_latencies(program, tools, folder):
    output = section("output.archive", type="hdf5", path=folder / "runs")
    jobs = {"Nothing": {}, "Results": output}
    jobs["Results and frames"] = output | section("output.archive", frames="yes", quota_mb=2000)
    variants = {
        name: lambda own=own: live.run_w5(program, tools, FRAMES, settings=own)
        for name, own in jobs.items()
    }
    runs = live.interleave(variants, ROUNDS)
    print(f"W5's TCP client while it is recorded; {ROUNDS * FRAMES} frames each.\n")
    print("| Recorded | p50, us | p99, us | p99 over nothing's | Of a core | Frames lost |")
    print("|---|---|---|---|---|---|")
    ages = {name: np.percentile(own.ages_us, (50, 99)) for name, own in runs.items()}
    for name, (p50, p99) in ages.items():
        ratio, own = p99 / ages["Nothing"][1], runs[name]
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {ratio:.2f} | {own.load:.0%} | {own.missed} |")
    is_met = ages["Results"][1] <= MOST_P99 * ages["Nothing"][1]
    return [] if is_met else [f"recording the results raises p99 more than {MOST_P99} times"]


def run(program, tools):
    """Prints the tables, and returns whether the targets are met."""
    if not (program.parent / "modules/hdf5.so").exists():
        print("Recording is left out: the hdf5 module is not built.\n")
        return True
    with tempfile.TemporaryDirectory(dir=program.parent) as name:  # /tmp may be in memory.
        misses = compare_speeds(program, Path(name))
        return conclude(misses + compare_latencies(program, tools, Path(name)))
