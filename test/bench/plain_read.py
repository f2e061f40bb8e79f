"""Ways of only reading the cache lines of a workload's ROIs. The C side is read_bench.c."""

import ctypes
import itertools

import numpy as np

LINE_BYTES = 64
LOOKAHEADS = (0, 16, 32, 64, 128)
STREAMS = (2, 4, 8)


class Pass(ctypes.Structure):
    _fields_ = (
        [(name, ctypes.c_void_p) for name in ("frames", "lines")]
        + [(name, ctypes.c_uint64) for name in ("slot_bytes", "line_count", "lookahead")]
        + [("loads_all", ctypes.c_bool)]
    )


def orders_of(workload):
    """The offset of each line, once. Several streams keep more hardware prefetchers busy."""
    info = workload.info
    ys, xs = np.nonzero(workload.mask)
    lines = (ys * info.stride + xs * info.sample_bytes) // LINE_BYTES * LINE_BYTES
    lines = lines[np.diff(lines, prepend=-1) != 0]
    orders = {"in order": lines}
    for streams in STREAMS:
        place_in_stream = np.arange(len(lines)) % (len(lines) // streams + 1)
        orders[f"{streams} streams"] = lines[np.argsort(place_in_stream, kind="stable")]
    return orders


def reader(workload, lines, lookahead, loads_all):
    info = workload.info
    padded = np.pad(lines, (0, lookahead), "edge").astype(np.uint32)
    how = Pass(info.frames, padded.ctypes.data, info.slot_bytes, len(lines), lookahead, loads_all)
    how.owner = padded
    pointer = ctypes.pointer(how)
    return lambda slots: workload.library.bench_read(pointer, slots, ctypes.c_size_t(len(slots)))


def candidates(workload, is_hot):
    """By name. From memory a line costs the same however little of it is used; not so when hot."""
    loads = {"all bytes": True} | ({} if is_hot else {"a byte a line": False})
    return {
        f"{order}, {load}, {lookahead} ahead": reader(workload, lines, lookahead, loads[load])
        for (order, lines), lookahead, load in itertools.product(
            orders_of(workload).items(), LOOKAHEADS, loads
        )
    }
