"""What clips cost the measuring, on frames of the reference job's size."""

import live
import numpy as np
from harness import free_port
from scenes import rule, section
from verdict import conclude

ROUNDS, FRAMES = 3, 4000
CLIP = {"clip_before": 50, "clip_after": 50, "clip_quota_mb": 600, "for_frames": 20}
# The beam crosses the middle from the left once in 2,000 frames.
RULES = {
    "No rule": {},
    "Never raised": rule("beam.x > 9999", **CLIP),
    "Raised every 4 s": rule("beam.x > 640", **CLIP),
}


def run(program, tools):
    """Prints the table, and returns whether no frame and no clip was lost."""
    logs = dict.fromkeys(RULES, "")

    def run_with(name):
        port = free_port()
        settings = live.w5_settings(port, roi_count=0) | {"source.size": "1280x1024"} | RULES[name]
        settings |= section("roi.beam", rect="0,256,1280,512", measure="centroid", threshold=4000)
        with live.started([program], settings) as daemon:
            result = live.receive(tools, daemon, port, "binary", FRAMES)
            logs[name] += daemon.stop().log
        return result

    runs = live.interleave({name: lambda n=name: run_with(n) for name in RULES}, ROUNDS)
    print(f"Clips of 101 frames of 1280x1024 Y16 at 500 Hz; {ROUNDS * FRAMES} frames each.\n")
    print(
        "| Rule | p50, us | p99, us | p99 over no rule's | Of a core | Frames lost | Clips saved |"
    )
    print("|---|---|---|---|---|---|---|")
    ages = {name: np.percentile(own.ages_us, (50, 99)) for name, own in runs.items()}
    misses = []
    for name, own in runs.items():
        (p50, p99), saved = ages[name], logs[name].count(": saved ")
        ratio = p99 / ages["No rule"][1]
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {ratio:.2f} | {own.load:.0%} |", end="")
        print(f" {own.missed} | {saved} |")
        misses += [f"{name}: frames were lost"] if own.missed else []
        misses += [f"{name}: a clip was lost"] if " is lost" in logs[name] else []
    return conclude(misses + ([] if saved >= ROUNDS else ["too few clips were made"]))
