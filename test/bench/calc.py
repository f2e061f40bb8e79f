"""What a hundred calculated values add to W5."""

import functools
import statistics
from concurrent.futures import ThreadPoolExecutor

import live
from verdict import conclude

ROUNDS, FRAMES = 60, 400
MOST_US = 10

# Each key has a number of its own, so that no two are calculated as one.
MIXED = [
    "hypot({a}.x - {n}, {a}.y - {b}.y)",
    "({a}.sum - {n}) / ({a}.sum + {b}.sum)",
    "moving_std({a}.x + {n}, 500)",
    "{a}.max > {n} and {b}.mean < 2 * {n} or isnull({a}.x)",
    "sqrt(abs({a}.sigma_x^2 - {n})) * log({b}.mean + {n})",
]
JOBS = {
    "Distances, ratios, windows, conditions and logarithms": MIXED,
    "`moving_std` over 10 frames": ["moving_std({a}.x + {n}, 10)"],
    "`moving_std` over 100,000 frames": ["moving_std({a}.x + {n}, 100000)"],
}


def hundred(forms):
    return {
        f"calc.c.v{n}": forms[n % len(forms)].format(a=f"r{n % 16}", b=f"r{n // 7}", n=n + 1)
        for n in range(100)
    }


def run(program, tools):
    """Prints the table, and returns whether the target is met."""
    w5 = functools.partial(live.run_w5, program, tools, FRAMES, "binary")
    costs = {name: [] for name in JOBS}
    # Side by side, since the host's speed drifts by more than the target from one run to the next.
    with ThreadPoolExecutor(2) as pool:
        for number in range(ROUNDS):
            for name, forms in JOBS.items():
                order = 1 if number % 2 else -1
                plain, own = list(pool.map(w5, [{}, hundred(forms)][::order]))[::order]
                costs[name].append((own.load - plain.load) * 1e6 / live.FPS)

    print(f"W5 with 100 expressions, less W5 without; the median of {ROUNDS} pairs of runs.\n")
    print("| Expressions | CPU microseconds a frame | Quartiles |\n|---|---|---|")
    misses = []
    for name, own in costs.items():
        low, median, high = statistics.quantiles(own)
        print(f"| {name} | {median:.1f} | {low:.1f} to {high:.1f} |")
        misses += [f"{name}: the target is {MOST_US} us"] * (median > MOST_US)
    return conclude(misses)
