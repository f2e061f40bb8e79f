"""What it costs to run a plugin, in C and in Python."""

import functools
import statistics
import sys
import time
from pathlib import Path

import live
import numpy as np
import python_plugins.fft
from harness import ROOT, free_port
from latency import run_floor
from verdict import conclude

sys.path.insert(0, str(ROOT / "src/client/python"))
import roicast

ROUNDS, FRAMES = 30, 300
MOST_COST = 0.03
PYTHON_ROUNDS, FFT_FRAMES = 5, 1000
MOST_PYTHON_RATIO = 3.5


def python_plugin(name):
    path = Path(__file__).parent / f"python_plugins/{name}.py"
    return {f"plugin.{name}.path": path, f"plugin.{name}.python": sys.executable}


def c_overhead(program, tools):
    """Prints a table and returns the missed targets, as the next two do."""
    w5 = functools.partial(live.run_w5, program, tools, FRAMES, "binary")
    nothing = {
        "plugin.nothing.path": tools.parent / "plugins/nothing.so",
        "roi.r0.measure": "stats,centroid,nothing",
    }
    # Pairs of short runs, since the host's speed drifts by more than the target.
    pairs = [(w5(), w5(nothing)) for _ in range(ROUNDS)]
    load = statistics.median(plugin.load / plain.load for plain, plugin in pairs) - 1
    age = statistics.median(np.median(b.ages_us) / np.median(a.ages_us) for a, b in pairs) - 1

    print(f"W5 with a plugin on one ROI, over W5 without; the median of {ROUNDS} pairs of runs.\n")
    print("| Plugin | CPU time | Median age at the client |\n|---|---|---|")
    print(f"| In C, does nothing | {load:+.1%} | {age:+.1%} |")
    return [] if max(load, age) < MOST_COST else [f"in C the target is under {MOST_COST:.0%}"]


def python_latency(program, tools):
    w5 = functools.partial(live.run_w5, program, tools, FFT_FRAMES, "binary")
    nothing = python_plugin("nothing") | {"roi.r0.measure": "stats,centroid,nothing"}
    variants = {
        "Floor": lambda: run_floor(tools),
        "No plugin": lambda: w5(live.CAMERA),
        "In Python, does nothing": lambda: w5(live.CAMERA | nothing),
    }
    runs = live.interleave(variants, PYTHON_ROUNDS)
    floor = np.median(runs["Floor"].ages_us)

    print(f"\nW5 to a local client, in microseconds; {PYTHON_ROUNDS * FFT_FRAMES} frames each.\n")
    print("| Plugin on one ROI | p50 | p99 | p50 over the floor |\n|---|---|---|---|")
    for name, own in runs.items():
        p50, p99 = np.percentile(own.ages_us, (50, 99))
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {p50 / floor:.1f}x |")
    is_met = p50 / floor <= MOST_PYTHON_RATIO and not own.missed
    return [] if is_met else [f"in Python the target is {MOST_PYTHON_RATIO}x, and no frame lost"]


def run_fft(program, is_plugin):
    """The cores that each side takes, and the frames that have no spectrum. With the plugin the
    client only reads the spectra."""
    port = free_port()
    settings = live.w5_settings(port, roi_count=0) | live.CAMERA | {"roi.a.rect": "64,208,512,64"}
    settings |= {"roi.a.measure": "fft" if is_plugin else "pixels"}
    with live.started([program], settings | (python_plugin("fft") if is_plugin else {})) as daemon:
        pid = daemon.process.pid
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        children = list(map(int, " ".join(lists).split()))
        assert len(children) == is_plugin

        def clocks():
            in_children = sum(map(live.cpu_seconds, children))
            return [live.cpu_seconds(pid), in_children, time.process_time(), time.monotonic()]

        with roicast.connect(f"127.0.0.1:{port}", timeout=10) as stream:
            seqs, before = [], np.array(clocks())
            for frame in stream:
                roi = frame["a"]
                if not is_plugin:
                    roi = python_plugins.fft.measure(roi["pixels"][None], None)
                seqs.append(frame.seq if roi["spectrum"].flat[0] >= 0 else None)
                if len(seqs) == 1:
                    end = frame.seq + FFT_FRAMES
                if frame.seq >= end:
                    break
            *used, seconds = clocks() - before
    return *np.array(used) / seconds, FFT_FRAMES - len(
        set(seqs) & set(range(end - FFT_FRAMES, end))
    )


def python_fft(program):
    bytes(30 << 20)  # The client gets the same help as a plugin; worker.py says why.
    rounds = [[run_fft(program, side) for side in (True, False)] for _ in range(PYTHON_ROUNDS)]
    loads, missed = np.median(rounds, axis=0)[:, :3], np.sum(rounds, axis=0)[:, 3]

    print(f"\nA NumPy FFT of a 512x64 ROI at {live.FPS} Hz, in shares of a core.\n")
    print("| The FFT is in | Daemon | Plugin | Python client | In all | Frames without it |")
    print("|---|---|---|---|---|---|")
    for name, own, count in zip(("A plugin", "The client"), loads, missed, strict=True):
        shares = " | ".join(f"{share:.1%}" for share in (*own, own.sum()))
        print(f"| {name} | {shares} | {count:.0f} |")
    is_met = missed[0] == 0 and loads[0, :2].sum() < loads[1].sum()
    return [] if is_met else ["daemon and plugin must take every frame, with less CPU time"]


def run(program, tools):
    """Prints the tables, and returns whether the targets are met."""
    return conclude(
        c_overhead(program, tools) + python_latency(program, tools) + python_fft(program)
    )
