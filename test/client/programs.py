"""The programs under test, as a test runs them."""

import contextlib
import fcntl
import http.server
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
import threading

from harness import PATIENCE_S, ROOT, Daemon, wait_until

GOLDEN = ROOT / "test/golden/v1"

# Its own loopback, and its own empty /var/lib: there the defaults reach nothing of this machine.
APART = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-ec"]
APART += ['ip link set lo up; mount -t tmpfs none /var/lib; exec "$@"', "sh"]


class Reader(Daemon):
    """A program that prints a message a line."""

    def messages(self):
        return [json.loads(line) for line in self.out.split(b"\n")[:-1]]

    def wait_for(self, kind, count=1, **members):
        """Returns the `count`th message that matches."""

        def find():
            has_exited = self.process.poll() is not None
            wanted = (members | {"type": kind}).items()
            found = [message for message in self.messages() if wanted <= message.items()]
            assert len(found) >= count or not has_exited, self.log
            return found[count - 1 :]

        return wait_until(find, f"{kind} {members}")[0]


class Terminal:
    """A program on a pseudo-terminal. `lines` is the last whole screen that watch has drawn."""

    def __init__(self, command, columns=80, rows=24, cwd=None):
        self.master, self.slave = pty.openpty()
        self.resize(columns, rows)
        self.settings, self.output = termios.tcgetattr(self.slave), b""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), self.slave),
            env=os.environ | {"TERM": "xterm"},
            cwd=cwd,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)

    def resize(self, columns, rows):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 1 << 16)
        return self.output

    @property
    def lines(self):
        screens = self.read().split(b"\033[1H")[1:-1]
        return (
            re.split(r"\033\[\d+H", screens[-1].decode().replace("\033[K", "")) if screens else []
        )

    def wait_for(self, pattern):
        def find():
            lines = self.lines
            return lines if re.search(pattern, "\n".join(lines), re.M) else None

        return wait_until(find, f"{pattern} on the screen")

    def finish(self, status=0):
        wait_until(lambda: self.read() is not None and self.process.poll() is not None, "the exit")
        assert self.process.returncode == status, self.read()
        assert termios.tcgetattr(self.slave) == self.settings
        return self.read()


@contextlib.contextmanager
def canned_server(answer):
    """Answers any request with these bytes and closes; with None, never. Yields its address."""
    is_done = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if answer is None:
                is_done.wait(PATIENCE_S)
            else:
                self.wfile.write(answer)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            is_done.set()
            server.shutdown()
