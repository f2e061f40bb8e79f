"""Loading, refusing and reloading plugins."""

import shutil

import pytest
from harness import TcpClient, free_port, run
from protocol import assert_accounted, of_type
from scenes import random_frames, roi_settings, rule, synthetic, tcp, to_file, y4m

JOB = """[plugin own]
path = own.so
report = yes
[roi a]
rect = 0, 0, 8, 4
measure = stats, own
"""
ENTRY = "#include <roicast/plugin.h>\nconst struct roicast_plugin roicast_plugin = "


def compile_to(path, *options, source=None):
    if source:
        path.with_suffix(".c").write_text(source)
    source = path.with_suffix(".c") if source else "test/plugins/probe.c"
    run("cc", "-shared", "-fPIC", "-Isrc/include", *options, "-o", path, source)
    return path.read_bytes()


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """The bytes of two good builds, and of each kind of file that cannot be loaded."""
    path = tmp_path_factory.mktemp("plugins") / "own.so"
    first = compile_to(path)
    return {
        1: first,
        2: compile_to(path, "-DVERSION=2"),
        "built for plugin ABI version 2, and this roicast has version 1": compile_to(
            path, "-DABI=2"
        ),
        "does not define roicast_plugin": compile_to(path, source="int other;"),
        "needs both create and measure": compile_to(
            path, source=ENTRY + "{sizeof roicast_plugin, 1};"
        ),
        "set roicast_plugin.size": compile_to(path, source=ENTRY + "{0, 1};"),
        "undefined symbol: gone": compile_to(
            path, source="void gone(void); void f(void) {gone();}"
        ),
        "another kind of processor": first[:18] + b"\x2b\0" + first[20:],
        "cut short": first[:5000],
        "is no shared library": b"int main(void) { return 0; }\n" * 9,
        "no shared library; build": b"",
        "No such file": None,
    }


@pytest.mark.whole_pipeline
def test_a_reload_takes_a_rebuilt_plugin_and_survives_any_bad_one(serve, api, libraries, tmp_path):
    """The file is overwritten in place, as cp does."""
    frames, port, path = random_frames(2, 8, 4), free_port(), tmp_path / "own.so"
    path.write_bytes(libraries[1])
    daemon = serve(tcp(port) | {"pipeline.max_batch": 1}, JOB, piped=frames)
    client = TcpClient(port, daemon)

    def measure():
        daemon.feed(y4m(frames[:1]))
        fields = client.read_until("frame")["rois"]["a"]
        assert fields["own_sum"] == fields["sum"]
        return fields["version"], fields["calls"]

    assert measure() == (1, 1)
    assert api.reload()["layout"] == 1 and measure() == (1, 2)
    for calls, cause in enumerate((own for own in libraries if isinstance(own, str)), 3):
        path.unlink() if libraries[cause] is None else path.write_bytes(libraries[cause])
        error = api.reload(422)["error"]
        assert error.startswith("job.ini:2: plugin.own.path: own.so: ") and cause in error
        assert measure() == (1, calls)

    api.put("rois/a", rect="0, 0, 4, 4", measure="stats, own")  # An edit keeps the library.
    assert measure() == (1, 1)
    path.write_bytes(libraries[2])
    assert api.reload()["layout"] == 3 and measure() == (2, 1)
    (tmp_path / "job.ini").write_text(JOB + "[rule r]\nwhen = a.calls > 99\n")
    assert api.reload()["layout"] == 4 and measure() == (2, 2)
    daemon.finish()
    assert_accounted(client.read_to_end(), end=len(of_type(client.seen, "frame")))


@pytest.mark.whole_pipeline
def test_a_refusal_or_a_clash_leaves_the_running_job(serve, api, plugin):
    frames, port = random_frames(1, 16, 4), free_port()
    settings = plugin("spectrum") | plugin("probe", fields="sum/5") | tcp(port)
    daemon = serve(settings, "[roi a]\nrect = 0, 0, 8, 2\nmeasure = spectrum\n", piped=frames)
    client = TcpClient(port, daemon)

    error = api.put("rois/a", 422, rect="0, 0, 9, 2", measure="spectrum")["error"]
    assert "plugin spectrum cannot measure a: the width must be a power of two" in error
    error = api.put("rois/a", 422, rect="0, 0, 8, 2", measure="spectrum, stats, probe")["error"]
    assert "stats and probe both have a field 'sum'" in error
    assert "unknown key 'path'" in api.call("PUT", "rois/a", {"path": "x.so"}, 422)["error"]
    for width in (4, 16):
        api.put("rois/a", rect=f"0, 0, {width}, 2", measure="spectrum")
        daemon.feed(y4m(frames))
        assert len(client.read_until("frame")["rois"]["a"]["spectrum"]) == width // 2 + 1
    daemon.finish()


