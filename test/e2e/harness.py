"""Runs the real daemon, and talks to it over loopback."""

import atexit
import collections
import contextlib
import itertools
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from protocol import PIECE, Decoder, decode

ROOT = Path(__file__).parents[2]

# Generous, because it only ends a test that has failed anyway.
PATIENCE_S = 60

MOST_CLAIMS = 64  # More ports than any one test takes.

_numbers = itertools.count()
_claims = collections.deque()


@atexit.register
def _give_up_claims():
    for claim in _claims:
        claim.close()


def free_port():
    """Below the range that the kernel hands out by itself. Until its user binds it, a claim keeps
    it from the other test processes: an abstract socket, which ends with this process."""
    for _ in range(8000):
        port = 20000 + (os.getpid() * 500 + next(_numbers)) % 8000
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0roicast-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > MOST_CLAIMS:
            _claims.popleft().close()
        return port
    raise AssertionError("no free port")


def run(*command, status=0, cwd=ROOT):
    """A command as a user would run it, not as a child of make."""
    env = {
        key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))
    }
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Daemon:
    """`settings` become -s options. Standard input is a pipe; the other two go to files."""

    def __init__(self, command, settings, folder, env=None, **popen):
        options = [word for key, value in settings.items() for word in ("-s", f"{key}={value}")]
        number = next(_numbers)
        self.out_path = folder / f"daemon{number}.out"
        self.log_path = folder / f"daemon{number}.log"
        with self.out_path.open("wb") as out, self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*map(str, command), *options],
                env={**os.environ, **(env or {})},
                **{"cwd": folder, "stdin": subprocess.PIPE, "stdout": out, "stderr": log, **popen},
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError, AttributeError):
                pipe.close()

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    @property
    def out(self):
        return self.out_path.read_bytes()

    def messages(self, encoding="json"):
        return decode(self.out, encoding)

    def wait_for_log(self, text):
        def is_there():
            has_exited = self.process.poll() is not None
            assert text in self.log or not has_exited, f"exited without '{text}':\n{self.log}"
            return text in self.log

        wait_until(is_there, f"'{text}' in the log")

    def feed(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def finish(self, status=0, data=b""):
        """Ends standard input with `data`, and waits for the exit status."""
        with contextlib.suppress(BrokenPipeError):
            if self.process.stdin and not self.process.stdin.closed:
                self.process.stdin.write(data)
                self.process.stdin.close()
        return self.wait(status)

    def wait(self, status=0):
        assert self.process.wait(PATIENCE_S) == status, self.log
        return self

    def stop(self, status=0, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.wait(status)


class Client:
    def __init__(self, encoding):
        self.decoder = Decoder(encoding)
        self.unread = collections.deque()
        self.seen = []

    def read(self):
        """The next message, or None once the daemon has closed the connection."""
        while not self.unread:
            data = self.receive()
            if not data:
                assert not self.decoder.pending, "the last message is cut"
                return None
            self.unread += self.decoder.feed(data)
        return self.unread.popleft()

    def read_until(self, kind, **fields):
        """Adds to `seen`, up to the first message that matches, and returns that."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            message = self.read()
            assert message and time.monotonic() < deadline, f"no {kind} {fields}: {self.seen[-3:]}"
            self.seen.append(message)
            if message["type"] == kind and fields.items() <= message.items():
                return message

    def read_to_end(self):
        self.read_until("end")
        return self.seen


class TcpClient(Client):
    """Connected once the daemon has accepted it, which its `hello` shows."""

    def __init__(self, port, daemon, encoding="json", host="127.0.0.1", receive_bytes=None):
        super().__init__(encoding)
        daemon.wait_for_log(f":{port}\n")
        self.socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        if receive_bytes:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_bytes)
        self.socket.settimeout(PATIENCE_S)
        self.socket.connect((host, port))
        self.hello = self.read_until("hello")
        assert self.seen == [self.hello]

    def receive(self):
        return self.socket.recv(1 << 16)


class UdpClient(Client):
    def __init__(self, encoding="json", host="127.0.0.1", port=0):
        super().__init__(encoding)
        self.socket = socket.socket(
            socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM
        )
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.socket.settimeout(PATIENCE_S)
        self.socket.bind((host, port))
        port = self.socket.getsockname()[1]
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self.sizes, self.numbers = [], []

    def datagram(self):
        data = self.socket.recv(65536)
        self.sizes.append(len(data))
        return data

    def receive(self):
        if self.decoder.encoding == "json":
            data = self.datagram()
            assert data.count(b"\n") == 1 and data.endswith(b"\n")
            return data

        slices, pieces = [], 1
        while len(slices) < pieces:
            data = self.datagram()
            magic, run, number, piece, pieces = PIECE.unpack_from(data)
            self.numbers += [] if slices else [number]
            assert (magic, number, piece) == (b"ROIP", self.numbers[-1], len(slices))
            slices.append(data[PIECE.size :])
        assert slices[0][12:16] == run.to_bytes(4, "little")
        return b"".join(slices)
