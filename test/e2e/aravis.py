"""A network that has only loopback, since Aravis broadcasts, and Aravis's GigE camera in it."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from harness import run, wait_until

GIGE_CAMERA = "arv-fake-gv-camera-0.8"
UNSHARE = ["unshare", "--map-root-user", "--net"]


def missing(build):
    """What keeps these tests from running here, or None."""
    if not (build / "modules/genicam.so").exists():
        return "the genicam module is not built"
    if not shutil.which(GIGE_CAMERA):
        return f"there is no {GIGE_CAMERA}"
    if subprocess.run([*UNSHARE, "true"], check=False).returncode != 0:
        return "this machine makes no network namespace"
    return None


class Network(contextlib.ExitStack):
    """A command runs in it after the words of `enter`."""

    def __init__(self):
        super().__init__()
        script = "ip link set lo up; echo; exec cat"
        holder = self.spawn(*UNSHARE, "sh", "-ec", script)
        assert holder.stdout.readline()
        self.enter = ["nsenter", f"--target={holder.pid}", "--user", "--net"]
        self.enter += ["--preserve-credentials"]
        self.sockets = Path(f"/proc/{holder.pid}/net/udp")

    def spawn(self, *command):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def run(self, *command, status=0):
        return run(*self.enter, *command, status=status)

    def plug_in(self, lost_per_thousand=0):
        """Starts the camera, at 127.0.0.1. Its first frame id is 65401."""
        camera = self.spawn(
            *self.enter, GIGE_CAMERA, "-i", "127.0.0.1", "-r", str(lost_per_thousand)
        )
        wait_until(lambda: "0100007F:0F74" in self.sockets.read_text(), "the camera's port")
        return camera
