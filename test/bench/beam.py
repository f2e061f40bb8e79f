"""measure = beam beside laserbeamsize, on the same frames."""

import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import Daemon
from verdict import conclude

try:
    import laserbeamsize
except ImportError:
    laserbeamsize = None

WIDTH, HEIGHT = 1280, 1024
SIGMAS = {"Small": (12, 8), "Medium": (50, 35), "Large": (100, 90)}
FILE_FRAMES, KINDS = 60, 3  # 157 MB, which no processor's cache holds.
ROUNDS, FEW, MANY = 3, 60, 660
LEAST_RATIO, MOST_US = 50, 2000


def make_frames(major, minor):
    """Gaussians at 30 degrees, with a peak 300 times the noise. The floor is level and has no hot
    pixels, so that laserbeamsize measures them too."""
    random = np.random.default_rng(1)
    y, x = np.indices((HEIGHT, WIDTH))
    turned = (x - 655.3 + 1j * (y - 505.6)) * np.exp(-1j * np.pi / 6)
    beam = 30000 * np.exp(-((turned.real / major) ** 2 + (turned.imag / minor) ** 2) / 2)
    return [random.normal(beam + 1000, 100).astype(np.uint16) for _ in range(KINDS)]


def run_daemon(program, path, frames):
    """Returns the CPU seconds of the whole process, and the last frame's fields."""
    settings = {
        "source.type": "file",
        "source.path": path,
        "source.size": f"{WIDTH}x{HEIGHT}",
        "source.format": "Y16",
        "source.loop": "yes",
        "source.frames": frames,
        "pipeline.backend": "cpu",
        "roi.a.rect": f"0,0,{WIDTH},{HEIGHT}",
        "roi.a.measure": "beam",
    }
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with Daemon([program], settings, path.parent) as daemon:
        messages = map(json.loads, daemon.wait().out.splitlines())
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    beams = [message["rois"]["a"] for message in messages if message["type"] == "frame"]
    assert len(beams) == frames and all(beam["d_major"] for beam in beams)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, beams[-1]


def run_peer(frame):
    before = time.process_time()
    sizes = laserbeamsize.beam_size(frame)
    return time.process_time() - before, sizes[2]


def run(program):
    """Prints the table, and returns whether the targets are met."""
    if not laserbeamsize:
        print("The beam is skipped: scripts/bench gets laserbeamsize only with micromamba.\n")
        return True
    print(f"The beam in a whole {WIDTH}x{HEIGHT} frame of 16 bits, in CPU microseconds a frame.\n")
    peer = f"laserbeamsize {laserbeamsize.__version__}"
    print(f"| Beam | True `d_major` | roicastd | Its `d_major` | {peer} | Its `d_major` | Ratio |")
    print("|---|---|---|---|---|---|---|")
    misses = []
    for name, sigmas in SIGMAS.items():
        frames, ours, theirs = make_frames(*sigmas), [], []
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "frames.raw")
            np.array(frames * (FILE_FRAMES // KINDS)).tofile(path)
            for i in range(ROUNDS):  # Start-up cancels between a short and a long run.
                (short, _), (long, beam) = (run_daemon(program, path, n) for n in (FEW, MANY))
                seconds, major = run_peer(frames[i % KINDS])
                ours.append((long - short) * 1e6 / (MANY - FEW))
                theirs.append(seconds * 1e6)
        own_us, peer_us = statistics.median(ours), statistics.median(theirs)
        print(
            f"| {name} | {4 * sigmas[0]} | {own_us:,.0f} | {beam['d_major']:.1f} "
            f"| {peer_us:,.0f} | {major:.1f} | {peer_us / own_us:.0f}x |"
        )
        if peer_us < LEAST_RATIO * own_us or own_us > MOST_US:
            misses.append(f"{name}: the targets are {LEAST_RATIO}x, and {MOST_US} us for 500 Hz")
    return conclude(misses)
