#!/usr/bin/env python3
"""Runs `roicastctl watch`, with the flags and exit statuses of the first release's watch.py."""

import argparse
import signal
import subprocess
import sys
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("address", nargs="?", default="127.0.0.1:7400", help="HOST:PORT")
parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
parser.add_argument("--title", action="append", default=[], help="a line to show on top")
arguments = parser.parse_args()
host, _, port = arguments.address.rpartition(":")
if not host or not port.isdigit():
    parser.error(f"'{arguments.address}' is not HOST:PORT")

# This file is installed in PREFIX/share/roicast.
command = [str(Path(__file__).resolve().parents[2] / "bin/roicastctl"), "watch", "--until-end"]
command += [f"[{host.strip('[]')}]:{port}" if ":" in host else arguments.address]
command += [f"--seconds={min(max(arguments.seconds, 0.001), 1e9)}"]
watch = subprocess.Popen(command + [f"--title={title}" for title in arguments.title])
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda received, _: watch.send_signal(received))
sys.exit(1 if watch.wait() else 0)
