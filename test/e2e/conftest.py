import pytest
from harness import TcpClient, free_port
from scenes import section, tcp


@pytest.fixture
def capture(start, camera):
    """Starts a daemon on the fake camera, with these [source] keys."""

    def start_capture(settings=None, **keys):
        source = section("source", **{"path": camera.path, "stall_timeout_ms": 0, **keys})
        return start(source | (settings or {}), env=camera.env)

    return start_capture


@pytest.fixture
def watch(capture):
    def start_with_client(settings=None, **keys):
        port = free_port()
        daemon = capture(tcp(port) | (settings or {}), **keys)
        return daemon, TcpClient(port, daemon)

    return start_with_client
