"""roicastctl on the HTTP API."""

import json
import os
import re
import signal

import numpy as np
import pytest
from api import read_pgm
from harness import wait_until
from PIL import Image
from programs import Terminal, canned_server
from scenes import file_source, pgm, random_frames

BEAM = "[roi beam]\nrect = 0, 0, 8, 8\nmeasure = stats\n"


def answer(body, status="200 OK", length=None):
    return f"HTTP/1.1 {status}\r\nContent-Length: {length or len(body)}\r\n\r\n".encode() + body


def test_status_in_words_and_in_json(serve, ctl, api):
    serve(text=BEAM + "[rule lit]\nwhen = beam.count > 0\n")
    wait_until(lambda: api.get("status")["latency_us"], "the first second")
    text = ctl("status", "--http", f"http://localhost:{api.port}/")
    assert text.startswith("job: streaming, 64x48 Y16 at 200 fps, cpu back end\n")
    assert re.search(r"\n[1-9]\d* frames measured, \d+ lost.*\nrules: lit RAISED\n", text)
    status = json.loads(ctl("--json", "status"))
    assert status.keys() == api.get("status").keys() and status["rules"] == {"lit": "raised"}


def test_reload_says_what_waits_for_a_restart_and_where_a_file_is_wrong(serve, ctl, api, tmp_path):
    serve(text=BEAM)
    (tmp_path / "job.ini").write_text(BEAM.replace("8, 8", "4, 4") + "[pipeline]\nmax_batch = 3\n")
    assert ctl("reload") == (
        "Reloaded; layout 2 is in force\npipeline.max_batch needs a restart of the daemon\n"
    )
    assert json.loads(ctl("reload", "-j"))["restart_needed"] == ["pipeline.max_batch"]
    (tmp_path / "job.ini").write_text(BEAM + "treshold = 1\n")
    assert re.search(r"job.ini:4: .*threshold.*nothing has changed", ctl("reload", status=78))


def test_rois_are_added_changed_and_deleted(serve, ctl, api):
    serve(text=BEAM)
    assert ctl("roi", "list") == BEAM
    assert (
        json.loads(ctl("roi", "set", "größe", "rect=1,1,3,3", "threshold=5", "-j"))["layout"] == 2
    )
    ctl("roi", "set", "größe", "measure=stats, centroid")
    ctl("roi", "set", "größe", "Polygon=0 0, 9 0, 0 9", "threshold=")
    assert api.get("rois")["größe"] == {"polygon": "0 0, 9 0, 0 9", "measure": "stats, centroid"}
    wait_until(lambda: api.get("hello")["layout"] == 4, "the polygon")
    assert ctl("dump", "--csv", "-n1", "-rgröße", "-fcount").endswith(",,,55\n")
    ctl("roi", "set", "größe", "--replace", "rect=0,0,1,1")

    assert "threshold" in ctl("roi", "set", "beam", "treshold=1", status=78)
    assert "use letters" in ctl("roi", "set", "../reload?", "rect=0,0,1,1", status=78)
    assert "KEY=VALUE" in ctl("roi", "set", "beam", "0,0,1,1", status=64)
    assert ctl("roi", "delete", "beam").startswith("Deleted")
    assert "there is no [roi beam]" in ctl("roi", "delete", "beam", status=1)
    assert json.loads(ctl("roi", "list", "--json")) == {"größe": {"rect": "0,0,1,1"}}


@pytest.mark.parametrize("shape", ["rect = 0,0,8,8", "mask = mask.pgm"])
def test_an_roi_that_was_off_comes_back_with_its_keys(serve, ctl, api, tmp_path, shape):
    (tmp_path / "mask.pgm").write_bytes(pgm(np.ones((48, 64), np.uint8)))
    keys = f"{shape}\nmeasure = centroid\nthreshold = 5\n"
    serve(text=f"[roi on]\n{keys}[roi off]\n{keys}enabled = no\n")
    ctl("roi", "set", "new", "ring=9,9,2,5", "measure=peak")
    before = api.get("rois")
    assert before["on"]["threshold"] == "5" and "off" not in before

    for name in ("on", "new", "new"):
        ctl("roi", "set", name, "enabled=no")
    assert api.get("rois") == {}
    for name in ("on", "new", "off"):
        ctl("roi", "set", name, "enabled=yes")
    assert api.get("rois") == before | {"off": before["on"]}


