"""The sweep of a start, for the sources that the job of test_sweeps.py does not have."""

import contextlib
import functools
import json
import os
import subprocess

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH, FakeCamera
from formats import luma
from protocol import assert_accounted, of_type
from scenarios import await_exit
from scenes import pgm, random_frames
from sweep import LANE_COUNT, assert_sound, sweep
from trial import ExitedError, Injector

FRAME_COUNT = 2
CAMERA = "path = camera/video\nstall_timeout_ms = 0\n"
VALUES = random_frames(1, WIDTH, HEIGHT, top=1023)[0]


class Source(contextlib.ExitStack):
    """In place of a Job. `prepare` returns more of the configuration, the one frame that the camera
    delivers, and its sum."""

    def __init__(self, program, build, folder, prepare):
        super().__init__()
        folder.mkdir()
        self.camera = FakeCamera(folder, build / "test/fake_camera.so")
        keys, self.frame, self.sum = prepare(self.camera, folder)
        text = f"[pipeline]\nbackend = cpu\nring_frames = 4\n[source]\nframes = {FRAME_COUNT}\n"
        (folder / "job.ini").write_text(text + keys, encoding="utf-16")
        if self.frame is not None:
            self.callback(os.close, self.camera.fd)
            os.set_blocking(self.camera.fd, False)
        self.injector = Injector(program, build, folder, self.camera)
        self.callback(self.injector.close)

    def reset(self):
        if self.frame is None:
            return
        (self.camera.folder / "trace").unlink(missing_ok=True)
        with contextlib.suppress(BlockingIOError):
            os.read(self.camera.fd, 1 << 16)
        for sequence in range(FRAME_COUNT):
            self.camera.deliver(self.frame, sequence)


def jetson(camera, _):
    camera.plug_into_jetson(186)
    keys = "fps = 500\n[controls]\nexposure = 900\n"
    return CAMERA + keys, VALUES << 4, VALUES.sum()


@functools.cache
def flat_jpeg(value):
    command = "ffmpeg -v error -f rawvideo -pix_fmt gray -s 32x16 -color_range pc -i - "
    command += "-pix_fmt yuvj422p -q:v 1 -qmin 1 -f mjpeg -"
    frame = bytes([value]) * 32 * 16
    return subprocess.run(command.split(), input=frame, capture_output=True, check=True).stdout


def jpeg(camera, _):
    camera.plug_in(("MJPEG", "GREY"), width=32, height=16)
    return CAMERA, flat_jpeg(77), 77 * 32 * 16


def converted(camera, _):
    camera.plug_in(("RGB565", "GREY"), row_bytes=2 * WIDTH)
    rgb = np.stack([VALUES >> 11 << 3, (VALUES >> 5 & 63) << 2, (VALUES & 31) << 3], axis=2)
    return CAMERA, VALUES, luma(rgb).sum()


def file(_, folder):
    (folder / "frames.pgm").write_bytes(pgm(VALUES))
    return "type = file\npath = frames.pgm\nloop = yes\n", None, VALUES.sum()


def run_to_the_end(source, trial):
    trial.arm()
    trial.start()
    with contextlib.suppress(ExitedError):
        await_exit(trial)
    trial.end()
    if trial.status != 0:
        raise ExitedError

    messages = [json.loads(line) for line in trial.out.splitlines()]
    assert_accounted(messages, end=FRAME_COUNT)
    sums = [frame["rois"]["frame"]["sum"] for frame in of_type(messages, "frame")]
    # To libjpeg's caller, a frame that it has no memory for is a damaged one.
    may_lose = "libjpeg" in "".join(trial.reports("fails"))
    assert {*sums} == {source.sum} and len(sums) >= FRAME_COUNT - may_lose
    if "driver tegra-video" in trial.log:
        reached = dict(line.split("=") for line in source.camera.trace if "=" in line)
        assert reached.items() >= {"Frame Rate": "500000000", "Exposure": "900"}.items()


@pytest.mark.parametrize(
    ("prepare", "kind", "fewest"),
    [
        (jetson, "ioctl", 60),
        (jetson, "descriptor", 3),
        (jetson, "memory", 8),
        (jpeg, "memory", 8),
        (converted, "memory", 6),
        (converted, "ioctl", 30),
        (file, "memory", 50),
        (file, "descriptor", 15),
    ],
)
def test_each_call_fails_in_turn(program, build, tmp_path, prepare, kind, fewest):
    with contextlib.ExitStack() as stack:
        folders = [tmp_path / str(lane) for lane in range(LANE_COUNT)]
        sources = [stack.enter_context(Source(program, build, own, prepare)) for own in folders]
        threads = None if prepare is file else {"capture"}
        faults = assert_sound(sweep(sources, run_to_the_end, kind, threads), program)
    print(f"faults: {prepare.__name__}, {kind}: {faults.total()} {dict(faults)}")
    assert faults.total() >= fewest
