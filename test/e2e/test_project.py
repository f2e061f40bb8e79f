"""What a newcomer runs: the build, the demo and the shipped configurations."""

import base64
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import TcpClient, free_port
from scenes import pgm, random_frames

ROOT = Path(__file__).parents[2]


def run(*command, status=0):
    env = {
        key: value for key, value in os.environ.items() if not key.startswith(("MAKE", "MFLAGS"))
    }
    result = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/*.ini")), ids=lambda path: path.name)
def test_each_shipped_configuration_is_valid(command, path):
    assert "warning" not in command("-c", path, "--check").log


def test_the_reference_job_gives_a_line_and_a_centroid_for_each_frame(start):
    port = free_port()
    daemon = start(
        {"output.live.address": f"127.0.0.1:{port}"}, ["-c", ROOT / "conf/reference.ini"]
    )
    client = TcpClient(port, daemon)
    beam = client.read_until("frame")["rois"]["beam"]
    hello = client.decoder.hello
    assert (hello["name"], hello["format"], hello["fps"]) == ("reference", "Y16", 500)

    levels = list(base64.b64decode(beam["rgba_line"])[::4])
    assert len(levels) == 1280 and 200 < max(levels) < 255 and 0 < min(levels) < 30
    assert levels[round(beam["x"])] >= max(levels) - 1
    assert "batches of up to 10" in daemon.stop().log


def test_the_manual_has_every_key(command):
    options = ["roi.a.rect=0,0,1,1", "output.a.type=udp", "output.a.address=a:1"]
    printed = command(*(word for o in options for word in ("-s", o)), "--print-config").out.decode()
    keys = set(re.findall(r"(?m)^(\w+) = |^; (\w+) is not set", printed))
    manual = (ROOT / "docs/configuration.md").read_text()
    assert len(keys) > 25 and not [key for key in map("".join, keys) if f"`{key}`" not in manual]


def test_the_demo_shows_results_and_latency(tmp_path):
    text = run("scripts/demo", "--seconds", "4", "--port", str(free_port()))
    assert "reference: 1280x1024 Y16" in text and re.search(r"sigma_x +\d", text)
    assert re.search(r"total +\d+ +\d+ +\d+ +\d+", text)

    frame = random_frames(1, 50, 20, "u1")[0]
    (tmp_path / "my beam.pgm").write_bytes(pgm(frame))
    text = run("scripts/demo", tmp_path / "my beam.pgm", "--seconds=2", "--port", str(free_port()))
    assert "50x20 GREY" in text and re.search(rf"sum +{frame.sum()}\b", text)

    (tmp_path / "empty.pgm").touch()
    assert "it is empty" in run("scripts/demo", tmp_path / "empty.pgm", status=78)
    assert "needs a number" in run("scripts/demo", "--seconds", "soon", status=64)


def test_a_build_without_nvcc_says_so_and_installs_where_it_is_told(tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec cc "$@"\n')
    compiler.chmod(0o755)
    make = ["make", "-s", f"BUILD={tmp_path}/build", "NVCC=", f"CC={compiler}", "CFLAGS=-O0"]
    make += ["LDFLAGS=-Wl,-z,now", "PREFIX=/opt/r", f"DESTDIR={tmp_path}/root"]
    assert "without nvcc" in run(*make, "install")
    link = (tmp_path / "calls").read_text().split("-O0 -Wl,-z,now -o ")
    assert len(link) == 2

    assert "(cpu only)" in run(tmp_path / "root/opt/r/bin/roicastd", "--version")
    unit = (tmp_path / "root/opt/r/lib/systemd/system/roicast.service").read_text()
    assert "ExecStart=/opt/r/bin/roicastd -c /etc/roicast/roicast.ini" in unit

    configuration = tmp_path / "root/etc/roicast/roicast.ini"
    configuration.write_text("edited")
    assert "Built" not in run(*make, "CFLAGS=-O1", "install")
    run(*make, "uninstall")
    assert [path for path in (tmp_path / "root").rglob("*") if path.is_file()] == [configuration]
    assert configuration.read_text() == "edited"
