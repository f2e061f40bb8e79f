"""The Python package reading an hour at 500 Hz in binary, against pandas reading the same CSV."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import ROOT
from protocol import HEADER
from scenes import section, synthetic, to_file
from verdict import conclude

sys.path.insert(0, str(ROOT / "src/client/python"))
import roicast

ROUNDS, FPS, SECONDS = 3, 500, 3600
CASES = {"`x` and `y`": {"fields": "x, y"}, "All of `stats` and `centroid`": {}}


def add_statuses(path):
    """The hour is made in seconds, so it lacks the status that a live run has in each second."""
    data = memoryview(path.read_bytes())
    *_, hello_bytes, run = HEADER.unpack_from(data)
    start = HEADER.size + hello_bytes
    second = FPS * (HEADER.size + HEADER.unpack_from(data, start)[4])
    golden = (ROOT / "test/golden/v1/stream.jsonl").read_text().splitlines()
    status = next(own for own in map(json.loads, golden) if own["type"] == "status")
    text = json.dumps(status | {"run": run}, separators=(",", ":")).encode()
    with path.open("wb") as file:
        file.write(data[:start])
        for at in range(start, len(data), second):
            file.writelines(
                [data[at : at + second], HEADER.pack(b"ROIC", 1, 1, 0, len(text), run), text]
            )


def record(program, folder, keys):
    settings = synthetic(size="16x16", frames=FPS * SECONDS) | {"pipeline.backend": "cpu"}
    settings |= section("roi.beam", rect=(0, 0, 16, 16), measure="stats, centroid")
    for encoding in ("binary", "csv"):
        settings |= to_file(
            folder / encoding, encoding, encoding=encoding, messages="frame", **keys
        )
    options = [f"-s{key}={value}" for key, value in settings.items()]
    subprocess.run([program, *options], check=True, capture_output=True)
    add_statuses(folder / "binary")


def timed(read):
    start = time.perf_counter()
    table = read()
    return time.perf_counter() - start, table["beam.x"].to_numpy()


def measure(folder):
    own_s, own = timed(lambda: roicast.open(folder / "binary").collect().to_pandas())
    peer_s, peers = timed(lambda: pd.read_csv(folder / "csv", index_col="seq"))
    assert len(own) == FPS * SECONDS and np.allclose(own, peers)
    return own_s, peer_s


def run(program):
    """Prints the table, and returns whether the package took no longer than pandas."""
    print(f"An hour at {FPS} Hz into a DataFrame; the median of {ROUNDS} rounds.")
    print(f"NumPy {np.__version__}, pandas {pd.__version__}.\n")
    print("| Fields | `roicast.open`, binary | `pandas.read_csv` | Ratio |\n|---|---|---|---|")
    misses = []
    for name, keys in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            record(program, Path(folder), keys)
            own_s, peer_s = np.median([measure(Path(folder)) for _ in range(ROUNDS)], axis=0)
        print(f"| {name} | {own_s:.2f} s | {peer_s:.2f} s | {own_s / peer_s:.2f}x |", flush=True)
        if own_s > peer_s:
            misses.append(f"{name}: the package took longer than pandas")
    return conclude(misses)
