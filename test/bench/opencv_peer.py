"""OpenCV on a workload. It is called from C++, so that Python adds nothing to its time."""

import ctypes
import functools
import itertools

import agreement
import numpy as np
from workload import MOMENTS, STATS

FIELDS = [name for name, _ in STATS] + MOMENTS


class Setup(ctypes.Structure):
    _fields_ = (
        [(name, ctypes.c_void_p) for name in ("frames", "mask", "boxes")]
        + [(name, ctypes.c_uint64) for name in ("slot_bytes", "stride", "width", "height")]
        + [(name, ctypes.c_uint64) for name in ("sample_bytes", "rois", "with_centroid")]
    )


def load(path):
    library = ctypes.CDLL(str(path))
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    library.peer_version.restype = library.peer_name.restype = ctypes.c_char_p
    library.peer_open.restype = pointer
    library.peer_close.argtypes = [pointer]
    library.peer_name.argtypes = [pointer, size]
    library.peer_measure.argtypes = [pointer, size, pointer, size, pointer]
    library.peer_measure.restype = ctypes.c_bool
    return library


class Peer:
    """`candidates` maps a name, "plain" among them, to a function that measures some slots."""

    def __init__(self, library, workload):
        self.library, self.workload = library, workload
        info, boxes = workload.info, workload.boxes
        are_rects = np.count_nonzero(workload.mask) == np.sum(boxes[:, 2] * boxes[:, 3])
        setup = Setup(
            info.frames,
            None if are_rects else workload.mask.ctypes.data,
            boxes.ctypes.data,
            *(info.slot_bytes, info.stride, info.width, info.height, info.sample_bytes, info.rois),
            workload.with_centroid,
        )
        self.handle = library.peer_open(ctypes.byref(setup))
        self.record = np.zeros(info.rois, [(name, "f8") for name in FIELDS])
        self.record_address = self.record.ctypes.data
        names = (library.peer_name(self.handle, index) for index in itertools.count())
        self.candidates = {
            name.decode(): functools.partial(self.measure, index)
            for index, name in enumerate(itertools.takewhile(bool, names))
        }

    def close(self):
        self.library.peer_close(self.handle)

    def measure(self, index, slots):
        if not self.library.peer_measure(
            self.handle, index, slots, len(slots), self.record_address
        ):
            self.record.fill(np.nan)

    def differing_fields(self, name):
        """Between a candidate and roicast, on every ROI of the pool's next frame."""
        slots = self.workload.slots(1)
        self.workload.measure(slots)
        self.candidates[name](slots)
        fields = [field for field in FIELDS if field in self.workload.record.dtype.names]
        return agreement.differing_fields(self.workload.record, self.record, fields)
