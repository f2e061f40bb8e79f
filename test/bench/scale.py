"""Many ROIs: whole runs on one core."""

import concurrent.futures
import contextlib
import os
import resource
import socket
import tempfile
from pathlib import Path

import live
import numpy as np
from harness import ROOT, Daemon
from protocol import PIECE


def run_on_one_core(program, folder, settings, arguments=()):
    """Returns the log and the CPU seconds."""
    core = max(os.sched_getaffinity(0))
    settings = {"pipeline.backend": "cpu", "daemon.cpus": core} | settings
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    with Daemon([program, *arguments], settings, folder) as daemon:
        daemon.wait()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return daemon.log, seconds


def save_labels(path, count):
    """Discs of 112 pixels, in a frame of 1280x1024."""
    ys, xs = np.indices((1024, 1280))
    labels = (ys // 16 * 80 + xs // 16 + 1) * ((xs % 16 - 7.5) ** 2 + (ys % 16 - 7.5) ** 2 <= 36)
    labels[labels > count] = 0
    path.write_bytes(b"P5 1280 1024 65535\n" + labels.astype(">u2").tobytes())


def count_frames(sink):
    """Those that arrive whole, until the daemon falls silent."""
    frames = missing = 0
    with contextlib.suppress(TimeoutError):
        while data := sink.recv(65536):
            _, _, _, piece, pieces = PIECE.unpack_from(data)
            if piece == 0:
                missing = pieces if data[PIECE.size + 5] == 2 else -1
            missing -= 1
            frames += missing == 0 and piece == pieces - 1
    return frames


def keeps_up(program, folder, sink, name, settings, arguments, fps, seconds=10):
    settings = settings | {"source.frames": fps * seconds}
    with concurrent.futures.ThreadPoolExecutor() as pool:
        arrived = pool.submit(count_frames, sink)
        log, cpu = run_on_one_core(program, folder, settings, arguments)
    is_whole = arrived.result() == fps * seconds
    log += f"{arrived.result()} frames arrived"
    print(f"  {name} at {fps} Hz: {'no gap' if is_whole else log}, {cpu / seconds:.0%} of the core")
    return is_whole


def run(program):
    """Prints the figures, and returns whether they meet the targets."""
    with tempfile.TemporaryDirectory() as name, socket.socket(type=socket.SOCK_DGRAM) as sink:
        folder = Path(name)
        sink.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 23)
        sink.settimeout(2)
        sink.bind(("127.0.0.1", 0))
        udp = live.CENTROIDS | {"output.loop.address": f"127.0.0.1:{sink.getsockname()[1]}"}
        example = ["-c", ROOT / "conf/wavefront-sensor.ini"]
        print("Many ROIs, the whole daemon on one core, binary over UDP:")
        wide = udp | {"output.loop.float_bits": 64}
        met = keeps_up(program, folder, sink, "40x40 centroids", wide, example, 1000)

        save_labels(folder / "labels.pgm", 5000)
        labels = udp | {"source.size": "1280x1024", "source.fps": 200, "roi.spots.enabled": "no"}
        labels |= {"roi.c.labels": "labels.pgm", "roi.c.measure": "stats"}
        del labels["output.loop.fields"]
        met = keeps_up(program, folder, sink, "5,000 labels", labels, example, 200) and met

        grid = {"source.size": "4096x4096", "roi.spots.rect": "0,0,4096,4096"}
        grid |= {"roi.spots.grid": "256x256", "pipeline.ring_frames": 4}
        _, seconds = run_on_one_core(program, folder, udp | grid, [*example, "--check"])
        print(f"  a plan for 65,536 ROIs: {seconds:.2f} s; the target is 1")
    return met and seconds < 1
