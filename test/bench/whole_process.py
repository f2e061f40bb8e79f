"""The daemon beside a Python and OpenCV loop: W1 with centroid, from a raw file to a JSON file."""

import functools
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import agreement
import cv2
import numpy as np
from harness import Daemon

WIDTH, HEIGHT = 1280, 1024
RECTS = {f"r{i}": (13 + i % 4 * 317, i // 4 * 256, 256, 256) for i in range(16)}
FILE_FRAMES = 122  # 320 MB: in the page cache, and in none of the processor's.
ROUNDS = 5
MOST_SHARE = 0.18


def run_daemon(program, source, output, frames):
    settings = {
        "source.type": "file",
        "source.path": source,
        "source.size": f"{WIDTH}x{HEIGHT}",
        "source.format": "Y16",
        "source.loop": "yes",
        "source.frames": frames,
        "pipeline.backend": "cpu",
        "output.log.type": "file",
        "output.log.path": output,
    }
    for name, rect in RECTS.items():
        settings[f"roi.{name}.rect"] = ",".join(map(str, rect))
        settings[f"roi.{name}.measure"] = "stats,centroid"
    with Daemon([program], settings, output.parent) as daemon:
        daemon.wait()


def run_loop(source, output, frames):
    arguments = [source, output, WIDTH, HEIGHT, frames, json.dumps(RECTS)]
    script = Path(__file__).with_name("opencv_loop.py")
    subprocess.run([sys.executable, script, *map(str, arguments)], check=True)


def cpu_seconds(variant, source, output, frames):
    output.unlink(missing_ok=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variant(source, output, frames)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def fields_in(output, frames):
    """An array for each field, by frame and ROI."""
    messages = map(json.loads, output.read_text().splitlines())
    rois = [message["rois"] for message in messages if message["type"] == "frame"]
    assert len(rois) == frames, f"{output.name} has {len(rois)} frames of {frames}"
    return {
        field: np.array([[frame[name][field] for name in RECTS] for frame in rois])
        for field in rois[0]["r0"]
    }


def run(program):
    """Prints the table, and returns whether the daemon meets its target."""
    # Start-up cancels between a short and a long run. The daemon needs more frames to outweigh it.
    variants = {
        "roicastd": (functools.partial(run_daemon, program), 150, 1650),
        f"Python and OpenCV {cv2.__version__}": (run_loop, 20, 320),
    }
    samples, fields = {name: [] for name in variants}, {}
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "frames.raw"), Path(folder, "results.json")
        shape = (FILE_FRAMES, HEIGHT, WIDTH)
        np.random.default_rng(1).integers(0, 65536, shape, np.uint16).tofile(source)
        for _ in range(ROUNDS):
            for name, (variant, few, many) in variants.items():
                short, long = (cpu_seconds(variant, source, output, n) for n in (few, many))
                samples[name].append((long - short) * 1e6 / (many - few))
                fields[name] = fields_in(output, many)

    ours, theirs = fields.values()
    assert list(ours) == list(theirs), f"the fields differ: {list(ours)}, {list(theirs)}"
    ours = {field: values[: len(theirs[field])] for field, values in ours.items()}
    differing = agreement.differing_fields(ours, theirs, ours)
    assert not differing, f"the Python loop differs in {differing}"

    print("W1 with centroid from a raw file to a JSON file, in CPU microseconds a frame.")
    print(f"Both agree on every ROI: {agreement.STATEMENT}.\n")
    print("| Whole process | User and system | Of the loop's |\n|---|---|---|")
    totals = [statistics.median(rounds) for rounds in samples.values()]
    for name, total in zip(samples, totals, strict=True):
        print(f"| {name} | {total:.0f} | {total / totals[-1]:.0%} |")
    share = totals[0] / totals[-1]
    print(f"\nThe daemon takes {share:.1%} of the loop's time; the target is {MOST_SHARE:.0%}.\n")
    return share <= MOST_SHARE
