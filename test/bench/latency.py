"""W5 from a frame's due time to a client, beside the least that any sender must do."""

import functools
import os

import live
import numpy as np
from harness import free_port
from verdict import conclude

ROUNDS, FRAMES = 10, 1000
MOST_RATIO, MOST_LOAD = 3, 0.15


def run_floor(tools):
    port = free_port()
    with live.started([tools / "floor", port, live.FPS], {}, "listening") as floor:
        return live.receive(tools, floor, port, "binary", FRAMES)


def run(program, tools):
    """Prints the table, and returns whether the targets are met."""
    w5 = functools.partial(live.run_w5, program, tools, FRAMES)
    one_cpu = {"daemon.cpus": max(os.sched_getaffinity(0))}
    variants = {
        "Floor": lambda: run_floor(tools),
        "Binary": lambda: w5("binary"),
        "JSON": lambda: w5("json"),
        "JSON, `cpus` = one": lambda: w5("json", one_cpu),
    }
    runs = live.interleave(variants, ROUNDS)
    floor = np.percentile(runs["Floor"].ages_us, (50, 99))

    print(
        f"W5, due time to a client on loopback, in microseconds; {ROUNDS * FRAMES} frames each.\n"
    )
    print("| | p50 | p99 | Over the floor, p50 / p99 | Of a core |\n|---|---|---|---|---|")
    misses = []
    for name, own in runs.items():
        p50, p99 = ages = np.percentile(own.ages_us, (50, 99))
        ratios = " / ".join(f"{ratio:.1f}x" for ratio in ages / floor)
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {ratios} | {own.load:.1%} |")
        if max(ages / floor) > MOST_RATIO or own.missed:
            misses.append(
                f"{name}: {ratios} the floor, {own.missed} lost; the target is {MOST_RATIO}x"
            )
        if own.load > MOST_LOAD:
            misses.append(f"{name}: {own.load:.1%} of a core; the target is {MOST_LOAD:.0%}")
    return conclude(misses)
