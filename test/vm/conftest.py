import re
import shutil

import pytest
from guest import Guest
from harness import run
from service import Service
from vivid import Vivid


@pytest.fixture(scope="session")
def packages(request):
    """The files that scripts/package builds, by their packages' names."""
    if not shutil.which("dpkg"):
        pytest.skip("this is not Debian or Ubuntu")
    printed = run("scripts/package", f"BUILD={request.config.getoption('build')}")
    return {name: path for path, name in re.findall(r"--reinstall (.*/(.*?)_.*\.deb)", printed)}


@pytest.fixture(scope="session")
def booted(request, tools, tmp_path_factory):
    images = tools / "guest"
    if not (images / "installed").exists():
        pytest.skip("there is no guest; scripts/test vm makes one on x86-64 Debian")
    share = tmp_path_factory.mktemp("share")
    with Guest(images, share) as guest:
        shutil.copy(request.getfixturevalue("packages")["roicast"], share / "roicast.deb")
        assert guest.read_line() == "ready"
        assert guest.run("cat /proc/1/comm") == "systemd"
        guest.run("dpkg -i /mnt/roicast.deb")
        yield guest


@pytest.fixture
def guest(request, booted):
    failures = request.session.testsfailed
    yield booted
    if request.session.testsfailed > failures:
        print(booted.run("journalctl -q -o cat -n 40 -u 'roicast*'"))
    booted.run("""
        systemctl stop roicast.socket roicast 'roicast@*'
        end_process bare
        if rm -r /run/systemd/system/roicast*; then systemctl daemon-reload; fi""")
    Vivid(booted).unload()


@pytest.fixture
def service(guest):
    return Service(guest)


@pytest.fixture
def vivid(guest):
    return Vivid(guest)
