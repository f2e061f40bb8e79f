"""What a process holds, and whether that stays flat."""

import os
import re
import time
from pathlib import Path
from typing import NamedTuple

# The heap settles within this. Over a whole soak it is less than a byte for each frame.
MOST_GROWTH_KB = 512


class Vitals(NamedTuple):
    resident_kb: int
    descriptors: int
    threads: int


def read_vitals(pid):
    """Without the pages of mapped files, which Linux takes away and gives back as it likes."""
    status = Path(f"/proc/{pid}/status").read_text()
    resident, threads = (re.search(rf"{key}:\s*(\d+)", status)[1] for key in ("RssAnon", "Threads"))
    return Vitals(int(resident), len(os.listdir(f"/proc/{pid}/fd")), int(threads))


def vitals_at_rest(pid, first=None, patience_s=20):
    """The least of each, since a clip may just be open. Clients that have left get `patience_s` to
    be noticed, if more is held than at `first`."""
    least, start = read_vitals(pid), time.monotonic()
    while True:
        holds_more = first and (
            least.descriptors > first.descriptors or least.threads > first.threads
        )
        if time.monotonic() - start > (patience_s if holds_more else min(patience_s, 1)):
            return least
        time.sleep(0.02)
        least = Vitals(*map(min, least, read_vitals(pid)))


def early_and_late(history):
    """The most of each in the first quarter, which warms the daemon up, and in the rest."""
    parts = history[: len(history) // 4], history[len(history) // 4 :]
    return [Vitals(*map(max, zip(*part, strict=True))) for part in parts]


def assert_flat(history):
    early, late = early_and_late(history)
    assert late.descriptors <= early.descriptors, f"descriptors grow: {history}"
    assert late.threads <= early.threads, f"threads grow: {history}"
    assert late.resident_kb <= early.resident_kb + MOST_GROWTH_KB, f"memory grows: {history}"
