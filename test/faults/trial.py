"""The tests' end of test/faults/injector: one daemon after another, each with one fault."""

import dataclasses
import mmap
import os
import select
import signal
import struct
import subprocess
import time
from collections.abc import Iterator

from harness import PATIENCE_S

KINDS = ["memory", "ioctl", "descriptor"]
ORDERS = struct.Struct("<6I16s")


class ExitedError(Exception):
    """The daemon has ended while something else was awaited."""


@dataclasses.dataclass
class Aim:
    """`numbers` are those of the thread's calls of this kind that are to fail. With 0 none does."""

    kind: str
    thread: str
    numbers: Iterator[int]
    leaks: bool = False


class Injector:
    """For the job.ini in `folder`."""

    def __init__(self, program, build, folder, camera):
        (folder / "orders").write_bytes(bytes(ORDERS.size))
        with (folder / "orders").open("r+b") as file:
            self.orders = mmap.mmap(file.fileno(), ORDERS.size)
        # Freed memory is overwritten, so that a use of it shows. One arena is quicker to make.
        env = os.environ | camera.env | {"MALLOC_PERTURB_": "165", "MALLOC_ARENA_MAX": "1"}
        env["LD_PRELOAD"] = f"{build / 'test/injector.so'} {env['LD_PRELOAD']}"
        env |= {"INJECTOR_ORDERS": "orders", "LD_BIND_NOW": "1"}
        command = [program, "-c", "job.ini"]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen(command, cwd=folder, env=env, bufsize=0, **pipes)
        self.request = b"s"

    def close(self):
        with self.process:
            self.process.kill()
        self.orders.close()

    def start(self):
        self.process.stdin.write(self.request)
        self.request = b"rs"  # Reap, and start.


class Trial:
    """One daemon. `log` has the injector's reports among its own lines."""

    def __init__(self, injector, aim):
        self.injector, self.aim = injector, aim
        self.log, self.out = "", b""
        self.numbers = []
        self.is_past_the_end = False  # The thread made too few calls for the last number.
        self.pid = self.deadline = None
        injector.orders[0] = False

    def arm(self, spares_libevent=False):
        """For the next of the numbers, counted from now."""
        aim, orders = self.aim, self.injector.orders
        self.numbers.append(next(aim.numbers))
        self.deadline = time.monotonic() + PATIENCE_S
        fault = (KINDS.index(aim.kind), self.numbers[-1], aim.leaks, spares_libevent)
        orders[0] = False
        orders[:] = ORDERS.pack(False, *fault, 0, aim.thread.encode())
        orders[0] = True

    def start(self):
        self.deadline = time.monotonic() + PATIENCE_S
        self.injector.start()
        self.pid = int(self.wait_until(lambda: self.reports("pid"))[0])

    @property
    def is_struck(self):
        """Since it was last armed. Unlike the log, this is never behind."""
        _, _, number, *_, count, _ = ORDERS.unpack(self.injector.orders)
        return 0 < number <= count

    def reports(self, word):
        start = f"injector: {word} "
        if start not in self.log:
            return []
        return [line[len(start) :] for line in self.log.splitlines() if line.startswith(start)]

    @property
    def own_lines(self):
        return [line for line in self.log.splitlines() if not line.startswith("injector: ")]

    @property
    def status(self):
        return int(self.reports("status")[0]) if "injector: status" in self.log else None

    def read(self, *others):
        """Waits for output, or for one of the sockets. Returns those that are readable."""
        out, log = self.injector.process.stdout, self.injector.process.stderr
        poll = select.poll()
        for each in (out, log, *others):
            poll.register(each, select.POLLIN)
        ready = dict(poll.poll(max(self.deadline - time.monotonic(), 0) * 1000))
        assert ready and time.monotonic() < self.deadline, "the daemon hangs"
        if out.fileno() in ready:
            self.out += out.read(1 << 16)
        elif log.fileno() in ready:  # Only then, so that its status comes after all of its output.
            text = log.read(1 << 16).decode(errors="replace")
            assert text, "the injector has ended"
            self.log += text
        return [each for each in others if each.fileno() in ready]

    def wait_until(self, condition):
        while not (result := condition()):
            if self.status is not None:
                raise ExitedError
            self.read()
        return result

    def receive(self, connection):
        """Some bytes, or none if it is closed."""
        while not self.read(connection):
            if self.status is not None:
                raise ExitedError
        try:
            return connection.recv(1 << 16)
        except ConnectionError:
            return b""

    def send(self, number):
        os.kill(self.pid, number)

    def end(self, number=signal.SIGTERM):
        self.send(number)
        self.deadline = time.monotonic() + PATIENCE_S
        while self.status is None:
            self.read()
        while select.select([self.injector.process.stdout], [], [], 0)[0]:
            self.read()
