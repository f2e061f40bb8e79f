"""What the parts that time a running daemon share: W5, and the clients in receiver.c."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import Daemon, free_port

FPS = 500
CAMERA = {"source.type": "v4l2", "source.path": "clocked"}


class Run(NamedTuple):
    ages_us: np.ndarray  # Of each frame, from its due time to the first client.
    missed: int
    load: float  # In cores.


def w5_settings(port, encoding="binary", roi_count=16):
    settings = {
        "source.type": "synthetic",
        "source.size": "640x480",
        "source.fps": FPS,
        "pipeline.backend": "cpu",
        "output.live.type": "tcp",
        "output.live.address": f"127.0.0.1:{port}",
        "output.live.encoding": encoding,
    }
    for i in range(roi_count):
        settings[f"roi.r{i}.rect"] = f"{13 + i % 4 * 157},{7 + i // 4 * 118},128,96"
        settings[f"roi.r{i}.measure"] = "stats,centroid"
    return settings


def cpu_seconds(pid):
    """Of all its threads. The number is what clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


@contextlib.contextmanager
def started(command, settings, sign="measuring"):
    """With CAMERA among the settings, the daemon gets the stand-in for a V4L2 driver."""
    library = command[0].parent / "test/clocked_camera.so"
    env = {"LD_PRELOAD": str(library)} if CAMERA.items() <= settings.items() else None
    with tempfile.TemporaryDirectory() as folder:
        os.mkfifo(Path(folder, CAMERA["source.path"]))
        with Daemon(command, settings, Path(folder), env) as daemon:
            daemon.wait_for_log(sign)
            yield daemon


def receive(tools, sender, port, encoding, frames, clients=1, wrapper=()):
    command = [*wrapper, tools / "receiver", port, encoding, clients, frames]
    cpu_before, before = cpu_seconds(sender.process.pid), time.monotonic()
    printed = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout
    load = (cpu_seconds(sender.process.pid) - cpu_before) / (time.monotonic() - before)
    *ages_ns, missed = map(int, printed.split())
    return Run(np.array(ages_ns) / 1000, missed, load)


def run_w5(program, tools, frames, encoding="binary", settings=None, clients=1, roi_count=16):
    port = free_port()
    with started([program], w5_settings(port, encoding, roi_count) | (settings or {})) as daemon:
        return receive(tools, daemon, port, encoding, frames, clients)


def interleave(variants, rounds):
    """Each variant's rounds as one run."""
    runs = {name: [] for name in variants}
    for _ in range(rounds):
        for name, variant in variants.items():
            runs[name].append(variant())
    return {
        name: Run(
            np.concatenate([run.ages_us for run in own]),
            sum(run.missed for run in own),
            np.mean([run.load for run in own]),
        )
        for name, own in runs.items()
    }


# The options that turn conf/wavefront-sensor.ini into a job of 1,600 centroids, in pixels.
CENTROIDS = {"roi.spots.measure": "centroid", "roi.spots.threshold": 4000, "roi.spots.pupil": ""}
CENTROIDS |= {"calibration.pixel_size": 1, "calibration.unit": "px", "output.loop.fields": "x, y"}
