#!/usr/bin/env python3
"""Shows the live results and latency of a roicast TCP output that sends JSON.

Needs only the standard library, and runs on the Python 3.6 of JetPack 4.6.
"""

import argparse
import base64
import collections
import json
import shutil
import socket
import sys
import time
from typing import Any, Deque, Dict, Iterator, List, Optional

Message = Dict[str, Any]

WATERFALL_LINES = 12


def receive(connection: socket.socket) -> Iterator[Optional[Message]]:
    """Yields each message, and None now and then while there is none."""
    connection.settimeout(0.1)
    partial = b""
    while True:
        try:
            data = connection.recv(1 << 18)
        except socket.timeout:
            yield None
            continue
        if not data:
            return
        *lines, partial = (partial + data).split(b"\n")
        for line in lines:
            yield json.loads(line.decode())


def show_value(value: Any) -> str:
    if value is None:
        return "null"
    return f"{value:.2f}" if isinstance(value, float) else str(value)


def paint(rgba_line: str, columns: int) -> str:
    """One RGBA line as a row of grey terminal cells."""
    levels = base64.b64decode(rgba_line)[::4]
    cells = (levels[column * len(levels) // columns] for column in range(columns))
    return "".join(f"\x1b[48;5;{232 + level * 23 // 255}m " for level in cells) + "\x1b[0m"


class View:
    """What has been received, and how it looks."""

    def __init__(self, title: List[str]) -> None:
        self.title = title
        self.latest: Dict[str, Message] = {}
        self.frames = 0
        self.lost = 0
        self.failure = ""
        self.rate = 0.0
        self.rate_start: Optional[Message] = None
        self.waterfall: Deque[str] = collections.deque(maxlen=WATERFALL_LINES)

    def take(self, message: Message) -> None:
        self.latest[message["type"]] = message
        if message["type"] == "gap":
            self.lost += message["count"]
        if message["type"] != "frame":
            return
        self.frames += 1
        start = self.rate_start or message
        elapsed_s = (message["mono_us"] - start["mono_us"]) / 1e6
        if elapsed_s > 0:
            self.rate = (message["seq"] - start["seq"]) / elapsed_s
        self.rate_start = message if elapsed_s > 5 else start

    def heading(self) -> List[str]:
        hello = self.latest.get("hello")
        if not hello or hello["width"] is None:
            return ["Waiting for the camera."]
        source = self.latest.get("status", {}).get("source", "streaming")
        return [
            f"{hello['name']}: {hello['width']}x{hello['height']} {hello['format']}, "
            f"{hello['backend']} back end, {source}",
            f"{self.frames} frames received at {self.rate:.0f} Hz, {self.lost} lost",
        ]

    def results(self, columns: int, in_colour: bool) -> List[str]:
        lines = []
        rois = self.latest.get("frame", {}).get("rois", {})
        per_line = max(columns // 26, 1)
        for name, fields in list(rois.items())[:4]:
            cells = [
                f"  {field:<10}{show_value(value):>14}"
                for field, value in fields.items()
                if not isinstance(value, (str, list))
            ]
            lines += ["", name]
            lines += ["".join(cells[i : i + per_line]) for i in range(0, len(cells), per_line)]

        line = next((roi["rgba_line"] for roi in rois.values() if "rgba_line" in roi), None)
        if line and in_colour:
            self.waterfall.appendleft(paint(line, min(columns, 78)))
        return lines

    def latency(self) -> List[str]:
        stages = self.latest.get("status", {}).get("latency_us", {})
        keys = ("p50", "p99", "p999", "max")
        rows = [
            f"  {stage:<12}" + "".join(f"{figures[key]:>9}" for key in keys)
            for stage, figures in stages.items()
        ]
        return ["", "latency in us       p50      p99    p99.9      max", *rows] if rows else []

    def draw(self, is_terminal: bool) -> None:
        columns, rows = shutil.get_terminal_size()
        lines = self.title + self.heading() + self.results(columns, is_terminal) + self.latency()
        if not is_terminal:
            print("\n".join(lines), end="\n\n", flush=True)
            return
        if self.waterfall:
            lines += ["", "rgba_line, newest on top", *self.waterfall]
        print("\x1b[H" + "\x1b[K\n".join(lines[: rows - 1]), end="\x1b[K\n\x1b[J", flush=True)


def watch(connection: socket.socket, seconds: float, title: List[str]) -> View:
    view = View(title)
    is_terminal = sys.stdout.isatty()
    interval_s = 0.1 if is_terminal else 1.0
    start = time.monotonic()
    next_draw = start + interval_s
    if is_terminal:
        print("\n" * shutil.get_terminal_size().lines, end="")
    try:
        for message in receive(connection):
            if message:
                view.take(message)
            now = time.monotonic()
            if now - start >= seconds:
                break
            if now >= next_draw:
                view.draw(is_terminal)
                next_draw = now + interval_s
        else:
            view.failure = view.latest.get("end", {"error": "closed without an end"}).get(
                "error", ""
            )
    except KeyboardInterrupt:
        pass
    view.draw(is_terminal)
    return view


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("address", nargs="?", default="127.0.0.1:7400", help="HOST:PORT")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--title", action="append", default=[], help="a line to show on top")
    arguments = parser.parse_args()
    host, _, port = arguments.address.rpartition(":")
    if not host or not port.isdigit():
        parser.error(f"'{arguments.address}' is not HOST:PORT")

    try:
        with socket.create_connection((host.strip("[]"), int(port)), timeout=5) as connection:
            view = watch(connection, arguments.seconds, arguments.title)
    except OSError as error:
        print(f"{arguments.address}: {error.strerror or error}", file=sys.stderr)
        return 1
    except ValueError:
        print(f"{arguments.address} does not send JSON; set encoding = json", file=sys.stderr)
        return 1
    if view.failure:
        print(f"{arguments.address}: {view.failure}", file=sys.stderr)
    return 1 if view.failure else 0


if __name__ == "__main__":
    sys.exit(main())
