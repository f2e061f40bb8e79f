"""The CPU back end on one core, beside a plain read of the same bytes and plain OpenCV."""

import ctypes
import statistics
import time

import cv2
import numpy as np

POOL_BYTES = 320 * 1000 * 1000  # Far larger than any cache.
ROUNDS = 9
WORKLOADS = {"W1": 0, "W2": 1, "W3": 2}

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


def memory_at(address, count):
    return (ctypes.c_uint8 * count).from_address(address)


class Workload:
    def __init__(self, library, name, with_centroid):
        self.library, self.with_centroid = library, with_centroid
        self.info = info = Description()
        library.bench_open.restype = library.bench_measure.restype = ctypes.c_bool
        opened = library.bench_open(
            ctypes.c_size_t(WORKLOADS[name]),
            ctypes.c_bool(with_centroid),
            ctypes.c_size_t(POOL_BYTES),
            ctypes.byref(info),
        )
        assert opened, f"cannot set up {name}"
        self.handle = ctypes.c_void_p(info.bench)
        self.frames = np.ndarray(
            (info.slot_count, info.height, info.width),
            f"u{info.sample_bytes}",
            memory_at(info.frames, info.slot_count * info.slot_bytes),
            strides=(info.slot_bytes, info.stride, info.sample_bytes),
        )
        fields = STATS + (CENTROID if with_centroid else [])
        self.record = np.frombuffer(memory_at(info.record, info.record_bytes), fields, offset=32)
        self.boxes = [self.box(roi) for roi in range(info.rois)]

    def box(self, roi):
        box = (ctypes.c_uint32 * 4)()
        self.library.bench_box(self.handle, ctypes.c_size_t(roi), box)
        return tuple(box)

    def close(self):
        self.library.bench_close(self.handle)

    def ours(self):
        assert self.library.bench_measure(self.handle, 0, len(self.frames))

    def plain_read(self):
        self.library.bench_read(self.handle, 0, len(self.frames))

    def opencv(self):
        """What a user would write. Only OpenCV's calls are timed, and no arithmetic after them."""
        for frame in self.frames:
            results = []
            for x, y, width, height in self.boxes:
                view = frame[y : y + height, x : x + width]
                moments = cv2.moments(view) if self.with_centroid else None
                results.append((cv2.meanStdDev(view), cv2.minMaxLoc(view), moments))
        return results

    def check_agreement(self):
        self.ours()
        for ours, box, theirs in zip(self.record, self.boxes, self.opencv(), strict=True):
            (mean, stddev), (low, high, _, _), m = theirs
            expected = {"mean": mean.item(), "stddev": stddev.item(), "min": low, "max": high}
            if m:
                expected["x"] = box[0] + m["m10"] / m["m00"]
                expected["y"] = box[1] + m["m01"] / m["m00"]
                expected["sigma_x"] = (m["mu20"] / m["m00"]) ** 0.5
                expected["sigma_y"] = (m["mu02"] / m["m00"]) ** 0.5
            for field, value in expected.items():
                assert abs(ours[field] - value) <= 1e-6 * abs(value), (field, ours[field], value)

    def microseconds_per_frame(self):
        """The median thread CPU time of each variant, with the variants interleaved."""
        samples = {self.plain_read: [], self.ours: [], self.opencv: []}
        for _ in range(ROUNDS):
            for variant, times in samples.items():
                start = time.thread_time()
                variant()
                times.append((time.thread_time() - start) * 1e6 / len(self.frames))
        return [statistics.median(times) for times in samples.values()]


def run(library_path):
    """Prints the table, and returns whether W1 with centroid meets its target."""
    cv2.setNumThreads(1)
    library = ctypes.CDLL(str(library_path))
    print(f"Microseconds a frame on one core, cold; OpenCV {cv2.__version__}. All agree.\n")
    print(
        "| Workload | Plain read | roicast | Plain OpenCV | Of the read's speed | Against OpenCV |"
    )
    print("|---|---|---|---|---|---|")
    ratios = {}
    for name in WORKLOADS:
        for with_centroid in (False, True):
            workload = Workload(library, name, with_centroid)
            workload.check_agreement()
            read, ours, opencv = workload.microseconds_per_frame()
            kernels = workload.info.kernels.decode()
            workload.close()
            ratios[name, with_centroid] = opencv / ours
            print(
                f"| {name} {'+ centroid' if with_centroid else 'stats'} | {read:.0f} | {ours:.0f} "
                f"| {opencv:.0f} | {read / ours:.0%} | {opencv / ours:.1f}x |",
                flush=True,
            )
    ratio = ratios["W1", True]
    print(
        f"\nBack end: {kernels}. W1 with centroid: {ratio:.1f}x plain OpenCV; the target is 8x.\n"
    )
    return ratio >= 8
