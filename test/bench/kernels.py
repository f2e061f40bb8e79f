"""The CPU back end on one core, beside a plain read of the same bytes and OpenCV."""

import contextlib
import ctypes
import itertools
import statistics
import time
from typing import NamedTuple

import agreement
import opencv_peer
import plain_read
from verdict import conclude
from workload import POOL_BYTES, Workload

WORKLOAD_COUNT = 6
# The workloads with targets, and the least share of the read's speed: for stats, and with centroid.
SHARES_OF_READ = {"W1": (0.7, 0.6), "W2": (0.6, 0.5), "W3": (0.7, 0.6), "W4": (0.7, 0.6)}
AGAINST_TUNED_CENTROID, AGAINST_TUNED_16_BITS, AGAINST_TUNED_8_BITS = 4, 1.8, 1

# Heats thin out the candidates. Each has its rounds, frames a round, and how many go on.
HEATS = ((1, 1, 16), (5, 2, 2))
ROUNDS, FRAMES = 15, 6


class Row(NamedTuple):
    """In microseconds a frame."""

    label: str
    read: float
    ours: float
    tuned: float
    plain: float
    read_name: str
    tuned_name: str


def microseconds(workload, variants, is_hot, rounds, frames):
    """The median thread CPU time a frame of each variant, with the variants interleaved."""
    samples = {name: [] for name in variants}
    for _ in range(rounds):
        for name, variant in variants.items():
            if is_hot:
                variant(workload.slots(1, is_hot))
            slots = workload.slots(frames, is_hot)
            start = time.thread_time()
            variant(slots)
            samples[name].append((time.thread_time() - start) * 1e6 / frames)
    return {name: statistics.median(times) for name, times in samples.items()}


def finalists(workload, candidates, is_hot):
    for rounds, frames, kept in HEATS:
        times = microseconds(workload, candidates, is_hot, rounds, frames)
        candidates = {name: candidates[name] for name in sorted(times, key=times.get)[:kept]}
    return candidates


def agreeing_candidates(peer, label):
    """This first call also lets each of them allocate."""
    differing = {name: peer.differing_fields(name) for name in peer.candidates}
    assert not differing["plain"], f"{label}: plain OpenCV differs in {differing['plain']}"
    for name, fields in differing.items():
        if fields:
            print(f"{label}: left out '{name}', which differs in {', '.join(fields)}")
    return {name: peer.candidates[name] for name, fields in differing.items() if not fields}


def measure_row(workload, peer, candidates, label, is_hot):
    reads = finalists(workload, plain_read.candidates(workload, is_hot), is_hot)
    tuned = finalists(workload, candidates, is_hot)
    variants = reads | {"roicast": workload.measure} | tuned | {"plain": candidates["plain"]}
    times = microseconds(workload, variants, is_hot, ROUNDS, FRAMES)
    read, best = min(reads, key=times.get), min([*tuned, "plain"], key=times.get)
    differing = peer.differing_fields(best)
    assert not differing, f"{label}: '{best}' differs in {differing}"
    return Row(label, times[read], times["roicast"], times[best], times["plain"], read, best)


def misses_of(row, workload):
    if workload.with_centroid:
        against_tuned = AGAINST_TUNED_CENTROID
    else:
        is_wide = workload.info.sample_bytes == 2
        against_tuned = AGAINST_TUNED_16_BITS if is_wide else AGAINST_TUNED_8_BITS
    share, ratio = row.read / row.ours, row.tuned / row.ours
    least = SHARES_OF_READ[workload.name][workload.with_centroid]
    if share < least:
        yield f"{row.label}: {share:.1%} of the read's speed; the target is {least:.0%}"
    if ratio < against_tuned:
        yield f"{row.label}: {ratio:.2f}x tuned OpenCV; the target is {against_tuned}x"


def print_table(title, rows):
    print(
        f"\n| {title} | Plain read | roicast | Tuned OpenCV | Plain OpenCV | Of the read's speed "
        "| Against tuned | Against plain | Fastest OpenCV | Fastest read |"
    )
    print("|---" * 10 + "|")
    for label, read, ours, tuned, plain, read_name, tuned_name in rows:
        print(
            f"| {label} | {read:.0f} | {ours:.0f} | {tuned:.0f} | {plain:.0f} | {read / ours:.0%} "
            f"| {tuned / ours:.1f}x | {plain / ours:.1f}x | {tuned_name} | {read_name} |"
        )


def run(library_path, peer_path):
    """Prints the tables and each missed target, and returns whether all are met."""
    library, opencv = ctypes.CDLL(str(library_path)), opencv_peer.load(peer_path)
    cold, hot, misses = [], [], []
    for index, with_centroid in itertools.product(range(WORKLOAD_COUNT), (False, True)):
        with (
            contextlib.closing(Workload(library, index, with_centroid)) as workload,
            contextlib.closing(opencv_peer.Peer(opencv, workload)) as peer,
        ):
            label = f"{workload.name} {'+ centroid' if with_centroid else 'stats'}"
            back_end = workload.info.kernels.decode()
            candidates = agreeing_candidates(peer, label)
            cold.append(measure_row(workload, peer, candidates, label, is_hot=False))
            hot.append(measure_row(workload, peer, candidates, label, is_hot=True))
            if workload.name in SHARES_OF_READ:
                misses += misses_of(cold[-1], workload)

    version = opencv.peer_version().decode()
    print(f"Microseconds a frame on one core: {back_end}, and OpenCV {version} from C++.")
    print(f"All agree on every ROI: {agreement.STATEMENT}.")
    print_table(f"Cold, {POOL_BYTES // 10**6} MB", cold)
    print_table("Hot, one frame", hot)
    return conclude(misses)
