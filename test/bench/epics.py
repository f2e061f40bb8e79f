"""Ten PVs at 500 Hz to camonitor, from roicast-epics and from the same bridge in Python."""

import collections
import importlib.util
import sys
import tempfile
import time
from pathlib import Path

import epics_lab
import live
import numpy as np
from harness import ROOT, Daemon
from verdict import conclude

ROUNDS, SECONDS, LEAST_RATIO = 3, 5, 5
ADDRESS = "127.0.0.1:7400"  # Each run has a network of its own.
ROIS, FIELDS = ("r0", "r1", "r2"), ("mean", "x", "y")
PVS = ["B:seq", *(f"B:{roi}:{field}" for roi in ROIS for field in FIELDS)]


def count_updates(printed):
    """Those that were due and those that came, leaving out the first and the last tenth."""
    stamps = collections.defaultdict(dict)
    for line in printed.splitlines()[:-1]:
        name, day, clock, value, *_ = line.split()
        stamps[name][day, clock] = value
    assert len(stamps["B:seq"]) > 20, f"hardly any update came: {printed[-500:]}"
    edge = len(stamps["B:seq"]) // 10
    (start, first), *_, (end, last) = list(stamps["B:seq"].items())[edge:-edge]
    came = sum(start <= stamp <= end for name in PVS for stamp in stamps[name])
    return (round(float(last) - float(first)) + 1) * len(PVS), came


def run_one(program, bridge):
    """The bridge's share of a core, the updates that were due, and those that came."""
    settings = live.w5_settings(ADDRESS.split(":")[1], roi_count=len(ROIS))
    settings["output.live.fields"] = ",".join(FIELDS)
    env = {"PYTHONPATH": str(ROOT / "src/client/python")}
    with epics_lab.Lab() as lab, tempfile.TemporaryDirectory() as folder:

        def start(*command, settings=None):
            return lab.enter_context(
                Daemon([*lab.enter, *command], settings or {}, Path(folder), env)
            )

        start(program, settings=settings).wait_for_log("measuring")
        server = start(*bridge, "B:", ADDRESS)
        server.wait_for_log("serving")
        time.sleep(1)
        monitor = start("camonitor", "-g12", *PVS)
        time.sleep(0.5)
        cpu_before, before = live.cpu_seconds(server.process.pid), time.monotonic()
        time.sleep(SECONDS)
        load = (live.cpu_seconds(server.process.pid) - cpu_before) / (time.monotonic() - before)
        return load, *count_updates(monitor.out.decode())


def run(program):
    """Prints the table, and returns whether the targets are met."""
    if reason := epics_lab.missing(program.parent):
        return conclude([f"EPICS was not measured: {reason}"])
    if not importlib.util.find_spec("softioc"):
        return conclude(["EPICS was not measured: the Python package softioc is missing"])
    bridges = {
        "roicast-epics": [program.parent / "roicast-epics", "--prefix"],
        "Python, on pythonSoftIOC": [sys.executable, Path(__file__).with_name("epics_peer.py")],
    }
    runs = [[run_one(program, bridge) for bridge in bridges.values()] for _ in range(ROUNDS)]
    loads, due, came = np.sum(runs, axis=0).T
    ratio = loads[1] / loads[0]

    print(f"{len(PVS)} PVs at {live.FPS} Hz, to camonitor over Channel Access.\n")
    print("| | Of a core | Updates | Missed |\n|---|---|---|---|")
    for i, name in enumerate(bridges):
        print(f"| {name} | {loads[i] / ROUNDS:.1%} | {due[i]:.0f} | {due[i] - came[i]:.0f} |")
    print(f"| Ratio | {ratio:.1f}x | | |")
    misses = [f"{due[0] - came[0]:.0f} updates did not arrive"] if came[0] != due[0] else []
    if ratio < LEAST_RATIO:
        misses.append(f"Python takes {ratio:.1f}x the CPU time; the target is {LEAST_RATIO}x")
    return conclude(misses)
