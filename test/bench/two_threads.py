"""pipeline.threads = 2 against one thread, on batches of one frame that follow without a pause."""

import concurrent.futures
import contextlib
import ctypes
import statistics
import time

from verdict import conclude
from workload import Workload

WORKLOADS = range(4)
ROUNDS, FRAMES = 25, 60
FEWEST_TIMES = 1.5


def seconds_for(*workloads):
    """Each measures its frames on a thread of its own."""
    jobs = [(workload.measure, workload.slots(FRAMES)) for workload in workloads]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        others = [pool.submit(*job) for job in jobs[1:]]
        jobs[0][0](jobs[0][1])
        for other in others:
            other.result()
        return (time.perf_counter() - start) / FRAMES / len(workloads)


def run(library_path):
    """Prints the table, and returns whether the target is met."""
    library, misses = ctypes.CDLL(str(library_path)), []
    print("Elapsed microseconds a frame, cold. Two separate jobs show what two cores can give.\n")
    print(
        "| | One thread | Two threads | Gain | Gain of two separate jobs |\n|---|---|---|---|---|"
    )
    for index in WORKLOADS:
        with contextlib.ExitStack() as stack:
            one, other, two = (
                stack.enter_context(contextlib.closing(Workload(library, index, True, threads)))
                for threads in (1, 1, 2)
            )
            rounds = [
                (seconds_for(one), seconds_for(two), seconds_for(one, other)) for _ in range(ROUNDS)
            ]
            for workload in (one, two):
                workload.measure(workload.slots(1, is_hot=True))
            assert one.record.tobytes() == two.record.tobytes()
        alone, shared, apart = (
            statistics.median(times) * 1e6 for times in zip(*rounds, strict=True)
        )
        label = f"{one.name} + centroid"
        print(
            f"| {label} | {alone:.0f} | {shared:.0f} | {alone / shared:.2f}x | {alone / apart:.2f}x |"
        )
        if alone / shared < FEWEST_TIMES:
            misses.append(f"{label}: {alone / shared:.2f}x; the target is {FEWEST_TIMES}x")
    return conclude(misses)
