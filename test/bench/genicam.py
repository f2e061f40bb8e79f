"""W5 from Aravis's simulated GigE camera to a client, beside a bare Aravis receiver."""

import tempfile
from pathlib import Path

import aravis
import live
import numpy as np
from harness import Daemon
from verdict import conclude

ROUNDS, FRAMES, FPS, PACKET_SIZE, MOST_RATIO = 5, 600, 200, 8000, 1.5
PORT = 7000  # Each run has a network of its own.
CAMERA = {"type": "genicam", "path": "127.0.0.1", "format": "Mono16", "fps": FPS}


def run_one(tools, command, settings):
    with aravis.Network() as network, tempfile.TemporaryDirectory() as folder:
        network.plug_in()
        with Daemon([*network.enter, *command], settings, Path(folder)) as sender:
            sender.wait_for_log("camera: ")
            return live.receive(tools, sender, PORT, "binary", FRAMES, wrapper=network.enter)


def run(program, tools):
    """Prints the table, and returns whether the targets are met."""
    if reason := aravis.missing(program.parent):
        return conclude([f"GenICam was not measured: {reason}"])
    settings = live.w5_settings(PORT) | {f"source.{key}": value for key, value in CAMERA.items()}
    settings["source.packet_size"] = PACKET_SIZE
    bare = [tools / "aravis_receiver", PORT, FPS, PACKET_SIZE]
    variants = {
        "Bare Aravis receiver": lambda: run_one(tools, bare, {}),
        "roicast": lambda: run_one(tools, [program], settings),
    }
    runs = live.interleave(variants, ROUNDS)

    print(f"W5 from a simulated GigE camera at {FPS} fps, first packet to a local client.\n")
    print("| | p50, us | p99, us | Of a core | Lost |\n|---|---|---|---|---|")
    figures = []
    for name, own in runs.items():
        p50, p99 = np.percentile(own.ages_us, (50, 99))
        figures.append(np.array([p50, p99, own.load]))
        print(f"| {name} | {p50:.0f} | {p99:.0f} | {own.load:.1%} | {own.missed} |")
    ratios = dict(zip(("p50", "p99", "CPU"), figures[1] / figures[0], strict=True))
    print(f"| Ratio | {' | '.join(f'{ratio:.2f}x' for ratio in ratios.values())} | |")
    return conclude(
        [
            f"{name} is {ratio:.2f}x the bare receiver's; the target is {MOST_RATIO}x"
            for name, ratio in ratios.items()
            if ratio > MOST_RATIO
        ]
    )
