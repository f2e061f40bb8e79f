"""How the daemon's CPU time and memory grow when a job is ten times its usual size."""

import contextlib
import re
import resource
import socket
import tempfile
import time
from pathlib import Path

import numpy as np
from api import Api
from growth_jobs import AXES
from harness import Daemon, free_port, wait_until
from live import cpu_seconds
from scenes import random_frames, raw_source, section, tcp, to_file
from verdict import conclude

COSTS = ("Start (ms)", "Frame (us)", "Reload (ms)", "API edit (ms)", "API reads (ms)", "Peak (MB)")
FRAMES = 50
ROUNDS = 3

# Linear growth is a factor of 10, and quadratic one of 100. The caches are allowed this much.
MOST_GROWTH = 25


def is_at_rest(pid):
    before = cpu_seconds(pid)
    time.sleep(0.02)
    states = (
        path.read_text().rpartition(") ")[2] for path in Path(f"/proc/{pid}").glob("task/*/stat")
    )
    return all(state[0] == "S" for state in states) and cpu_seconds(pid) == before


def costs_of(program, make_job, count):
    """In the order of COSTS. Frames come through a pipe, so that the daemon rests between steps."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        job, api, port = make_job(folder, count), Api(folder), free_port()
        frame = random_frames(1, *job.size)
        settings = api.settings | raw_source(frame) | tcp(port)
        settings |= to_file("/dev/null", encoding="binary")
        settings |= section("pipeline", backend="cpu", ring_frames=4, max_batch=1)
        (folder / "job.ini").write_text(job.text + "[roi spot]\nrect = 0, 0, 1, 1\n")
        daemon = stack.enter_context(Daemon([program, "-c", "job.ini"], settings, folder))
        pid, marks = daemon.process.pid, [0]

        def end_step():
            wait_until(lambda: is_at_rest(pid), "the daemon to rest")
            marks.append(cpu_seconds(pid))

        daemon.feed(frame.tobytes())  # The start lasts until the first frame is out.
        api.attach(daemon)
        for _ in range(job.clients):  # Their sockets hold all that they are sent.
            stack.enter_context(socket.create_connection(("127.0.0.1", port)))
        end_step()
        for _ in range(FRAMES):
            daemon.feed(frame.tobytes())
        end_step()
        (folder / "job.ini").write_text(job.text + "[roi spot]\nrect = 0, 0, 2, 1\n")
        assert api.reload()["layout"] == 2
        end_step()
        assert api.put("rois/spot", rect=(0, 0, 3, 1))["layout"] == 3
        end_step()
        for path in ("config", "rois", "hello", "/metrics"):
            api.get(path)
        end_step()
        assert api.get("status")["frames"] == 1 + FRAMES
        peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return [*np.diff(marks) * (1e3, 1e6 / FRAMES, 1e3, 1e3, 1e3), peak_kb / 1000]


def growth_of(least, usual, large):
    """Beyond what the smallest job costs, which would hide it. A difference of less than half
    that is mostly noise."""
    return (large - least) / np.maximum(usual - least, least / 2)


def run(program):
    """Prints the table, and returns whether nothing grows faster than its job."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    print(f"CPU time and resident memory at two sizes, the least of {ROUNDS} runs.\n")
    print("| What grows | From, to |", " | ".join(COSTS), "| Fastest growth |")
    print("|---" * (len(COSTS) + 3) + "|")
    misses = []
    for name, (make_job, usual) in AXES.items():
        counts = (usual // 100, usual, 10 * usual)
        rounds = [[costs_of(program, make_job, count) for count in counts] for _ in range(ROUNDS)]
        costs = np.min(rounds, axis=0)
        growth = growth_of(*costs)
        pairs = " | ".join(f"{few:,.0f} to {many:,.0f}" for _, few, many in costs.T)
        print(
            f"| {name} | {usual:,} to {10 * usual:,} | {pairs} | {growth.max():.0f}x |", flush=True
        )
        for cost, factor in zip(COSTS, growth, strict=True):
            if factor > MOST_GROWTH:
                misses.append(f"{name}: {cost} grows {factor:.0f} times")
    return conclude(misses)