def test_calcs_rules_and_the_reference_are_changed(serve, api, ctl):
    serve(text=BEAM)
    ctl("calc", "set", "c", "ring=1", "rect=c.ring + reference(beam.count)")
    ctl("calc", "set", "c", "Ring=2")
    assert ctl("calc", "list") == "[calc c]\nring = 2\nrect = c.ring + reference(beam.count)\n"
    ctl("rule", "set", "lit", "when=c.rect >= 2", "clear_when=isnull(c.rect)")
    assert "column 5: " in ctl("rule", "set", "lit", "when=1 + c.nope", status=78)

    assert ctl("reference", "--average", "3").startswith("Saved the reference; layout 5")
    wait_until(lambda: api.get("status")["rules"] == {"lit": "raised"}, "the rule to be raised")
    assert "give one of" in ctl("reference", "--clear", "--average=2", status=64)
    ctl("reference", "--clear")
    wait_until(lambda: api.get("status")["rules"] == {"lit": "cleared"}, "the rule to be cleared")
    ctl("rule", "delete", "lit")
    assert ctl("rule", "list") == ""


def test_the_list_says_where_a_shape_is_a_file(serve, ctl, tmp_path):
    (tmp_path / "mask.pgm").write_bytes(pgm(np.ones((48, 64), np.uint8)))
    serve(text="[roi all]\nmask = mask.pgm\n")
    assert ctl("roi", "list").startswith("[roi all]\n; Its shape is a mask or labels file")


def test_the_token_comes_from_the_option_or_else_the_environment(serve, ctl, api, monkeypatch):
    serve()
    wrong = "w" * 48
    monkeypatch.setenv("ROICAST_TOKEN", wrong)
    monkeypatch.setenv("ROICAST_TOKEN_FILE", "state/token")
    refusal = ctl("reload", status=77)
    assert "the token in ROICAST_TOKEN is not that of" in refusal and wrong not in refusal
    ctl("reload", "--token-file", "state/token")
    assert "No such file" in ctl("reload", "--token-file", "lost", status=77)
    monkeypatch.setenv("ROICAST_TOKEN", "two\r\nlines")
    assert "and nothing else" in ctl("reload", status=77)
    monkeypatch.delenv("ROICAST_TOKEN")
    ctl("reload")


def test_a_snapshot_is_the_frame_and_an_average_shows_its_progress(
    serve, ctl, roicastctl, tmp_path
):
    frame = random_frames(1, 40, 30)[0]
    (tmp_path / "in.pgm").write_bytes(pgm(frame))
    serve(file_source("in.pgm", size="40x30", loop="yes", fps=100))
    (tmp_path / "out").mkdir()
    (tmp_path / "link.pgm").symlink_to("out/a.pgm")
    (tmp_path / "out/a.pgm").touch(0o640)
    facts = {"path": "link.pgm", "width": 40, "height": 30, "maxval": 65535, "frames": 1}
    assert json.loads(ctl("snapshot", "link.pgm", "--json")) == facts
    assert (tmp_path / "link.pgm").is_symlink()
    assert (tmp_path / "out/a.pgm").stat().st_mode & 0o777 == 0o640
    ctl("snapshot", "-", wrapper=["sh", "-c", '"$@" | cat > out/b.pgm', "sh"])
    assert ctl("snapshot", "out/c.pgm", "--average=5").endswith("the mean of 5 frames\n")

    command = [roicastctl, "snapshot", "out/d.pgm", "--average=10000"]
    with Terminal(command, cwd=tmp_path) as terminal:
        pattern = rb"Averaging: ([1-9]\d*) of 10000 frames"
        wait_until(lambda: len(set(re.findall(pattern, terminal.read()))) > 1, "progress")
        terminal.type("\003")
        terminal.finish(-signal.SIGINT)
    assert sorted(os.listdir(tmp_path / "out")) == ["a.pgm", "b.pgm", "c.pgm"]
    for path in (tmp_path / "out").iterdir():
        assert np.array_equal(read_pgm(path.read_bytes())[0], frame)


