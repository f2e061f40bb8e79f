"""Plays a golden folder's input to the real daemon, through the tests' fake camera.

PYTHONPATH=test/e2e python3 test/golden/record.py BUILD FOLDER adds to FOLDER the files that the run
makes and that are not there yet. It replaces none.
"""

import contextlib
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

import numpy as np
from fake_camera import BUFFER_ERROR, FakeCamera
from harness import Daemon, wait_until
from protocol import Decoder, of_type

WIDTH, HEIGHT = 16, 8
# The seq of the frames that are measured under each layout. The camera loses the others.
LAYOUTS = {1: (0, 1, 2, 5), 2: (6, 7)}
DAMAGED = 8
OUTPUTS = ("stream.jsonl", "stream-64.bin", "stream-32.bin", "every-2.bin", "stream.csv")
DATAGRAMS = "pieces.udp"


def read_pictures(path, dtype):
    header = f"P5\n{WIDTH} {HEIGHT}\n{np.iinfo(dtype).max}\n".encode()
    pixels = b"".join(path.read_bytes().split(header))
    stored = np.frombuffer(pixels, np.dtype(dtype).newbyteorder(">"))
    return stored.astype(dtype).reshape(-1, HEIGHT, WIDTH)


def play(daemon, camera, folder):
    """Each step waits for the one before it, so that the order of the messages is fixed."""

    def so_far(kind):
        assert daemon.process.poll() is None, daemon.log
        path = folder / "stream.jsonl"
        return of_type(Decoder().feed(path.read_bytes()), kind) if path.exists() else []

    def await_message(kind, **members):
        wait_until(lambda: any(members.items() <= own.items() for own in so_far(kind)), kind)

    frames = read_pictures(folder / "frames.pgm", np.uint16)
    await_message("hello", layout=0)
    camera.plug_in(width=WIDTH, height=HEIGHT)
    for layout, numbers in LAYOUTS.items():
        if layout == 2:
            await_message("status", frames=len(LAYOUTS[1]))
            (folder / "job.ini.d").mkdir()
            shutil.copy(folder / "second-layout.ini", folder / "job.ini.d")
            daemon.process.send_signal(signal.SIGHUP)
        await_message("hello", layout=layout)
        for seq in numbers:
            camera.deliver(frames[seq], seq)
            await_message("frame", seq=seq)
    camera.deliver(frames[DAMAGED], DAMAGED, BUFFER_ERROR)
    daemon.wait()


def record(program, camera_library, golden, folder):
    """Leaves OUTPUTS and DATAGRAMS in `folder`."""
    shutil.copytree(golden / "input", folder, dirs_exist_ok=True)
    camera = FakeCamera(folder, camera_library)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        receiver.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{receiver.getsockname()[1]}"
        settings = {"source.path": camera.path, "output.pieces.address": address}
        with Daemon([program, "-c", "job.ini"], settings, folder, camera.env) as daemon:
            play(daemon, camera, folder)

        receiver.setblocking(False)
        with (folder / DATAGRAMS).open("wb") as file, contextlib.suppress(BlockingIOError):
            while datagram := receiver.recv(65536):
                file.write(len(datagram).to_bytes(2, "little") + datagram)


def read_datagrams(path):
    data, datagrams = path.read_bytes(), []
    while data:
        end = 2 + int.from_bytes(data[:2], "little")
        datagrams.append(data[2:end])
        data = data[end:]
    return datagrams


def main(build, golden):
    build, golden = Path(build).resolve(), Path(golden)
    with tempfile.TemporaryDirectory() as folder:
        record(build / "roicastd", build / "test/fake_camera.so", golden, Path(folder))
        for name in (*OUTPUTS, DATAGRAMS):
            if not (golden / name).exists():
                shutil.copy(Path(folder, name), golden)


if __name__ == "__main__":
    main(*sys.argv[1:])
