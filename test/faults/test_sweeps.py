"""Each allocation, ioctl and descriptor call of a start, a reload or an edit fails in turn.

scenarios.py says what must hold. Calls inside the C library, libevent, jansson and libmosquitto
fail too, but for those that libevent makes for an HTTP request: it crashes on some of them."""

import contextlib
import itertools

import pytest
from job import Job
from scenarios import discard_edits, edit_control, edit_roi, reload, start_up
from sweep import LANE_COUNT, assert_sound, run_trial, sweep
from trial import Aim

# The others only go on measuring meanwhile, which the sweeps of the start cover.
THREADS_OF_A_CHANGE = {"loop", "reload", "process", "file"}
START_UP_CALLS = """socket setsockopt bind listen accept4 connect sendmsg sendmmsg eventfd pipe2
    epoll_create1 epoll_ctl timerfd_create open openat fopen scandir pread writev mkdir flock fsync
    rename"""

# With the fewest faults that there must be, and calls that must be among them.
SWEEPS = [
    (start_up, "memory", "mmap", 400, "malloc calloc realloc mmap v4l2_mmap pthread_create"),
    (edit_roi, "memory", "mmap", 300, "malloc calloc realloc mmap"),
    (reload, "memory", "mmap", 300, "malloc calloc realloc mmap"),
    (start_up, "descriptor", "mmap", 100, START_UP_CALLS),
    (start_up, "ioctl", "mmap", 40, "ioctl v4l2_fd_open"),
    (start_up, "ioctl", "userptr", 40, "ioctl v4l2_fd_open"),
    (reload, "descriptor", "mmap", 30, "open fopen scandir pread writev sendmmsg"),
    (reload, "ioctl", "userptr", 40, "ioctl v4l2_fd_open"),
    (edit_roi, "descriptor", "mmap", 30, "open writev fsync rename"),
    (edit_control, "ioctl", "mmap", 8, "ioctl"),
    (discard_edits, "ioctl", "mmap", 30, "ioctl"),
]


@pytest.fixture
def open_job(program, build, tmp_path):
    numbers = itertools.count()
    with contextlib.ExitStack() as stack:
        yield lambda io: stack.enter_context(Job(program, build, tmp_path / str(next(numbers)), io))


@pytest.mark.parametrize(
    ("scenario", "kind", "io", "fewest", "calls"),
    [pytest.param(*row, id=f"{row[0].__name__}-{row[1]}-{row[2]}") for row in SWEEPS],
)
def test_each_call_fails_in_turn(open_job, program, scenario, kind, io, fewest, calls):
    jobs = [open_job(io) for _ in range(LANE_COUNT)]
    threads = None if scenario is start_up else THREADS_OF_A_CHANGE
    faults = assert_sound(sweep(jobs, scenario, kind, threads), program)
    print(f"faults: {scenario.__name__}, {kind}, {io}: {faults.total()} {dict(faults)}")
    assert faults.total() >= fewest and faults.keys() >= {*calls.split()}


@pytest.mark.parametrize(
    ("kind", "thread", "number", "leak"),
    [
        ("memory", "capture", 1, "block roicastd+"),
        ("memory", "capture", 2, "mapping roicastd+"),
        ("descriptor", "capture", 1, "descriptor /"),
    ],
)
def test_a_leak_is_noticed(open_job, kind, thread, number, leak):
    aim = Aim(kind, thread, iter([number]), leaks=True)
    trial, problem = run_trial(open_job("mmap"), start_up, aim)
    assert "it leaks" in problem and any(line.startswith(leak) for line in trial.reports("leaks"))
