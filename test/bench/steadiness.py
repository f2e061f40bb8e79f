"""The age of W5's frames at a client, in full batches of 10, with and without delay_ms."""

import functools

import live
import matplotlib.figure
import numpy as np
from verdict import conclude

ROUNDS, FRAMES = 5, 1000
BATCHES = {"pipeline.max_batch": 10, "pipeline.batch_wait_ms": 100}
DELAY_MS = 22
FEWEST_TIMES = 20
SHOWN_FRAMES = 100


def draw(runs, path):
    figure = matplotlib.figure.Figure(figsize=(9, 3.2), dpi=100, layout="constrained")
    course, spread = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
    for name, own in runs.items():
        ages_ms = own.ages_us / 1000
        first = FRAMES // 2
        course.plot(ages_ms[first : first + SHOWN_FRAMES], ".-", linewidth=0.6, label=name)
        spread.plot(np.linspace(0, 100, len(ages_ms)), np.sort(ages_ms))
    course.set(xlabel=f"Frame, at {live.FPS} Hz", ylabel="Age at the client (ms)")
    course.set_ylim(0, DELAY_MS * 1.35)
    course.legend(loc="upper left", ncol=2, frameon=False)
    spread.set(xlabel=f"Percentile of {ROUNDS * FRAMES:,} frames")
    for axes in (course, spread):
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Software": None})


def run(program, tools):
    """Prints the table, draws the plot, and returns whether the targets are met."""
    w5 = functools.partial(live.run_w5, program, tools, FRAMES, "binary")
    variants = {
        "No delay": lambda: w5(BATCHES),
        f"delay_ms = {DELAY_MS}": lambda: w5(BATCHES | {"output.live.delay_ms": DELAY_MS}),
    }
    runs = live.interleave(variants, ROUNDS)

    print(
        f"W5 in batches of 10: age at the client in microseconds; {ROUNDS * FRAMES} frames each.\n"
    )
    print("| | Least | p5 | p50 | p95 | p95 - p5 |\n|---|---|---|---|---|---|")
    spreads = []
    for name, own in runs.items():
        ages = np.percentile(own.ages_us, (0, 5, 50, 95))
        spreads.append(ages[3] - ages[1])
        print(f"| {name} |", *(f"{age:.0f} |" for age in (*ages, spreads[-1])))
    times = spreads[0] / spreads[1]
    early = np.count_nonzero(list(runs.values())[1].ages_us < DELAY_MS * 1000)
    print(f"\nThe spread is {times:.0f} times smaller, and {early} frames came early.")
    draw(runs, tools / "frame-age.png")
    print(f"The plot is {tools / 'frame-age.png'}")

    is_met = times >= FEWEST_TIMES and early == 0 and not any(own.missed for own in runs.values())
    return conclude([] if is_met else [f"{FEWEST_TIMES} times, with none early or lost"])
