import contextlib
import os
import shutil
import signal
import zlib
from pathlib import Path

import pytest
from fake_camera import FakeCamera
from harness import Daemon, run

ROOT = Path(__file__).parents[1]

BACKENDS = {
    "cpu": ["pipeline.backend=cpu"],
    "cuda-copy": ["pipeline.backend=cuda", "pipeline.memory=copy"],
    "cuda-mapped": ["pipeline.backend=cuda", "pipeline.memory=mapped"],
}


def pytest_addoption(parser):
    parser.addoption("--daemon", type=Path, default=ROOT / "build/roicastd")
    parser.addoption("--build", type=Path, default=ROOT / "build")
    parser.addoption("--backends", default="cpu", help=f"some of {','.join(BACKENDS)}")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and the programs under test would inherit that."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_generate_tests(metafunc):
    """A test that starts a daemon on settings runs on one of the back ends that were asked for, or
    on each if it follows frames through the whole pipeline."""
    is_e2e = metafunc.definition.path.parent.name == "e2e"
    if is_e2e and "start" in metafunc.fixturenames and "command" not in metafunc.fixturenames:
        backends = metafunc.config.getoption("backends").split(",")
        if not metafunc.definition.get_closest_marker("whole_pipeline"):
            backends = [backends[zlib.crc32(metafunc.function.__name__.encode()) % len(backends)]]
        metafunc.parametrize("backend", backends)


@pytest.fixture
def backend():
    return "cpu"


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(scope="session")
def tools():
    """Where scripts/test installs toolchains and images."""
    return Path(os.environ.get("TOOLS", Path.home() / ".cache/roicast"))


@pytest.fixture
def build(request):
    return request.config.getoption("build").resolve()


@pytest.fixture(scope="session")
def prefix(request, tmp_path_factory):
    """The build under test, installed. Make takes the copies for new, and builds nothing."""
    build = request.config.getoption("build")
    built, folder = tmp_path_factory.mktemp("built"), tmp_path_factory.mktemp("prefix")
    for name in ("roicastd", "roicastctl", "libroicast.so.1", "libroicast.a"):
        shutil.copy(build / name, built)
    shutil.copytree(build / "modules", built / "modules")
    run("make", "install", f"BUILD={built}", f"PREFIX={folder}", f"SYSCONFDIR={folder}/etc")
    return folder


@pytest.fixture
def camera(build, tmp_path):
    return FakeCamera(tmp_path, build / "test/fake_camera.so")


@pytest.fixture
def program(request):
    return request.config.getoption("daemon").resolve()


@pytest.fixture
def start(request, program, backend, tmp_path):
    """Starts a daemon on the back end under test. None outlives the test."""
    # Only a daemon that is linked to test/cudasim reads these.
    seed = int(os.environ.get("CUDASIM_SEED", zlib.crc32(request.node.name.encode())))
    simulation = {"CUDASIM_SEED": str(seed), "CUDASIM_PROFILE": ["discrete", "tx2"][seed % 2]}

    with contextlib.ExitStack() as stack:
        daemons = []

        def start_daemon(settings=None, arguments=None, wrapper=(), env=None, file=None, **popen):
            if arguments is None:
                arguments = [word for setting in BACKENDS[backend] for word in ("-s", setting)]
                arguments += ["-c", file] if file else []
            env = simulation | (env or {})
            if wrapper:  # LeakSanitizer cannot work under strace.
                env["ASAN_OPTIONS"] = "detect_leaks=0"
            daemon = Daemon([*wrapper, program, *arguments], settings or {}, tmp_path, env, **popen)
            daemons.append(stack.enter_context(daemon))
            return daemon

        yield start_daemon
        for daemon in daemons:
            print(daemon.log)  # pytest shows it after a failure.
            assert "Sanitizer" not in daemon.log and "cudasim:" not in daemon.log


@pytest.fixture
def command(start):
    """Runs roicastd with just these arguments, to its exit."""
    return lambda *arguments, status=0: start(arguments=arguments).finish(status)
