"""A network that has only loopback, for the programs that broadcast."""

import contextlib
import subprocess
from pathlib import Path

from harness import run

UNSHARE = ["unshare", "--map-root-user", "--net"]


def missing():
    """What keeps it from being made here, or None."""
    is_made = subprocess.run([*UNSHARE, "true"], check=False).returncode == 0
    return None if is_made else "this machine makes no network namespace"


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
