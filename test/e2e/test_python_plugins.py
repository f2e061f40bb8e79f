"""Python plugins that work: what they get, what they may return, and how they are loaded."""

import base64
import os
import sys

import numpy as np
import pytest
from harness import ROOT, TcpClient, free_port
from protocol import of_type
from scenes import (
    changes,
    pgm,
    random_frames,
    raw_source,
    roi_settings,
    rule,
    section,
    synthetic,
    tcp,
    to_file,
    y4m,
)

ROI = roi_settings({"a": {"rect": (1, 2, 8, 4), "measure": "stats, own"}})


def decoded(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def rois_of(daemon, name="a"):
    return [frame["rois"][name] for frame in of_type(daemon.messages(), "frame")]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_it_gets_its_rois_and_gives_ordinary_fields(start, python_plugin, dtype):
    frames = random_frames(40, 24, 12, dtype)
    settings = python_plugin(
        """
        assert not frames.flags.writeable and roi.settings == {"gain": "2", "label": "größe"}
        roi.state["frames"] = roi.state.get("frames", 0) + len(frames)
        ones = np.ones(len(frames))
        return {
            "own_sum": (frames * roi.mask).sum(axis=(1, 2)),
            "own_seq": roi.seq,
            "index": roi.state["frames"] - np.arange(len(frames), 0, -1),
            "median": np.median(frames, axis=(1, 2)).astype(np.float32),
            "box": [roi.box] * len(frames),
            "name_length": ones * len(roi.name),
            "is_odd": roi.seq % 2 == 1,
            "corner": frames[:, 0, 0],
        }
        """,
        Gain=2,
        label="größe",
    )
    settings |= ROI | roi_settings({"disc": {"ellipse": (12, 6, 5, 4), "measure": "stats, own"}})
    settings |= rule("a.own_seq > 29") | raw_source(frames)
    daemon = start(settings).finish(data=frames.tobytes())

    assert len(rois_of(daemon)) == 40 and changes(daemon.messages()) == [(30, "raised")]
    for seq, (a, disc) in enumerate(zip(rois_of(daemon), rois_of(daemon, "disc"), strict=True)):
        assert (a["own_sum"], disc["own_sum"]) == (a["sum"], disc["sum"])
        assert a["own_seq"] == a["index"] == disc["index"] == seq and a["is_odd"] == seq % 2
        assert a["median"] == np.median(frames[seq, 2:6, 1:9]) and a["corner"] == frames[seq, 2, 1]
        assert (list(a["box"]), a["name_length"], disc["name_length"]) == ([1, 2, 8, 4], 1, 4)
    assert "error" not in daemon.log and "warning" not in daemon.log


def test_arrays_keep_their_shapes_and_are_corrected(start, python_plugin, tmp_path):
    frames = random_frames(5, 24, 12) | 8
    (tmp_path / "dark.pgm").write_bytes(pgm(np.full((12, 24), 8, np.uint16)))
    settings = python_plugin(
        'return {"copy": frames, "low": frames.astype(np.uint8), "turned": frames[:, ::-1] / 2}'
    )
    settings |= ROI | raw_source(frames) | to_file(encoding="binary")
    daemon = start(settings | {"correction.dark": "dark.pgm"}).finish(data=frames.tobytes())

    messages = daemon.messages("binary")
    fields = {field["name"]: field for field in messages[0]["rois"][0]["fields"]}
    assert [fields[name]["dtype"] for name in ("copy", "low", "turned")] == ["<u2", "|u1", "<f8"]
    assert fields["copy"]["shape"] == [4, 8]
    for message, box in zip(of_type(messages, "frame"), frames[:, 2:6, 1:9] - 8, strict=True):
        own = message["rois"]["a"]
        np.testing.assert_array_equal(decoded(own["copy"], "<u2"), box.ravel())
        np.testing.assert_array_equal(decoded(own["low"], "u1"), box.ravel() % 256)
        np.testing.assert_array_equal(np.ravel(own["turned"]), box[::-1].ravel() / 2)


def test_each_cell_has_its_own_state_and_its_own_exceptions(start, python_plugin):
    settings = python_plugin(
        """
        assert roi.name != "a.0.1" or roi.seq[0] != 1
        roi.state["calls"] = roi.state.get("calls", 0) + 1
        return {"calls": [roi.state["calls"]]}
        """
    )
    settings |= ROI | {"roi.a.grid": "2x1", "pipeline.max_batch": 1} | synthetic(frames=3)
    daemon = start(settings).wait()
    assert [roi["calls"] for roi in rois_of(daemon, "a.0.0")] == [1, 2, 3]
    assert [roi["calls"] for roi in rois_of(daemon, "a.0.1")] == [1, None, 2]


@pytest.mark.parametrize(
    ("body", "keys", "cause"),
    [
        ("return (", {}, "own.py:5: SyntaxError"),
        ("return {'v': 1 // 0}", {}, "own.py:5: ZeroDivisionError"),
        ("", {"top": "import absent"}, "own.py:3: ModuleNotFoundError"),
        ("", {"top": "raise SystemExit(3)"}, "its process ended with status 3"),
        ("os.abort()", {}, "died of signal 6"),
        ("return [1]", {}, "must return a dict"),
        ("return {}", {}, "returned no field"),
        ("return {'v': 1.5}", {}, "field 'v': its shape is (), but its first axis must be"),
        ("return {'v': ['a']}", {}, "field 'v': its type is <U1"),
        ("return {'v': [1j]}", {}, "field 'v': its type is complex128"),
        ("return {'v': np.zeros((1, 0))}", {}, "field 'v': its shape is (1, 0)"),
        ("return {'v': np.zeros((1,) * 6)}", {}, "may have 4 axes"),
        ("return {'v': np.zeros((1, 5000000))}", {}, "limit of 32 MiB"),
        ("return {'Big': [1]}", {}, "field 'Big': a name takes 1 to 40 lower-case"),
        ("return {'a\\0b': [1]}", {}, "a name takes 1 to 40 lower-case"),
        ("return {'mean': [1]}", {}, "stats and own both have a field 'mean'"),
        ("frames[0] = 1", {}, "read-only"),
        ("", {"path": "absent.py"}, "absent.py: cannot open it"),
        ("", {"path": ROOT / "test/e2e/shapes.py"}, "defines no function measure"),
        ("", {"python": "absent"}, "cannot run the interpreter in its key python, absent"),
        ("", {"python": "false"}, "its process ended with status 1"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(command, python_plugin, body, keys, cause):
    settings = synthetic() | python_plugin(body or "pass", **keys) | ROI
    options = [f"-s{key}={value}" for key, value in settings.items()]
    assert cause in command("--check", *options, status=78).log.splitlines()[-1]


def test_the_interpreter_is_relative_to_its_file_and_needs_numpy(command, tmp_path):
    (tmp_path / "job/bin").mkdir(parents=True)
    (tmp_path / "job/bin/python").write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    (tmp_path / "job/bin/python").chmod(0o755)
    (tmp_path / "job/own.py").write_text("")
    text = "[source]\ntype = synthetic\n[roi a]\nrect = 0, 0, 4, 4\nmeasure = own\n"
    (tmp_path / "job/job.ini").write_text(text + "[plugin own]\npath = own.py\npython = bin/python")
    assert "cannot import NumPy" in command("-c", "job/job.ini", "--check", status=78).log
    printed = command("-c", "job/job.ini", "-splugin.own.python=python3.9", "--print-config").out
    assert b"python = python3.9\n" in printed


@pytest.mark.whole_pipeline
def test_a_reload_takes_the_edited_file_unless_it_is_broken(serve, api, python_plugin, tmp_path):
    def write(version):
        return python_plugin(
            f"""
            roi.state["calls"] = roi.state.get("calls", 0) + 1
            return {{"version": [{version}], "calls": [roi.state["calls"]], "pid": [os.getpid()]}}
            """
        )

    def measure():
        daemon.feed(y4m(frames))
        fields = client.read_until("frame")["rois"]["a"]
        pids.add(fields["pid"])
        return fields["version"], fields["calls"]

    frames, port, pids = random_frames(1, 16, 8), free_port(), set()
    daemon = serve(write(1) | ROI | tcp(port), piped=frames)
    client = TcpClient(port, daemon)
    assert measure() == (1, 1)
    assert api.reload()["layout"] == 1 and measure() == (1, 2)
    write("unknown")
    assert "NameError" in api.reload(422)["error"] and measure() == (1, 3)
    api.put("rois/a", rect="0, 0, 4, 4", measure="own")  # An edit keeps the code.
    assert measure() == (1, 1)
    write(2)
    assert api.reload()["layout"] == 3 and measure() == (2, 1)
    assert len(pids) == 3 and sum(os.path.exists(f"/proc/{pid}") for pid in pids) == 1
    daemon.finish()
    assert not any(os.path.exists(f"/proc/{pid}") for pid in pids)


def test_it_imports_its_neighbours_and_ends_in_good_order(start, python_plugin, tmp_path):
    (tmp_path / "neighbour.py").write_text("VALUE = 7")
    (tmp_path / "json.py").write_text("raise SystemExit")  # In the daemon's working folder.
    top = "import atexit, neighbour; atexit.register(print, 'goodbye ä')"
    settings = python_plugin("return {'v': roi.seq + neighbour.VALUE}", top=top)
    daemon = start(settings | ROI | synthetic(frames=1), env={"LC_ALL": "C"}).wait()
    assert rois_of(daemon)[0]["v"] == 7 and "plugin own: goodbye ä\n" in daemon.log


def test_the_self_test_runs_it(command, python_plugin):
    settings = synthetic() | python_plugin("return {'v': roi.seq}") | ROI
    out = command("--self-test", *[f"-s{key}={value}" for key, value in settings.items()]).out
    assert b"plugin own" in out


def test_the_example_draws_the_change_of_each_column(start):
    frames = random_frames(30, 16, 4, top=9000)
    path = ROOT / "src/examples/plugins/flicker/flicker.py"
    settings = section("plugin.own", path=path, python=sys.executable, memory=4, range=2000)
    settings |= roi_settings({"a": {"rect": (0, 0, 16, 4), "measure": "own"}})
    daemon = start(settings | raw_source(frames) | to_file(encoding="binary"))
    messages = of_type(daemon.finish(data=frames.tobytes()).messages("binary"), "frame")

    mean = frames[0].mean(axis=0)
    for message, frame in zip(messages, frames, strict=True):
        change = frame.mean(axis=0) - mean
        mean += change / 4
        own = message["rois"]["a"]
        red, green, blue, alpha = decoded(own["flicker_rgba"], "u1").reshape(16, 4).T.astype(int)
        assert own["flicker"] == pytest.approx(np.sqrt(np.mean(change**2)))
        assert red - blue == pytest.approx(np.clip(change / 2000, -1, 1) * 255, abs=1)
        assert not green.any() and (alpha == 255).all()


def test_the_examples_job_is_valid(command):
    job = ROOT / "src/examples/plugins/flicker/job.ini"
    log = command("-c", job, f"-splugin.flicker.python={sys.executable}", "--check").log
    assert log == "the configuration is valid\n"
