"""A workload's pool of random frames, and the CPU back end on it. The C side is cpu_bench.c."""

import ctypes

import numpy as np

POOL_BYTES = 320 * 1000 * 1000  # Far larger than any cache.

STATS = [
    ("count", "<i8"),
    ("sum", "<i8"),
    ("mean", "<f8"),
    ("stddev", "<f8"),
    ("min", "<i8"),
    ("max", "<i8"),
]
MOMENTS = ["weight", "x", "y", "sigma_x", "sigma_y", "cov_xy", "angle_deg"]
CENTROID = [("area", "<i8")] + [(name, "<f8") for name in MOMENTS]


class Description(ctypes.Structure):
    _fields_ = (
        [(name, ctypes.c_void_p) for name in ("bench", "frames", "record")]
        + [("kernels", ctypes.c_char_p)]
        + [(name, ctypes.c_uint64) for name in ("slot_bytes", "slot_count", "stride", "width")]
        + [(name, ctypes.c_uint64) for name in ("height", "sample_bytes", "rois", "record_bytes")]
    )


class Workload:
    """`index` is that of workloads.c. `record` holds the fields of the frame last measured."""

    def __init__(self, library, index, with_centroid, threads=1):
        self.library, self.with_centroid = library, with_centroid
        self.info = info = Description()
        library.bench_open.restype = library.bench_measure.restype = ctypes.c_bool
        library.workload_name.restype = ctypes.c_char_p
        self.name = library.workload_name(ctypes.c_size_t(index)).decode()
        opened = library.bench_open(
            ctypes.c_size_t(index),
            ctypes.c_bool(with_centroid),
            ctypes.c_uint32(threads),
            ctypes.c_size_t(POOL_BYTES),
            ctypes.byref(info),
        )
        assert opened, f"cannot set up {self.name}"
        self.handle = ctypes.c_void_p(info.bench)
        self.next_slot = 0

        record = (ctypes.c_uint8 * info.record_bytes).from_address(info.record)
        self.record = np.frombuffer(record, STATS + (CENTROID if with_centroid else []), offset=32)
        self.boxes = np.zeros((info.rois, 4), np.int32)
        for roi, box in enumerate(self.boxes):
            library.bench_box(self.handle, ctypes.c_size_t(roi), box.ctypes)
        self.mask = np.zeros((info.height, info.width), np.uint8)
        library.bench_mask(self.handle, self.mask.ctypes)

    def close(self):
        self.library.bench_close(self.handle)

    def slots(self, count, is_hot=False):
        """Cold, they go round the pool, whichever variant asks. Hot, they are all the same."""
        if is_hot:
            return (ctypes.c_uint32 * count)()
        first, self.next_slot = self.next_slot, self.next_slot + count
        slots = (slot % self.info.slot_count for slot in range(first, self.next_slot))
        return (ctypes.c_uint32 * count)(*slots)

    def measure(self, slots):
        measured = self.library.bench_measure(self.handle, slots, ctypes.c_size_t(len(slots)))
        assert measured, f"the back end failed on {self.name}"