@pytest.mark.parametrize(("dtype", "top"), [(np.uint8, 255), (np.uint16, 4095)])
def test_a_snapshot_as_png_or_tiff_has_the_same_values(ctl, tmp_path, dtype, top):
    frame = random_frames(1, 41, 30, dtype, top=top)[0]
    for name, kind in (("a.PNG", "PNG"), ("a.tif", "TIFF")):
        with canned_server(answer(pgm(frame, top))) as address:
            ctl("snapshot", name, "-H", address)
        with canned_server(answer(pgm(frame, top))) as address:
            full = ["prlimit", "--fsize=99"]
            assert "too large" in ctl("snapshot", name, "-H", address, wrapper=full, status=1)
        with Image.open(tmp_path / name) as image:
            assert image.format == kind and np.array_equal(image, frame)


def test_a_snapshot_that_fails_leaves_the_old_file_and_no_other(serve, ctl, tmp_path):
    serve()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/a.pgm").write_text("old")
    assert "too large" in ctl("snapshot", "out/a.pgm", wrapper=["prlimit", "--fsize=99"], status=1)
    assert "No such file" in ctl("snapshot", "lost/a.pgm", "--average=10000", status=1)
    assert "is a folder" in ctl("snapshot", "out", status=64)

    whole = pgm(random_frames(1, 4, 4)[0])
    for bad, status in ((answer(whole[:-1], length=len(whole)), 69), (answer(whole[:-1]), 1)):
        with canned_server(bad) as address:
            assert "whole" in ctl("snapshot", "out/a.pgm", "-H", address, status=status)
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("canned", "status", "expected"),
    [
        (None, 69, "has not answered in 0.1 s"),
        (b'{"type":"hello"}\n', 69, "no whole answer in HTTP"),
        (answer(b"[" * 9999), 1, "not a JSON object"),
        (answer(b"<html>", "404 Not Found"), 1, "status 404"),
        (answer(rb'{"error":"\u001b[2J\u009b2J"}', "503 Busy"), 1, "roicastctl: ?[2J?2J\n"),
        (answer(rb'{"source":"\u001b[2J","rules":7,"latency_us":{"a":[]}}'), 0, "roicast: ?[2J,"),
    ],
    ids=["silent", "an output", "no JSON", "another server", "a tricky error", "a tricky status"],
)
def test_what_is_no_daemon_does_no_harm(ctl, canned, status, expected):
    with canned_server(canned) as address:
        timeout = [] if canned else ["--timeout=0.1"]
        assert expected in ctl("status", "-H", address, *timeout, status=status)


def test_controls_are_listed_read_and_set(serve, ctl, api):
    serve(text=BEAM)
    assert [" ".join(line.split()) for line in ctl("control", "list").splitlines()] == [
        "exposure = 1000 ; 1 to 20000; default 1000",
        "gain = 100 ; 1 to 1600; default 100",
    ]
    assert json.loads(ctl("control", "list", "--json")) == api.get("controls")
    assert ctl("control", "set", "exposure=0x20", "Gain=150") == "Set exposure=0x20\nSet Gain=150\n"
    assert ctl("control", "get", "exposure") == "32\n"
    assert json.loads(ctl("control", "get", "gain", "-j"))["value"] == 150

    for mistake in ("gain", "gain=", "=1", "../reload=1"):
        assert "NAME=VALUE" in ctl("control", "set", "exposure=7", mistake, status=64)
    assert "no control's name" in ctl("control", "get", "", status=64)
    assert "list, get or set" in ctl("control", "delete", "gain", status=64)
    assert "there is no control 'hue'" in ctl("control", "get", "hue", status=1)
    assert ctl("control", "get", "exposure") == "32\n"
    refusal = ctl("control", "set", "exposure=7", "gain=0", "exposure=8", status=78)
    assert "up to exposure=7 are set" in refusal and "1 to 1600" in refusal
    assert ctl("control", "get", "exposure") == "7\n"


def test_every_type_of_control_is_listed(ctl):
    common = {"value": 1, "default": 0, "min": 0, "max": 8, "step": 2}
    controls = [
        common | {"name": "a", "type": "integer", "inactive": True},
        common | {"name": "b", "type": "menu", "menu": [{"value": 1, "name": "manual\x1b"}]},
        common | {"name": "c", "type": "boolean", "read_only": True},
        common | {"name": "d", "type": "button", "value": None},
    ]
    with canned_server(answer(json.dumps({"controls": controls}).encode())) as address:
        text = ctl("control", "list", "--http", address)
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        "a = 1 ; 0 to 8 in steps of 2; default 0; inactive",
        "b = 1 ; 1 for manual?; default 0",
        "c = 1 ; boolean; default 0; read only",
        "d ; button",
    ]
