"""What a newcomer runs: the demo and the shipped configurations."""

import base64
import os
import re
import signal

import pytest
from api import read_pgm
from guides import GUIDES, PATH, job_of, missing_module
from harness import PATIENCE_S, ROOT, Daemon, TcpClient, free_port, run, wait_until
from scenes import pgm, random_frames, synthetic


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/*.ini")), ids=lambda path: path.name)
def test_each_shipped_configuration_is_valid(command, program, monkeypatch, path):
    if module := missing_module(path, program.parent / "modules"):
        pytest.skip(f"the {module} module is not built")
    monkeypatch.setenv("PATH", PATH)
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
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    assert len(keys) > 25 and not [key for key in map("".join, keys) if f"`{key}`" not in manual]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_manuals_links_lead_to_a_file_and_a_heading():
    broken = []
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_the_demo_shows_results_and_latency(tmp_path):
    page = f"127.0.0.1:{free_port()}"
    ports = ("--port", str(free_port()), "-s", f"http.address={page}")
    text = run("scripts/demo", "--seconds", "4", *ports)
    assert re.search(rf"The page: http://{page}/#token=\w{{48}}\n", text)
    assert "reference: streaming, 1280x1024 Y16" in text
    assert re.search(r"sigma_x \(px\).*\nbeam( +[\d.e-]+){4}", text)
    for stage in ("total", "age"):  # The demo has a delay_ms.
        assert re.search(rf"\b{stage} +\d+ +\d+ +\d+ +\d+", text)

    frame = random_frames(1, 50, 20, "u1")[0]
    (tmp_path / "my beam.pgm").write_bytes(pgm(frame))
    text = run("scripts/demo", tmp_path / "my beam.pgm", "--seconds=2", *ports)
    assert "50x20 GREY" in text and re.search(rf"count +sum .*\nbeam +1000 +{frame.sum()} ", text)

    (tmp_path / "empty.pgm").touch()
    assert "it is empty" in run("scripts/demo", tmp_path / "empty.pgm", *ports, status=78)
    assert "needs a number" in run("scripts/demo", "--seconds", "soon", status=64)
    assert " laser-beam " in run("scripts/demo", "lazer-beam", status=64)


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES)
def test_the_demo_shows_a_guides_job_and_leaves_nothing_behind(tmp_path, guide):
    command = [ROOT / "scripts/demo", guide, "--port", free_port(), "--seconds", PATIENCE_S]
    settings = {"http.address": f"127.0.0.1:{free_port()}"}
    env = {"PATH": PATH, "MAKEFLAGS": ""}
    shown = rf"(?m)^{job_of(guide).stem}: .*back end\n.* [1-9]\d* received".encode()
    with Daemon(command, settings, tmp_path, env, start_new_session=True) as demo:
        wait_until(lambda: demo.process.poll() or re.search(shown, demo.out), "the results")
        assert re.search(shown, demo.out), demo.log
        os.killpg(demo.process.pid, signal.SIGINT)  # Ctrl-C
        demo.process.wait(PATIENCE_S)
    assert set(tmp_path.iterdir()) == {demo.out_path, demo.log_path}


def test_the_manuals_curl_commands_work(serve, api, tmp_path):
    serve(synthetic(size="640x480", fps=500))
    page = (
        (ROOT / "docs/reference/http.md")
        .read_text()
        .replace("127.0.0.1:7480", f"127.0.0.1:{api.port}")
    )
    page = page.replace("sudo cat /var/lib/roicast", f"cat {api.state}")
    for script in re.findall(r"(?ms)^```sh\n(.*?)^```", page):
        run(
            "env", "no_proxy=*", "sh", "-ec", script.replace("frames=256", "frames=4"), cwd=tmp_path
        )
    assert api.get("rois/spot")["threshold"] == "200"
    assert read_pgm((tmp_path / "dark.pgm").read_bytes())[0].shape == (480, 640)
