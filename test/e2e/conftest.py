import os
import sys
import textwrap

import pytest
from api import Api
from broker import Broker
from harness import TcpClient, free_port, wait_until
from scenes import file_source, section, synthetic, tcp


@pytest.fixture
def capture(start, camera):
    """Starts a daemon on the fake camera, with these [source] keys."""

    def start_capture(settings=None, **keys):
        source = section("source", **{"path": camera.path, "stall_timeout_ms": 0, **keys})
        return start(source | (settings or {}), env=camera.env)

    return start_capture


@pytest.fixture
def clocked(start, build, tmp_path):
    """Starts a daemon on the camera that runs by itself. A frame's first pixel is its seq."""
    os.mkfifo(tmp_path / "clocked")

    def start_clocked(settings, preload="", env=None, **keys):
        source = section("source", **{"path": "clocked", "size": "64x32", "fps": 100, **keys})
        env = {"LD_PRELOAD": f"{preload} {build}/test/clocked_camera.so"} | (env or {})
        return start(source | section("roi.first", rect=(0, 0, 1, 1)) | settings, env=env)

    return start_clocked


@pytest.fixture
def watch(capture):
    def start_with_client(settings=None, **keys):
        port = free_port()
        daemon = capture(tcp(port) | (settings or {}), **keys)
        return daemon, TcpClient(port, daemon)

    return start_with_client


@pytest.fixture
def broker(tools, tmp_path):
    """Not yet started."""
    if not (tools / "mosquitto/installed").exists():
        pytest.skip("no mosquitto")
    with Broker(tools / "mosquitto/usr", tmp_path) as real:
        yield real


@pytest.fixture
def api(tmp_path):
    return Api(tmp_path)


@pytest.fixture
def serve(start, api, tmp_path):
    """Starts a daemon that `api` talks to. `text` is that of its job.ini. `piped` makes it wait on
    standard input for the y4m() of frames like these."""

    def start_server(settings=None, text=None, piped=None, **options):
        if text is not None:
            (tmp_path / "job.ini").write_text(text)
        source = synthetic(fps=100) if piped is None else file_source("-")
        file = "job.ini" if (tmp_path / "job.ini").exists() else None
        settings = settings or {}
        settings = settings if "source.type" in settings else source | settings
        daemon = start(api.settings | settings, file=file, **options)
        if piped is not None:
            daemon.feed(f"YUV4MPEG2 W{piped.shape[2]} H{piped.shape[1]} F1:1 Cmono16\n".encode())
        api.attach(daemon)
        wait_until(lambda: piped is not None or api.get("status")["frames"], "the first frame")
        return daemon

    return start_server


@pytest.fixture
def plugin(program):
    """The settings of a [plugin] section, for one that test/plugins/checks.mk has built."""

    def settings_for(library, name=None, **keys):
        path = program.parent / f"plugins/{library}.so"
        return section(f"plugin.{name or library}", path=path, **keys)

    return settings_for


@pytest.fixture
def python_plugin(tmp_path):
    """Writes NAME.py with this body of `measure`, from line 5 on, and returns its settings.
    PLUGIN_PYTHON names another interpreter to test with."""

    def settings_for(body, name="own", top="", **keys):
        head = f"import os, time\nimport numpy as np\n{top}\ndef measure(frames, roi):\n"
        body = textwrap.indent(textwrap.dedent(body), "    ")
        (tmp_path / f"{name}.py").write_text(f"{head}{body}\n")
        python = os.environ.get("PLUGIN_PYTHON", sys.executable)
        return section(f"plugin.{name}", **{"path": f"{name}.py", "python": python, **keys})

    return settings_for
