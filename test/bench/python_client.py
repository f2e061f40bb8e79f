"""The Python package on one core, reading 1,600 centroids."""

import contextlib
import json
import os
import socket
import struct
import sys
import time

import live
import numpy as np
from harness import ROOT, free_port
from protocol import HEADER, PIECE, RECORD
from verdict import conclude

sys.path.insert(0, str(ROOT / "src/client/python"))
import roicast

ROUNDS, SECONDS = 3, 3
PATIENCE_S = 10
# Python's own parser cannot take this much JSON at 1 kHz.
CASES = (("udp", "binary", 1000), ("tcp", "binary", 1000), ("tcp", "json", 100))


def through_the_package(kind, port):
    """Each reader yields the seq of every frame."""
    with roicast.connect(f"{kind}://127.0.0.1:{port}", timeout=PATIENCE_S) as stream:
        for frame in stream:
            spots = frame["spots"]
            x, y = spots["x"], spots["y"]
            assert x.size == 1600 and 0 < x.sum() + y.sum() < 1600 * 1280
            yield frame.seq


def bare_datagrams(_, port):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
        # settimeout would add a system call to each read.
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", PATIENCE_S, 0))
        receiver.bind(("127.0.0.1", port))
        while data := receiver.recv(65536):
            if data[12:14] == b"\0\0" and data[PIECE.size + 5] == 2:
                yield RECORD.unpack_from(data, PIECE.size + HEADER.size)[0]


def bare_records(_, port):
    with socket.create_connection(("127.0.0.1", port)) as own, own.makefile("rb", 65536) as file:
        while header := file.read(HEADER.size):
            _, _, kind, _, length, _ = HEADER.unpack(header)
            payload = file.read(length)
            if kind == 2:
                yield RECORD.unpack_from(payload)[0]


def bare_lines(_, port):
    with socket.create_connection(("127.0.0.1", port)) as own, own.makefile("rb", 65536) as file:
        yield from (own["seq"] for own in map(json.loads, file) if own["type"] == "frame")


PEERS = {
    ("udp", "binary"): ("`recv` alone", bare_datagrams),
    ("tcp", "binary"): ("`read` alone", bare_records),
    ("tcp", "json"): ("`json.loads`", bare_lines),
}


@contextlib.contextmanager
def on_core(core):
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def measure(program, reader, kind, encoding, fps):
    """Returns the frames that are missing, and the reader's CPU seconds for each that came."""
    port, cores = free_port(), os.sched_getaffinity(0)
    settings = {"pipeline.backend": "cpu", "daemon.cpus": max(cores), "source.fps": fps}
    output = {"type": kind, "address": f"127.0.0.1:{port}", "encoding": encoding}
    output |= {"float_bits": 32 if encoding == "binary" else 64}
    settings |= {f"output.loop.{key}": value for key, value in output.items()}
    with (
        live.started(
            [program, "-c", ROOT / "conf/wavefront-sensor.ini"], live.CENTROIDS | settings
        ),
        on_core(min(cores)),
        contextlib.closing(reader(kind, port)) as numbers,
    ):
        first, before = next(numbers), time.thread_time()
        for count, seq in enumerate(numbers, 1):
            if seq - first >= fps * SECONDS:
                return seq - first - count, (time.thread_time() - before) / count
    raise AssertionError("the daemon has ended")


def run(program):
    """Prints the table, and returns whether the package missed no frame."""
    print(f"The Python package, summing x and y of 1,600 centroids; {ROUNDS} x {SECONDS} s each.")
    print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}.\n")
    print("| Output | Frames missing | Of the core | us a frame | Peer | Its us | Over the peer |")
    print("|---|---|---|---|---|---|---|")
    misses = []
    for kind, encoding, fps in CASES:
        peer_name, peer = PEERS[kind, encoding]
        rounds = [
            [
                measure(program, reader, kind, encoding, fps)
                for reader in (through_the_package, peer)
            ]
            for _ in range(ROUNDS)
        ]
        missing = sum(own[0] for own, _ in rounds)
        own_us, peer_us = np.median(np.array(rounds)[:, :, 1], axis=0) * 1e6
        name = f"{kind.upper()}, {encoding.replace('json', 'JSON')}, {fps} Hz"
        cells = [name, missing, f"{own_us * fps / 1e6:.0%}", f"{own_us:.0f}", peer_name]
        cells += [f"{peer_us:.0f}", f"{own_us / peer_us:.1f}x"]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if missing:
            misses.append(f"the package missed {missing} frames of {name}")
    return conclude(misses)
