"""The CPU back end on frames that the caller makes, and its time beside a peer's."""

import ctypes
import statistics
import time

import numpy as np
from workload import Description

ROUNDS = 15


class Job(ctypes.Structure):
    _fields_ = (
        ("measures", ctypes.c_char_p),
        *((name, ctypes.c_uint32) for name in ("width", "height", "cells", "frames", "threshold")),
        ("is_share", ctypes.c_bool),
    )


class GridJob:
    """`cells` x `cells` ROIs, whose fields are all doubles. A share is in millionths."""

    def __init__(self, library, frames, measures, cells=1, threshold=0, is_share=False):
        self.library, self.count, info = library, len(frames), Description()
        for function in ("bench_open_grid", "bench_take_reference", "bench_measure"):
            getattr(library, function).restype = ctypes.c_bool
        job = Job(measures.encode(), *frames.shape[:0:-1], cells, len(frames), threshold, is_share)
        assert library.bench_open_grid(ctypes.byref(job), ctypes.byref(info))
        self.handle = ctypes.c_void_p(info.bench)
        ring = (ctypes.c_uint8 * (info.slot_bytes * info.slot_count)).from_address(info.frames)
        np.ndarray(frames.shape, "<u2", ring, strides=(info.slot_bytes, info.stride, 2))[:] = frames
        record = (ctypes.c_uint8 * info.record_bytes).from_address(info.record)
        self.fields = np.frombuffer(record, "<f8", offset=32).reshape(info.rois, -1)

    def close(self):
        self.library.bench_close(self.handle)

    def take_reference(self, frame):
        assert self.library.bench_take_reference(self.handle, frame)

    def measure(self, *frames):
        """By default all of them. Returns the last one's fields, with a row for each ROI."""
        frames = frames or range(self.count)
        slots = (ctypes.c_uint32 * len(frames))(*frames)
        assert self.library.bench_measure(self.handle, slots, ctypes.c_size_t(len(slots)))
        return self.fields.copy()


def microseconds(variants, frames):
    """The median thread CPU time a frame of each variant, with the variants interleaved."""
    samples = [[] for _ in variants]
    for _ in range(ROUNDS):
        for times, variant in zip(samples, variants, strict=True):
            start = time.thread_time()
            variant()
            times.append((time.thread_time() - start) * 1e6 / frames)
    return [statistics.median(times) for times in samples]
