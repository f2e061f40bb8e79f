"""W5 with five pages open. Each asks for what the page asks for, but draws nothing: browsers run on
other machines than a headless board."""

import contextlib
import selectors
import tempfile
import threading
from pathlib import Path

import live
import numpy as np
from api import Api
from harness import free_port
from verdict import conclude

ROUNDS, FRAMES, PAGES = 20, 1000, 5
STREAMS = ("results?hz=20", "preview?hz=10")
MOST_RISE = 0.2


@contextlib.contextmanager
def open_pages(api, count):
    """Yields the bytes that each stream has had."""
    received, is_over = {}, threading.Event()

    def read():
        while not is_over.is_set():
            for key, _ in selector.select(0.1):
                received[key.fileobj] += len(key.fileobj.recv(1 << 20))

    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for path in STREAMS * count:
            connection = stack.enter_context(api.connect())
            connection.sendall(f"GET /api/v1/{path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            selector.register(connection, selectors.EVENT_READ)
            received[connection] = 0
        reader = threading.Thread(target=read)
        reader.start()
        stack.callback(reader.join)
        stack.callback(is_over.set)
        yield received


def run_watched(program, tools, pages):
    with tempfile.TemporaryDirectory() as folder:
        port, api = free_port(), Api(Path(folder))
        with (
            live.started([program], live.w5_settings(port) | api.settings) as daemon,
            open_pages(api, pages) as received,
        ):
            result = live.receive(tools, daemon, port, "binary", FRAMES)
            assert all(size > 50000 for size in received.values()), "a page was not served"
            assert (api.metrics()["pictures_total"] > 0) == (pages > 0)
    return result


def run(program, tools):
    """Prints the table, and returns whether the target is met."""
    variants = {count: lambda n=count: run_watched(program, tools, n) for count in (0, PAGES)}
    runs = live.interleave(variants, ROUNDS)
    print(f"W5 in binary while it is watched, in microseconds; {ROUNDS * FRAMES} frames each.\n")
    print("| Pages open | p50 | p99 | Of a core |\n|---|---|---|---|")
    ages = {count: np.percentile(own.ages_us, (50, 99)) for count, own in runs.items()}
    for count, own in runs.items():
        print(f"| {count} | {ages[count][0]:.0f} | {ages[count][1]:.0f} | {own.load:.1%} |")
    rise, lost = ages[PAGES][1] / ages[0][1] - 1, runs[PAGES].missed
    summary = f"p99 changes by {rise:+.0%}, and {lost} frames are lost"
    print(f"\n{summary}.")
    is_met = rise < MOST_RISE and not lost
    return conclude([] if is_met else [f"{summary}; the target is {MOST_RISE:.0%}, and none"])
