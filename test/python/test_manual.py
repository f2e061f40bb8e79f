"""Every example of docs/reference/python.md and the README, taken from the page."""

import importlib.metadata
import os
import re
import shlex
import signal
import sys

import pytest
from api import Api
from harness import ROOT, Daemon, free_port, run, wait_until
from scenes import section

PAGE = (ROOT / "docs/reference/python.md").read_text()
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", PAGE)
(JOB,) = [text for language, text in BLOCKS if language == "ini"]
PROGRAMS = [text for language, text in BLOCKS if language == "python"]
INSTALL, *PLOTS = "".join(text for language, text in BLOCKS if language == "sh").splitlines()
PACKAGE = ROOT / "src/client/python"

# What each program prints, in the page's order.
PRINTS = [
    r"(\d+ \d+\.\d+\n)+",
    r"\(6, 8\) cells, of which [1-9]\d* have light\nthe corner has None\n",
    r"20 frames in \d+\.\d+ s; x varies by \d+\.\d+\n\(20, 6, 8\)\n",
    r"\d+ frames, \d+ gaps, events: \[\{.*'bright'.*\nbrightest at seq \d+\n",
    r"(lost .*\n)*after the last frame: \(.*\) \(\)\n",
    r"(.*\n)*bright is raised\n(.*\n)*bright is cleared\n(.*\n)*.* has measured \d+ frames\n",
    r"(.*no frame within 1 s.*\n)*a run of job with \['beam', 'spots'\]\n(.*no frame within.*\n)+",
    r"(\d+ \d+\.\d+ \(.*\)\n)+",
]

# Runs a script as `python3 SCRIPT` would, and says when it has been given a frame.
WATCHED = """import runpy, sys, roicast
plain = roicast.Frame.__init__
def first(*arguments):
    roicast.Frame.__init__ = plain
    plain(*arguments)
    print("has a frame", file=sys.stderr)
roicast.Frame.__init__ = first
del sys.argv[0]
names = runpy.run_path(sys.argv[0], run_name="__main__")
if "figure" in names:
    names["figure"].savefig("plot.png")
    axes = names["axes"]
    drawn = axes.images[0].get_array() if axes.images else axes.lines[0].get_ydata()
    print(axes.get_title(), drawn.shape, drawn.max() > 0)
"""


@pytest.fixture
def ports():
    return {"7400": free_port(), "7401": free_port()}


@pytest.fixture
def daemon(start, ports, tmp_path):
    (tmp_path / "job.ini").write_text(on_ports(JOB, ports))
    push = section("output.push", type="udp", address=f"127.0.0.1:{ports['7401']}")
    daemon = start(push | {"output.push.encoding": "binary"}, file="job.ini")
    daemon.wait_for_log("measuring")
    return daemon


def on_ports(text, ports):
    return re.sub(r"(?<=127\.0\.0\.1:)740[01]", lambda port: str(ports[port[0]]), text)


def python(arguments, folder):
    env = {"PYTHONPATH": str(PACKAGE), "PYTHONUNBUFFERED": "1", "MPLBACKEND": "Agg"}
    return Daemon([sys.executable, "-c", WATCHED, *arguments], {}, folder, env)


def test_the_page_has_no_other_examples():
    assert {language for language, _ in BLOCKS} == {"ini", "python", "sh"}
    assert len(PROGRAMS) == len(PRINTS) and PLOTS


