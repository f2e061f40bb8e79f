"""The tests' end of test/fake_camera."""

import dataclasses
import errno
import os
import struct
import time

import numpy as np
from formats import bits_of, fourcc

CAPTURE_NODE, MULTIPLANAR_NODE, METADATA_NODE = 0x04000001, 0x04001000, 0x04800000
MEDIA_CONTROLLER_NODE = CAPTURE_NODE | 0x20000000
BUFFER_ERROR = 0x40
USERPTR_WORKS, USERPTR_NO_BUFFERS, USERPTR_NO_QUEUEING, USERPTR_OUT_OF_ORDER = range(4)
WIDTH, HEIGHT = 22, 6


@dataclasses.dataclass
class Model:
    """The members of `struct model` that follow the formats."""

    width: int = WIDTH
    height: int = HEIGHT
    padding: int = 0
    fps: int = 500
    node: int = CAPTURE_NODE
    open_errno: int = 0
    set_format_errno: int = 0
    buffers_errno: int = 0
    is_tegra: bool = False
    userptr: int = USERPTR_WORKS
    data_offset: int = 0
    plane_count: int = 1
    first_fps: int = 0
    rate_errno: int = 0
    start_errno: int = 0
    starts_late: bool = False
    has_modes: bool = False
    overrides: bool = False
    colorspace: int = 0
    ycbcr_enc: int = 0
    quantization: int = 0


class FakeCamera:
    def __init__(self, folder, library):
        self.folder = folder / "camera"
        self.folder.mkdir()
        self.path = self.folder / "video"
        self.env = {"LD_PRELOAD": str(library), "FAKE_CAMERA": str(self.folder)}
        self.fd = None
        self.padding = 0

    def plug_in(self, formats=("Y16", "GREY"), row_bytes=None, **members):
        model = Model(**members)
        rows = [row_bytes or model.width * (2 if bits_of(name) > 8 else 1) for name in formats]
        numbers = [*map(fourcc, formats), *rows, *dataclasses.astuple(model)]
        (self.folder / "model.new").write_bytes(struct.pack(f"<{len(numbers)}I", *numbers))
        (self.folder / "model.new").replace(self.folder / "model")
        self.padding = model.padding
        if not self.path.exists():
            os.mkfifo(self.path)
            self.fd = os.open(self.path, os.O_RDWR)

    def plug_into_jetson(self, chip, name="SRGGB10", offset_ns=0, **members):
        (self.folder / "compatible").write_text(f"nvidia,p3310\0nvidia,tegra{chip}\0")
        (self.folder / "offset_ns").write_text(f"{offset_ns}\n")
        self.plug_in((name, "YUYV"), is_tegra=True, starts_late=chip in (186, 210), **members)
        self.padding = -2 * WIDTH % 64

    def fail(self, number):
        os.write(self.fd, struct.pack("<4Iq", 0, 0, 0, number, 0))

    def unplug(self):
        self.path.unlink()
        self.fail(errno.ENODEV)

    def deliver(self, frame, sequence, flags=0, cut=0, timestamp_us=None):
        """`frame` is an array, whose rows get their padding, or the very bytes."""
        if not isinstance(frame, bytes):
            padding = ((0, 0), (0, self.padding))
            frame = np.pad(frame.view(np.uint8), padding, constant_values=255).tobytes()
        data = frame[: len(frame) - cut]
        timestamp_us = timestamp_us or time.monotonic_ns() // 1000
        os.write(self.fd, struct.pack("<4Iq", sequence, flags, len(data), 0, timestamp_us) + data)

    def recover(self, sequence: int) -> None:
        """As Xavier and Orin do after a capture error or a timeout: every buffer comes back flagged
        and unstamped, and one that was just queued has no number. The count then starts again."""
        for number in (sequence, 0, *range(sequence + 1, sequence + 32)):
            os.write(self.fd, struct.pack("<4Iq", number, BUFFER_ERROR, 0, 0, 0))

    def hang(self):
        """Half an event, so that the driver's ioctl never returns."""
        os.write(self.fd, b"x")

    @property
    def trace(self):
        """What has reached the driver and the sensor, in order."""
        path = self.folder / "trace"
        return path.read_text().splitlines() if path.exists() else []
