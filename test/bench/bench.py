"""make bench. Exits 1 if a target is missed."""

import argparse
import importlib
import os
import re
import sys
from pathlib import Path

# Before NumPy or OpenCV loads the BLAS: work on its threads would escape the thread's CPU clock.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

# Each part is a module, whose `run` takes these arguments and returns whether its targets are met.
PARTS = {
    "kernels": ("library", "opencv_library"),
    "two_threads": ("library",),
    "unpacking": ("library",),
    "fits": ("library",),
    "slopes": ("library",),
    "cortex_a57": ("arm_program",),
    "beam": ("daemon",),
    "whole_process": ("daemon",),
    "small_roi": ("daemon", "tools"),
    "latency": ("daemon", "tools"),
    "genicam": ("daemon", "tools"),
    "epics": ("daemon",),
    "plugins": ("daemon", "tools"),
    "calc": ("daemon", "tools"),
    "steadiness": ("daemon", "tools"),
    "watching": ("daemon", "tools"),
    "clips": ("daemon", "tools"),
    "recording": ("daemon", "tools"),
    "fan_out": ("daemon", "tools"),
    "overheads": ("daemon", "tools"),
    "sustained": ("daemon", "seconds"),
    "scale": ("daemon",),
    "growth": ("daemon",),
    "python_client": ("daemon",),
    "python_recording": ("daemon",),
}


def part_names(text):
    names = text.split(",")
    for name in names:
        if name not in PARTS:
            raise argparse.ArgumentTypeError(f"'{name}' is not one of {', '.join(PARTS)}")
    return names


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=Path)
parser.add_argument("--seconds", type=int, default=60, help="of the sustained run; 0: no daemon")
parser.add_argument(
    "--only", type=part_names, default=PARTS, metavar="NAME[,NAME]", help=", ".join(PARTS)
)
arguments = parser.parse_args()
build = arguments.build.resolve()
values = {
    "library": build / "bench/libbench.so",
    "opencv_library": build / "bench/libopencv_peer.so",
    "arm_program": build / "arm/trace_frame",
    "daemon": build / "roicastd",
    "tools": build / "bench",
    "seconds": arguments.seconds,
}
chosen = [name for name in arguments.only if arguments.seconds > 0 or "daemon" not in PARTS[name]]
if not chosen:
    parser.error("--seconds 0 leaves none of these parts to run")
try:
    modules = {name: importlib.import_module(name) for name in chosen}
except ImportError as missing:
    sys.exit(f"{missing}. scripts/bench installs what the benchmark needs.")

processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"Processor: {processor[1] if processor else 'unknown'}", flush=True)
met = [module.run(*(values[key] for key in PARTS[name])) for name, module in modules.items()]
sys.exit(None if all(met) else "A target was missed.")
