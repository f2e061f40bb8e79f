"""What the daemon spends beside measuring: on timing itself, on numbers in JSON, and on nothing."""

import collections
import os
import re
import shutil
import signal
import subprocess
import time

import live
from harness import free_port
from verdict import conclude

FRAMES, IDLE_SECONDS = 10000, 15
MOST_TIMING, MOST_FORMATTING, MOST_IDLE = 0.02, 0.05, 0.001

# By symbol, the first that matches. Every reading of the clock counts as timing, whoever wanted it.
PARTS = {
    "Stage timing": r"latency_|timing_|time_sending|record_stage|trace_|clock_|\[vdso\]",
    "Numbers in JSON": r"json_put_|put_digits|printf",
    "Kernels and fields": r"moments|sum_share|derive|measure_",
    "Linux: waking, sleeping, sending": r"\[kernel",
    "All else": r"",
}


def profile(program, tools):
    """Each part's share of the samples that perf takes of the daemon on W5 with JSON."""
    port, samples = free_port(), collections.Counter()
    with live.started([program], live.w5_settings(port, "json")) as daemon:
        data = daemon.log_path.with_name("perf.data")
        record = ["perf", "record", "-q", "-e", "cpu-clock", "-F", "4999", "-o", data]
        with subprocess.Popen([*record, "-p", str(daemon.process.pid)]) as perf:
            live.receive(tools, daemon, port, "json", FRAMES)
            perf.send_signal(signal.SIGINT)
        script = ["perf", "script", "-i", data, "-F", "ip,sym,dso"]
        lines = subprocess.run(script, capture_output=True, text=True, check=False).stdout
    for line in lines.splitlines():
        place = "[kernel" if "[kernel" in line else re.sub(r"\(/.*", "", line)
        samples[next(name for name, symbols in PARTS.items() if re.search(symbols, place))] += 1
    return {name: samples[name] / samples.total() for name in PARTS} if samples else None


def idle_load(program, source):
    port = free_port()
    settings = {"pipeline.backend": "cpu", "output.live.type": "tcp"}
    with live.started(
        [program], settings | source | {"output.live.address": f"127.0.0.1:{port}"}, "listening"
    ) as daemon:
        if source["source.type"] == "file":
            daemon.feed(os.urandom(640 * 480))
        time.sleep(3)  # Start-up, and the warning of a stall.
        before = live.cpu_seconds(daemon.process.pid)
        time.sleep(IDLE_SECONDS)
        return (live.cpu_seconds(daemon.process.pid) - before) / IDLE_SECONDS


def run(program, tools):
    """Prints the tables, and returns whether the targets are met."""
    misses = []
    shares = profile(program, tools) if shutil.which("perf") else None
    if shares:
        print("| W5 with JSON, by perf's samples | Of the daemon's time |\n|---|---|")
        print(*(f"| {name} | {share:.1%} |" for name, share in shares.items()), sep="\n")
        for name, most in (("Stage timing", MOST_TIMING), ("Numbers in JSON", MOST_FORMATTING)):
            misses += [f"{name}: the target is under {most:.0%}"] if shares[name] >= most else []
    else:
        misses.append("the profile, since perf is missing or may not watch the daemon")

    print("\n| With no frames | Of a core |\n|---|---|")
    pipe = {
        "source.type": "file",
        "source.path": "-",
        "source.size": "640x480",
        "source.format": "GREY",
    }
    unplugged = {"source.type": "v4l2", "source.path": "no-camera"}
    for name, source in (("A silent source", pipe), ("A camera that is away", unplugged)):
        load = idle_load(program, source)
        print(f"| {name} | {load:.3%} |")
        misses += [f"{name}: the target is under {MOST_IDLE:.1%}"] if load >= MOST_IDLE else []
    return conclude(misses)