@pytest.mark.parametrize("index", range(len(PROGRAMS)))
def test_each_program(daemon, ports, tmp_path, index):
    text, expected = PROGRAMS[index], PRINTS[index]
    (tmp_path / "example.py").write_text(on_ports(text, ports))
    if "run.bin" in text or '"event"' in text:
        wait_until(lambda: b'"event"' in (tmp_path / "run.bin").read_bytes(), "an event")
    if "run.bin" in text:
        daemon.stop()

    with python(["example.py"], tmp_path) as example:
        example.wait_for_log("has a frame")
        if '"event"' in text:
            wait_until(lambda: b"raised" in example.out, "the rule that was raised before")
            job = tmp_path / "job.ini"
            job.write_text(job.read_text().replace("> 10000", "> 70000"))
            daemon.process.send_signal(signal.SIGHUP)
            wait_until(lambda: b"cleared" in example.out, "the event")
        if re.search(r"(?m)^ *for .* in (stream|roicast\.connect.*):|^while", text):
            daemon.stop()
        if "reconnect=True" in text:
            wait_until(lambda: re.fullmatch(expected, example.out.decode()), "its last line")
        else:
            assert re.fullmatch(expected, example.wait().out.decode())


@pytest.mark.parametrize("command", PLOTS, ids=lambda command: command.split()[-1])
def test_each_plot(daemon, ports, tmp_path, command):
    interpreter, script, *arguments = shlex.split(on_ports(command, ports))
    assert interpreter == "python3"
    with python([ROOT / script, *arguments], tmp_path) as example:
        example.wait_for_log("has a frame")
        daemon.stop()
        printed = example.wait().out.decode()
    _, roi, field = arguments
    shape = {"x": r"\(\d+,\)", "profile_x": r"\(160,\)", "mean": r"\(6, 8\)"}[field]
    assert re.fullmatch(rf"{roi}\.{field}, frame \d+ {shape} True\n", printed)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_pip_installs_it(program, tmp_path, monkeypatch):
    """With the setuptools that is here, which builds in the source unless it is told a place."""
    (tmp_path / "setup.cfg").write_text(
        f"[build]\nbuild_base = {tmp_path}/build\n[egg_info]\negg_base = {tmp_path}\n"
    )
    monkeypatch.setenv("DIST_EXTRA_CONFIG", str(tmp_path / "setup.cfg"))
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir", "--no-compile"]
    target, before = tmp_path / "site", set(PACKAGE.iterdir())
    run(sys.executable, "-m", *INSTALL.split(), *offline, "--target", target)
    assert set(PACKAGE.iterdir()) == before

    (installed,) = importlib.metadata.distributions(path=[str(target)])
    assert installed.name == "roicast" and installed.version == run(program, "-V").split()[1]
    needed = [own for own in installed.requires if "extra" not in own]
    assert needed and all(re.match(r"numpy\b[^;]*>=1\.13", own) for own in needed)
    sources = {own.name for own in (PACKAGE / "roicast").iterdir() if own.is_file()}
    assert set(os.listdir(target / "roicast")) == sources and "py.typed" in sources

    reading = (
        "import roicast, sys; print(roicast.__file__, len(roicast.open(sys.argv[1]).collect()))"
    )
    printed = run(sys.executable, "-c", reading, ROOT / "test/golden/v1/stream-32.bin", cwd=target)
    assert printed == f"{target}/roicast/__init__.py 6\n"


def test_the_readmes_job_is_read_by_its_clients(start, build, ports, tmp_path):
    api = Api(tmp_path)
    readme = (ROOT / "README.md").read_text()
    blocks = dict(re.findall(r"(?ms)^```(\w*)\n(.*?)^```", readme))
    (tmp_path / "beam.ini").write_text(on_ports(blocks["ini"], ports))
    (tmp_path / "example.py").write_text(on_ports(blocks["python"], ports))
    daemon = api.attach(start(api.settings, file="beam.ini"))
    (watch,) = re.findall(r"(?m)^build/(roicastctl [^#]*)", readme)
    address = f"ROICAST_ADDRESS=127.0.0.1:{ports['7400']}"
    assert "sigma_x" in run("env", address, *f"{build}/{watch} --seconds 2".split())
    with python(["example.py"], tmp_path) as example:
        example.wait_for_log("has a frame")
        daemon.stop()
        assert re.fullmatch(PRINTS[0], example.wait().out.decode())
