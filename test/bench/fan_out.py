"""Many TCP clients on one output."""

import live
import numpy as np
from verdict import conclude

FRAMES = 5000
ROI_COUNT = 9  # Of 112 bytes each, which with the headers makes 1,056.


def run(program, tools):
    """Prints the table, and returns whether no client lost a frame."""
    print(
        f"Binary messages of 1 KB at {live.FPS} Hz; {FRAMES} frames, all clients in one process.\n"
    )
    print("| Clients | Frames lost | Daemon, of a core | Age at the last served, p50 / p99 (us) |")
    print("|---|---|---|---|")
    misses = []
    for clients in (1, 200):
        own = live.run_w5(program, tools, FRAMES, clients=clients, roi_count=ROI_COUNT)
        p50, p99 = np.percentile(own.ages_us, (50, 99))
        print(f"| {clients} | {own.missed} | {own.load:.0%} | {p50:.0f} / {p99:.0f} |")
        if own.missed:
            misses.append(f"{clients} clients lost {own.missed} frames")
    return conclude(misses)
