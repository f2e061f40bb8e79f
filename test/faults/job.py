"""A job that uses everything, and the folder, camera and ports that it runs on."""

import contextlib
import os
import shutil
import socket

import numpy as np
from fake_camera import HEIGHT, FakeCamera
from reference import ALL_MEASURES, correct, measure_mask
from scenes import pgm, random_frames
from shapes import grid_masks, mask_of, rect_mask
from trial import Injector

WIDTH = 32  # Rows of 64 bytes, which userptr needs.
FRAMES = random_frames(4, WIDTH, HEIGHT, top=30000)
FRAMES[1:, 1, 1] = 60000
DARK = random_frames(1, WIDTH, HEIGHT, seed=1, top=50)[0]
FLAT = random_frames(1, WIDTH, HEIGHT, seed=2, top=500)[0] + 9000
BAD = rect_mask((3, 3, 1, 1), WIDTH, HEIGHT).astype(np.uint8)
LABELS = (np.arange(WIDTH) // 12 * np.ones((HEIGHT, 1))).astype(np.uint8)
SHAPES = {"ellipse": (9, 3, 4, 2), "ring": (16, 3, 1, 2), "polygon": (20, 0, 30, 1, 25, 5)}
BEAM_MEASURES = ALL_MEASURES.replace("motion, ", "")

CONFIGURATION = """
[source]
path = camera/video
size = {width}x{height}
format = Y16
fps = 500
io = {io}
stall_timeout_ms = 0
[controls]
auto_exposure = manual_mode
exposure_time_absolute = 20
[correction]
dark = dark.pgm
flat = flat.pgm
bad_pixels = bad.pgm
[reference]
image = flat.pgm
[pipeline]
backend = cpu
threads = 2
ring_frames = 16
[roi beam]
rect = 0, 0, 2, 2
measure = {measures}
[roi ellipse]
ellipse = 9, 3, 4, 2
[roi ring]
ring = 16, 3, 1, 2
[roi polygon]
polygon = 20 0, 30 1, 25 5
[roi cells]
rect = 0, 0, 8, 4
grid = 2x1
[roi mask]
mask = labels.pgm
[roi labels]
labels = labels.pgm
[rule hot]
when = beam.max > 50000
clear_when = beam.max <= 50000 or moving_std(beam.max, 4) < reference(beam.min) - 1e6
clip_before = 1
clip_after = 1
[output live]
type = tcp
address = 127.0.0.1:{tcp}
allow = 127.0.0.0/8
[output push]
type = udp
address = 127.0.0.1:{udp}
encoding = binary
float_bits = 32
delay_ms = 1
[output table]
type = file
path = results.csv
encoding = csv
fields = sum
[output pipe]
type = file
path = -
[output fleet]
type = mqtt
address = 127.0.0.1:{mqtt}
[http]
address = 127.0.0.1:{http}
[daemon]
state_dir = state
trace_file = trace.json
"""
DROP_IN = """
[roi beam]
rect = 0, 0, {beam}, 5
[controls]
gain = {gain}
[pipeline]
max_batch = {batch}
"""
EDITS = "[edits]\nversion = 1\n[controls]\nhorizontal_flip = 1\n[roi ring]\nring = 16, 3, 1, 2\n"
TORN_TABLE = "seq,time_us,mono_us,gap_count,gap_cause,old.sum\n0,1,1,,,77\n1,2,2,"


def expected_rois(beam_width):
    """For each frame, the fields of each ROI."""
    masks = {"beam": rect_mask((0, 0, beam_width, 5), WIDTH, HEIGHT)}
    masks |= {kind: mask_of(kind, numbers, WIDTH, HEIGHT) for kind, numbers in SHAPES.items()}
    masks |= grid_masks("cells", (0, 0, 8, 4), 2, 1, WIDTH, HEIGHT)
    masks |= {"mask": LABELS > 0, "labels.1": LABELS == 1, "labels.2": LABELS == 2}
    frames, good = correct(FRAMES, DARK, FLAT, BAD)
    reference = correct(FLAT[None], DARK, FLAT, BAD)[0][0].astype(np.uint16)
    return [
        {
            name: measure_mask(
                frame,
                mask & good,
                BEAM_MEASURES if name == "beam" else "stats",
                reference=reference,
            )
            for name, mask in masks.items()
        }
        for frame in frames.astype(np.uint16)
    ]


class Job(contextlib.ExitStack):
    def __init__(self, program, build, folder, io):
        super().__init__()
        self.folder = folder
        (folder / "job.ini.d").mkdir(parents=True)
        (folder / "state").mkdir()
        self.camera = FakeCamera(folder, build / "test/fake_camera.so")
        self.camera.plug_in(("GREY", "Y16"), width=WIDTH, first_fps=30)
        self.callback(os.close, self.camera.fd)
        os.set_blocking(self.camera.fd, False)
        for name, picture in {"dark": DARK, "flat": FLAT, "bad": BAD, "labels": LABELS}.items():
            (folder / f"{name}.pgm").write_bytes(pgm(picture))

        self.udp = self.reserve_port(socket.SOCK_DGRAM)
        self.udp.setblocking(False)
        self.datagrams = []
        self.ports = {
            name: self.reserve_port().getsockname()[1] for name in ("tcp", "http", "mqtt")
        }
        self.ports["udp"] = self.udp.getsockname()[1]
        keys = {"width": WIDTH, "height": HEIGHT, "io": io, "measures": BEAM_MEASURES}
        (folder / "job.ini").write_text(CONFIGURATION.format(**keys, **self.ports))

        self.injector = Injector(program, build, folder, self.camera)
        self.callback(self.injector.close)

    def reserve_port(self, kind=socket.SOCK_STREAM):
        """It does not listen, so the daemon can, while the kernel gives the port to nobody else."""
        holder = self.enter_context(socket.socket(type=kind))
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        return holder

    def configure(self, **keys):
        self.write("job.ini.d/site.ini", DROP_IN.format(**keys))

    def write(self, name, text):
        """As a new file, since ext4 takes one that is written over to the disk at once."""
        (self.folder / name).unlink(missing_ok=True)
        (self.folder / name).write_text(text)

    def reset(self):
        """To what the first trial found."""
        self.configure(beam=6, gain=2, batch=4)
        self.write("state/edits.ini", EDITS)
        self.write("results.csv", TORN_TABLE)
        for name in ("state/token", "camera/trace", "trace.json.old"):
            (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.folder / "clips", ignore_errors=True)
        with contextlib.suppress(BlockingIOError):
            os.read(self.camera.fd, 1 << 16)
        self.receive()
        self.datagrams = []

    def receive(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.datagrams.append(self.udp.recv(1 << 16))

    def connect(self, name):
        return socket.create_connection(("127.0.0.1", self.ports[name]))

    def controls(self):
        """What the sensor was last given."""
        return dict(line.split("=") for line in self.camera.trace if "=" in line)