@pytest.mark.parametrize(
    ("keys", "others", "cause"),
    [
        ({"fields": "Upper/5"}, {}, "field 'Upper': a name takes 1 to 40 lower-case"),
        ({"fields": "n" * 41 + "/5"}, {}, "a name takes 1 to 40"),
        ({"fields": "pixels/2/4"}, {}, "kept for a built-in array"),
        ({"fields": "v/5 v/7"}, {}, "field 'v': it is added twice"),
        ({"fields": "v/8"}, {}, "its dtype is none of"),
        ({"fields": "v/5/2/0/2"}, {}, "an axis of length 0"),
        ({"fields": "v/7/65536/65536/65536/65536"}, {}, "limit of 32 MiB"),
        ({"fields": "v/6/5000000"}, {}, "limit of 32 MiB"),
        ({"fields": "v/5", "unit": "u" * 32}, {}, "a unit takes up to 31 bytes"),
        ({"fields": " ".join(f"v{n}/5" for n in range(257))}, {}, "limit of 256 fields"),
        ({"fields": " ".join(f"v{n}/5" for n in range(251))}, {}, "limit of 256 fields"),
        ({}, {}, "plugin probe cannot measure a: its create added no field"),
        ({"fields": "v/5", "status": 3}, {}, "its create returned 3"),
        ({"fields": "mean/7"}, {}, "roi.a.measure: stats and probe both have a field 'mean'"),
        ({"fields": "value/5"}, rule("a.valeu > 1"), "did you mean 'value'?"),
        ({"fields": "v/5/2"}, rule("a.v > 1"), "v is an array"),
        ({"fields": "value/5"}, to_file(fields="valeu"), "did you mean 'value'?"),
        ({"fields": "v/5/2"}, to_file(encoding="csv"), "a.v is an array"),
        ({}, {"roi.a.measure": "prob"}, "did you mean 'probe'?"),
        ({}, {"plugin.Stats.path": "x.so"}, "a built-in measurement has this name"),
        ({}, {"plugin.PROBE.path": "x.so"}, "cannot tell this name from that of [plugin probe]"),
        ({}, {"plugin.other.level": 1}, "plugin.other: has no path"),
        ({}, {"plugin.other.path": "."}, "it is no regular file"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(command, plugin, keys, others, cause):
    settings = synthetic() | plugin("probe", **keys)
    settings |= roi_settings({"a": {"rect": (0, 0, 8, 2), "measure": "stats, probe"}}) | others
    options = [f"-s{key}={value}" for key, value in settings.items()]
    assert cause in command("--check", *options, status=78).log


def test_sixteen_plugins_are_the_most(start, plugin):
    names = [f"p{n}" for n in range(16)]
    settings = synthetic(frames=1) | roi_settings(
        {"a": {"rect": (0, 0, 8, 2), "measure": tuple(names)}}
    )
    for name in names:
        settings |= plugin("probe", name, fields=f"{name}/5")
    assert list(start(settings).wait().messages()[1]["rois"]["a"]) == names
    assert "limit of 16 plugins" in start(settings | plugin("probe")).wait(78).log


def test_a_path_is_relative_to_its_file_and_a_key_that_is_not_read_is_reported(
    command, program, tmp_path
):
    (tmp_path / "job").mkdir()
    shutil.copy(program.parent / "plugins/probe.so", tmp_path / "job/own.so")
    (tmp_path / "job/job.ini").write_text(
        "[source]\ntype = synthetic\n" + JOB.replace("yes", "yes\nLevl = 3")
    )
    log = command("-c", "job/job.ini", "--check").log
    assert "job/job.ini:6: plugin.own.levl: the plugin does not read this key" in log
    (tmp_path / "printed.ini").write_bytes(command("-c", "job/job.ini", "--print-config").out)
    assert "plugin.own.levl" in command("-c", "printed.ini", "--check").log


def test_work_that_cannot_be_queued_ends_the_run(start, plugin, backend):
    settings = synthetic(frames=3) | plugin("probe", fields="v/5", enqueue=701)
    daemon = start(settings | roi_settings({"a": {"rect": (0, 0, 8, 2), "measure": "probe"}}))
    daemon.wait(0 if backend == "cpu" else 1)
    has_failed = "plugin probe cannot queue its work on the GPU (error 701)" in daemon.log
    assert len(of_type(daemon.messages(), "frame")) == (0 if has_failed else 3)
    assert has_failed == (backend != "cpu")
