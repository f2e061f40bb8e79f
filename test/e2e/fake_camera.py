"""The tests' end of fake_camera.c."""

import errno
import os
import struct
import time

import numpy as np

CAPTURE_NODE, METADATA_NODE = 0x04000001, 0x04800000
BUFFER_ERROR = 0x40
WIDTH, HEIGHT = 22, 6


class FakeCamera:
    def __init__(self, folder, library):
        self.path, self.model_path = folder / "video", folder / "video.model"
        self.env = {"LD_PRELOAD": str(library), "FAKE_CAMERA_MODEL": str(self.model_path)}
        self.fd = None
        self.padding = 0

    def plug_in(self, formats=("Y16 ", "GREY"), width=WIDTH, padding=0, fps=500, **faults):
        node, failure = faults.get("node", CAPTURE_NODE), faults.get("set_format_errno", 0)
        fourccs = "".join(formats).encode()
        model = struct.pack("<4I8s2I", width, HEIGHT, padding, fps, fourccs, node, failure)
        self.model_path.with_suffix(".new").write_bytes(model)
        self.model_path.with_suffix(".new").replace(self.model_path)
        self.padding = padding
        if not self.path.exists():
            os.mkfifo(self.path)
            self.fd = os.open(self.path, os.O_RDWR)

    def unplug(self):
        self.path.unlink()
        os.write(self.fd, struct.pack("<4Iq", 0, 0, 0, errno.ENODEV, 0))

    def deliver(self, frame, sequence, flags=0, cut=0, timestamp_us=None):
        rows = np.pad(frame.view(np.uint8), ((0, 0), (0, self.padding)), constant_values=255)
        data = rows.tobytes()[: rows.size - cut]
        timestamp_us = timestamp_us or time.monotonic_ns() // 1000
        os.write(self.fd, struct.pack("<4Iq", sequence, flags, len(data), 0, timestamp_us) + data)

    def hang(self):
        """Half an event, so that the driver's ioctl never returns."""
        os.write(self.fd, b"x")
