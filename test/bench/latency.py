"""W5 from a camera's ready mmap buffer to a client, beside the least that any sender must do."""

import functools

import live
import numpy as np
from harness import free_port
from verdict import conclude

ROUNDS, FRAMES = 10, 1000
MOST_RATIOS, MOST_POLLING_RATIOS, MOST_LOAD = (1.8, 2.2), (1.3, 1.6), 0.09


def run_floor(tools, *options):
    port = free_port()
    with live.started([tools / "floor", port, live.FPS, *options], {}, "listening") as floor:
        return live.receive(tools, floor, port, "binary", FRAMES)


def run(program, tools):
    """Prints the table, and returns whether the targets are met."""
    w5 = functools.partial(live.run_w5, program, tools, FRAMES)
    variants = {
        "Floor": lambda: run_floor(tools),
        "Floor, reading the ROIs": lambda: run_floor(tools, "read"),
        "Binary": lambda: w5("binary", live.CAMERA),
        "JSON": lambda: w5("json", live.CAMERA),
        "Binary, `busy_poll`": lambda: w5("binary", live.CAMERA | {"pipeline.busy_poll": "yes"}),
    }
    runs = live.interleave(variants, ROUNDS)
    floor = np.percentile(runs["Floor"].ages_us, (50, 99))

    print(f"W5, ready buffer to a local client, in microseconds; {ROUNDS * FRAMES} frames each.\n")
    print("| | p50 | p99 | Over the floor, p50 / p99 | Of a core |\n|---|---|---|---|---|")
    misses = []
    for name, own in runs.items():
        p50, p99 = ages = np.percentile(own.ages_us, (50, 99))
        ratios = " / ".join(f"{ratio:.1f}x" for ratio in ages / floor)
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {ratios} | {own.load:.1%} |")
        if name.startswith("Floor"):
            continue
        most = MOST_POLLING_RATIOS if "busy_poll" in name else MOST_RATIOS
        if any(ages / floor > most) or own.missed:
            misses.append(f"{name}: {ratios} the floor, {own.missed} lost; the target is {most}")
        if own.load > MOST_LOAD and "busy_poll" not in name:
            misses.append(f"{name}: {own.load:.1%} of a core; the target is {MOST_LOAD:.0%}")
    return conclude(misses)
