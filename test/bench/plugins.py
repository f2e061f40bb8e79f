"""What it costs to run a plugin, apart from the plugin's own work."""

import functools
import statistics

import live
import numpy as np
from verdict import conclude

ROUNDS, FRAMES = 30, 300
MOST_COST = 0.03


def run(program, tools):
    """Prints the table, and returns whether the target is met."""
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
    is_met = max(load, age) < MOST_COST
    return conclude([] if is_met else [f"the target is under {MOST_COST:.0%}"])
