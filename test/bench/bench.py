"""make bench. Exits 1 if a target is missed."""

import argparse
import re
import sys
from pathlib import Path

try:
    import kernels
    import scale
    import sustained
    import unpacking
except ImportError as missing:
    sys.exit(f"{missing}. On Debian or Ubuntu: sudo apt-get install python3-opencv")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("build", type=Path)
parser.add_argument("--seconds", type=int, default=60, help="of the sustained run; 0: no daemon")
arguments = parser.parse_args()
build = arguments.build.resolve()

processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"Processor: {processor[1] if processor else 'unknown'}")
met = kernels.run(build / "bench/libbench.so")
met = unpacking.run(build / "bench/libbench.so") and met
if arguments.seconds > 0:
    met = sustained.run(build / "roicastd", arguments.seconds) and met
    met = scale.run(build / "roicastd") and met
sys.exit(None if met else "A target was missed.")
