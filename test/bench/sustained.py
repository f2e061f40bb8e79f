"""The whole daemon carrying W1 with centroid at 500 Hz, from a raw file to a TCP client."""

import re
import statistics
import tempfile
from pathlib import Path

import numpy as np
from harness import Daemon, TcpClient, free_port
from live import cpu_seconds

WIDTH, HEIGHT, FPS, RING_FRAMES = 1280, 1024, 500, 128
FILE_FRAMES, BUDGET_MB = 16, 16


def peak_resident_bytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def settings_for(path, port):
    settings = {
        "source.type": "file",
        "source.path": path,
        "source.size": f"{WIDTH}x{HEIGHT}",
        "source.format": "Y16",
        "source.fps": FPS,
        "source.loop": "yes",
        "pipeline.backend": "cpu",
        "output.live.type": "tcp",
        "output.live.address": f"127.0.0.1:{port}",
    }
    for i in range(16):
        settings[f"roi.r{i}.rect"] = f"{13 + i % 4 * 317},{i // 4 * 256},256,256"
        settings[f"roi.r{i}.measure"] = "stats,centroid"
    return settings


def run(program, seconds):
    """Prints the figures, and returns whether they meet the targets."""
    with tempfile.TemporaryDirectory() as folder:
        path, port = Path(folder, "frames.raw"), free_port()
        np.random.default_rng(1).integers(0, 65536, (FILE_FRAMES, HEIGHT, WIDTH), np.uint16).tofile(
            path
        )
        with Daemon([program], settings_for(path, port), Path(folder)) as daemon:
            client = TcpClient(port, daemon)
            cpu_at_start = cpu_seconds(daemon.process.pid)
            received = lost = 0
            statuses = []
            while received + lost < seconds * FPS:
                message = client.read()
                received += message["type"] == "frame"
                lost += message["count"] if message["type"] == "gap" else 0
                statuses += [message] if message["type"] == "status" else []
            resident = peak_resident_bytes(daemon.process.pid)
            load = (cpu_seconds(daemon.process.pid) - cpu_at_start) / seconds

    # The file is mapped, so its pages in the page cache count as resident.
    beyond_mb = (resident - (RING_FRAMES + FILE_FRAMES) * WIDTH * HEIGHT * 2) / 1e6
    totals = [status["latency_us"]["total"] for status in statuses if status["latency_us"]]
    p50, p99 = (statistics.median(total[key] for total in totals) for key in ("p50", "p99"))
    print(f"W1 with centroid at {FPS} Hz for {seconds} s, JSON to a TCP client:")
    print(f"  {received} frames received, {lost} in gaps; the target is none")
    print(f"  {beyond_mb:.1f} MB resident beyond the ring and the file; the target is {BUDGET_MB}")
    print(f"  {load:.0%} of a core, reading the file included")
    print(f"  due time to socket in the median second: p50 {p50:.0f} us, p99 {p99:.0f} us")
    return lost == 0 and beyond_mb <= BUDGET_MB
