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
# If two separate jobs gain less, the limit is memory, or a core that two virtual ones share.
LIMITED_BY_CORES = 1.7


def seconds_for(workloads, is_hot):
    """Each measures its frames on a thread of its own."""
    jobs = [(workload.measure, workload.slots(FRAMES, is_hot)) for workload in workloads]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        start = time.perf_counter()
        others = [pool.submit(*job) for job in jobs[1:]]
        jobs[0][0](jobs[0][1])
        for other in others:
            other.result()
        return (time.perf_counter() - start) / FRAMES / len(workloads)


def compare(one, other, two, is_hot):
    """The microseconds a frame on one thread, on two, and in two separate jobs."""
    variants = ([one], [two], [one, other])
    rounds = [[seconds_for(workloads, is_hot) for workloads in variants] for _ in range(ROUNDS)]
    assert not is_hot or one.record.tobytes() == two.record.tobytes()
    return [statistics.median(times) * 1e6 for times in zip(*rounds, strict=True)]


def run(library_path):
    """Prints the table, and returns whether the target is met where one core is the limit."""
    library, judged = ctypes.CDLL(str(library_path)), {}
    print("Elapsed microseconds a frame. Two separate jobs show what the two cores can give.\n")
    print("| | One thread | Two threads | Gain | Gain of two jobs |\n|---|---|---|---|---|")
    for index in WORKLOADS:
        with contextlib.ExitStack() as stack:
            workloads = [
                stack.enter_context(contextlib.closing(Workload(library, index, True, threads)))
                for threads in (1, 1, 2)
            ]
            for is_hot in (True, False):
                alone, shared, apart = compare(*workloads, is_hot)
                label = f"{workloads[0].name} + centroid, {'hot' if is_hot else 'cold'}"
                gains = f"{alone / shared:.2f}x | {alone / apart:.2f}x"
                print(f"| {label} | {alone:.0f} | {shared:.0f} | {gains} |")
                if alone / apart >= LIMITED_BY_CORES:
                    judged[label] = alone / shared
    print(
        f"\nThe target is for the {len(judged)} rows where jobs gain {LIMITED_BY_CORES}x or more."
    )
    misses = [
        f"{label}: {gain:.2f}x; the target is {FEWEST_TIMES}x"
        for label, gain in judged.items()
        if gain < FEWEST_TIMES
    ]
    return conclude(misses if judged else ["this machine never gave two cores' worth"])
