"""Changes through the API, and how they are kept."""

import itertools
import signal

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, free_port, wait_until
from scenes import assert_results, pgm, random_frames, section, synthetic, tcp, y4m

FILE = "[roi beam]\nrect = 0, 0, 8, 8\nthreshold = 5\n[roi edge]\nrect = 0, 0, 2, 8\n"
AS_IN_FILE = {"beam": {"rect": "0, 0, 8, 8", "threshold": "5"}, "edge": {"rect": "0, 0, 2, 8"}}
SOURCE = synthetic(fps=100)


def test_edits_are_measured_survive_a_restart_and_can_be_discarded(serve, api, tmp_path):
    frames, port = random_frames(1, 24, 8), free_port()
    edited = {"beam": {"rect": (1, 1, 4, 4), "measure": "centroid"}, "new": {"rect": (9, 0, 3, 3)}}

    def assert_measured(rois):
        client = TcpClient(port, daemon)
        daemon.feed(y4m(frames))
        assert_results([client.read_until("frame")], frames, rois)

    daemon = serve(tcp(port), FILE, piped=frames)
    assert api.put("rois/beam", rect=[1, 1, 4, 4], measure=["centroid"])["layout"] == 2
    assert api.put("rois/new", rect="9, 0, 3, 3")["layout"] == 3
    assert api.call("DELETE", "rois/edge")["layout"] == 4
    assert_measured(edited)
    daemon.stop(-signal.SIGKILL, signal.SIGKILL)

    daemon = serve(tcp(port), piped=frames)
    assert_measured(edited)
    assert api.get("rois/beam") == {"rect": "1, 1, 4, 4", "measure": "centroid"}
    api.get("rois/edge", 404)
    api.call("DELETE", "edits")
    assert_measured({"beam": {"rect": (0, 0, 8, 8)}, "edge": {"rect": (0, 0, 2, 8)}})
    assert api.get("rois") == AS_IN_FILE and api.get("config")["edits"] == []
    assert (tmp_path / "job.ini").read_text() == FILE
    assert [path.name for path in api.state.iterdir()] == ["token"]


def test_overrides_are_shown_with_their_place(serve, api, start):
    serve(text=FILE)
    api.put("rois/beam", rect=[1, 1, 4, 4])
    edits = [list(edit.values()) for edit in api.get("config")["edits"]]
    assert edits == [
        ["roi beam", "rect", "1, 1, 4, 4", "0, 0, 8, 8", "job.ini:2"],
        ["roi beam", "threshold", None, "5", "job.ini:3"],
    ]
    printed = start(api.settings, ["-c", "job.ini", "--print-config"]).finish().out.decode()
    assert "roi.beam.rect = 1, 1, 4, 4, which overrides 0, 0, 8, 8 from job.ini:2" in printed
    assert api.token not in printed + api.get("config")["text"]


def test_a_kill_before_any_step_of_saving_leaves_the_old_edits_or_the_new(start, serve, api):
    """strace kills the daemon at each call that saving makes, and at last lets it finish."""
    daemon = serve(SOURCE)
    api.put("rois/a", rect=[0, 0, 1, 1])
    daemon.stop()
    found, width = set(), 1
    for call, count in itertools.product(("fsync", "rename,renameat,renameat2"), (1, 2)):
        killer = ["strace", "-fqqo", "/dev/null", f"--inject={call}:signal=KILL:when={count}"]
        daemon = serve(SOURCE, wrapper=[*killer, "setpriv", "--pdeathsig", "KILL"])
        try:
            api.put("rois/a", rect=[0, 0, width + 1, 1])
            daemon.process.kill()
            allowed = {width + 1}
        except ConnectionError:
            allowed = {width, width + 1}
        daemon.process.wait()
        printed = start(api.settings, ["--print-config"]).finish().out.decode()
        [now] = [each for each in allowed if f"\nrect = 0, 0, {each}, 1\n" in printed]
        found.add((len(allowed), now - width))
        width = now
    assert found == {(2, 0), (2, 1), (1, 1)}


@pytest.mark.parametrize(
    ("name", "body", "status", "cause"),
    [
        ("a", {"rect": [900, 0, 4, 4]}, 422, "roi.a.rect"),
        ("a", {"rect": [0, 0, 4, 4], "measure": "centriod"}, 422, "did you mean 'centroid'"),
        ("a", {"rect": [0, 0, 4, 4], "ring": [9, 9, 1, 5]}, 422, "one shape"),
        ("a", {"measure": "stats"}, 422, "no shape"),
        ("a", {"mask": "/etc/hostname"}, 422, "names a file"),
        ("a", {"Labels": "job.ini"}, 422, "names a file"),
        ("a", {"rect": "0, 0, 4, 4\n[output x]"}, 400, "line break"),
        ("a", {"rect": "0, 0, 4," + " " * 70000 + "4"}, 422, "limit of 64 KiB"),
        ("a", {"rect": {"x": 1}}, 400, "rect"),
        ("a", b'{"rect": ', 400, "not JSON"),
        ("a", b"[" * 100000, 400, "not JSON"),
        ("a", [], 400, "not a JSON object"),
        ("%3Cb%3E", {"rect": [0, 0, 4, 4]}, 422, "name"),
        ("a%0A%5Bsource%5D", {"rect": [0, 0, 4, 4]}, 422, "name"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(serve, api, name, body, status, cause):
    serve(text=FILE)
    assert cause in api.call("PUT", f"rois/{name}", body, status)["error"]
    assert api.get("rois") == AS_IN_FILE and api.get("hello")["layout"] == 1
    assert not (api.state / "edits.ini").exists()


def test_an_edit_that_cannot_be_saved_is_not_made(serve, api):
    serve(text=FILE)
    (api.state / "edits.ini" / "in the way").mkdir(parents=True)
    assert "cannot save" in api.put("rois/a", 500, rect=[0, 0, 4, 4])["error"]
    assert api.get("rois") == AS_IN_FILE


def test_a_mask_keeps_its_file_when_its_measurements_change(serve, api, tmp_path):
    (tmp_path / "mask.pgm").write_bytes(pgm(np.eye(48, 64, dtype=np.uint8)))
    serve(SOURCE, "[roi line]\nmask = mask.pgm\n")
    api.put("rois/line", measure="peak")
    assert api.get("rois/line") == {"measure": "peak"}
    assert api.get("hello")["rois"][0]["box"] == [0, 0, 48, 48]


def test_the_longest_polygon_can_be_put_and_is_kept(serve, api):
    daemon, far = serve(), 999999.125
    corners = [[-far, -far + i % 2] for i in range(4094)] + [[far, -far], [-9.5, far]]
    api.put("rois/a", polygon=corners)
    daemon.stop()
    serve()
    assert api.get("rois/a")["polygon"] == ", ".join(f"{x} {y}" for x, y in corners)


def test_edits_of_the_first_format_open(serve, api):
    api.state.mkdir()
    (api.state / "edits.ini").write_text(
        "[edits]\nversion = 1\n[roi beam]\nenabled = yes\nellipse = 9, 9, 4, 3\n"
        "[roi edge]\nenabled = no\n"
    )
    serve(text=FILE)
    assert api.get("rois") == {"beam": {"ellipse": "9, 9, 4, 3"}}


def names_in(api):
    return [roi["name"] for roi in api.get("hello")["rois"]]


def set_aside(api):
    return {edit["section"]: edit["reason"] for edit in api.get("config")["set_aside"]}


def test_edits_that_no_longer_fit_are_set_aside_and_kept(serve, start, api):
    daemon, small = serve(text=FILE), synthetic(size="32x32", fps=100)
    api.put("rois/far", rect=[60, 40, 4, 4])
    api.put("rois/beam", rect=[24, 0, 32, 8], grid="4x1")
    api.put("rois/near", rect=[1, 1, 4, 4])
    daemon.stop()
    saved = (api.state / "edits.ini").read_text()
    assert "set aside" in start(api.settings | small, ["-c", "job.ini", "--check"]).finish().log

    daemon = serve(small)
    assert daemon.log.count("warning: a saved edit is set aside") == 2
    assert "edits.ini:8: roi.far.rect: has no pixel" in set_aside(api)["roi far"]
    assert api.get("rois") == AS_IN_FILE | {"near": {"rect": "1, 1, 4, 4"}}
    assert api.reload()["layout"] == 1 and list(set_aside(api)) == ["roi far", "roi beam"]
    assert "roi.far.rect" in api.put("rois/far", 422, rect=[50, 40, 4, 4])["error"]
    assert "roi.new.rect" in api.put("rois/new", 422, rect=[50, 40, 4, 4])["error"]
    assert (api.state / "edits.ini").read_text() == saved
    api.put("rois/new", rect=[2, 2, 4, 4])
    assert names_in(api) == ["beam", "edge", "near", "new"] and len(set_aside(api)) == 2
    daemon.stop()

    serve()
    assert set_aside(api) == {} and names_in(api) == ["beam", "edge", "far", "near", "new"]
    assert api.get("rois/beam")["grid"] == "4x1"


def test_an_edit_that_is_set_aside_can_be_replaced_or_deleted(serve, api, plugin):
    daemon = serve(plugin("spectrum"))
    api.put("rois/far", rect=[60, 40, 4, 4])
    api.put("rois/line", rect=[20, 0, 16, 4], measure="spectrum")
    daemon.stop()
    serve(plugin("spectrum") | synthetic(size="32x32", fps=100))
    assert names_in(api) == ["frame"] and "plugin spectrum" in set_aside(api)["roi line"]
    api.call("DELETE", "rois/far")
    api.put("rois/line", rect=[0, 0, 16, 4], measure="spectrum")
    assert names_in(api) == ["line"] and set_aside(api) == {}
    assert "far" not in (api.state / "edits.ini").read_text()


def test_saved_calcs_and_rules_are_set_aside_with_the_roi_that_they_need(serve, start, api):
    daemon, small = serve(text=FILE), synthetic(size="32x32", fps=100)
    api.put("rois/far", rect=[60, 40, 4, 4])
    api.put("rois/beam", rect=[60, 40, 4, 4])
    api.put("calcs/first", one="1", double="2 * far.max")
    api.put("calcs/second", more="first.one + 1")
    api.put("rules/chained", when="1 > 0", clear_when="second.more > 0")
    api.put("rules/far", when="beam.max > 0")  # The file has a beam too.
    daemon.stop()
    saved = (api.state / "edits.ini").read_text()
    start(api.settings | small, ["-c", "job.ini", "--check"]).finish()

    daemon = serve(small)
    aside = ["roi far", "roi beam", "calc first", "calc second", "rule chained"]
    assert list(set_aside(api)) == aside and daemon.log.count("edit is set aside") == len(aside)
    assert "first.double: it needs the saved [roi far]" in set_aside(api)["calc first"]
    assert api.get("calcs") == {} and list(api.get("status")["rules"]) == ["far"]
    assert api.reload()["layout"] == 1 and list(set_aside(api)) == aside
    assert "rule.new.when" in api.put("rules/new", 422, when="far.max > 0")["error"]
    assert (api.state / "edits.ini").read_text() == saved
    api.put("rois/far", rect=[0, 0, 4, 4])
    assert list(set_aside(api)) == ["roi beam"] and list(api.get("calcs")) == ["first", "second"]


@pytest.mark.parametrize("measure", ["stats", "count_above"])
def test_a_saved_rule_is_set_aside_if_the_files_roi_lacks_its_field(serve, api, plugin, measure):
    settings = plugin("count_above", level=1) | section("roi.a", rect=(0, 0, 4, 4), measure=measure)
    daemon = serve(settings)
    api.put("rois/a", rect=[60, 40, 4, 4], measure="centroid")
    api.put("rules/moved", when="a.x > 3")
    daemon.stop()
    daemon = serve(settings | synthetic(size="32x32", fps=100))
    assert daemon.log.count("edit is set aside") == 2
    assert api.reload()["layout"] == 1 and list(set_aside(api)) == ["roi a", "rule moved"]


def test_edits_that_cannot_be_set_aside_say_how_to_be_rid_of_them(serve, start, api):
    daemon = serve()
    api.put("rois/far", rect=[60, 40, 4, 4])
    daemon.stop()
    settings = api.settings | synthetic(size="32x32") | {"rule.hot.when": "far.max > 9"}
    assert "edits.ini:8: roi.far.rect" in (log := start(settings).wait(78).log)
    assert "It cannot be set aside: -s: rule.hot.when" in log
    (api.state / "edits.ini").write_text("[roi\n")
    assert "remove it to discard" in log and "remove it to discard" in start(settings).wait(78).log


def test_an_option_that_an_edit_overrides_is_a_warning(serve, api):
    daemon = serve()
    assert "whole frame is measured" in api.call("DELETE", "rois/frame", status=404)["error"]
    api.put("rois/a", rect=[0, 0, 4, 4])
    daemon.stop()
    serve({"roi.a.rect": "1, 1, 2, 2"}).wait_for_log("warning: -s: roi.a.rect: a saved edit")


def test_two_daemons_cannot_share_their_edits(serve, start, api):
    serve()
    other = start(SOURCE | api.settings | {"http.address": f"127.0.0.1:{free_port()}"})
    assert "another daemon uses" in other.wait(1).log


@pytest.fixture
def with_camera(start, api, camera, tmp_path):
    def start_on_camera():
        settings = api.settings | section("source", path=camera.path, stall_timeout_ms=0)
        starts = camera.trace.count("start")
        daemon = api.attach(start(settings, env=camera.env, file="job.ini"))
        wait_until(lambda: camera.trace.count("start") > starts, "the stream")
        return daemon

    (tmp_path / "job.ini").write_text("[controls]\ngain = 2\n")
    camera.plug_in()
    return start_on_camera


def test_controls_are_listed_set_kept_and_discarded(with_camera, api, camera):
    daemon = with_camera()
    controls = {control["name"]: control for control in api.get("controls")["controls"]}
    assert controls["gain"].items() >= {"value": 2, "min": -8, "max": 100, "step": 2}.items()
    assert {"value": 1, "name": "manual_mode"} in controls["auto_exposure"]["menu"]
    assert controls["temperature_c"]["read_only"]

    api.put("controls/gain", value=10)
    api.put("controls/horizontal_flip", value=True)
    assert api.get("controls/gain")["value"] == 10
    assert "-8 to 100 in steps of 2" in api.put("controls/gain", 422, value=11)["error"]
    api.put("controls/gian", 404, value=1)
    daemon.stop()

    with_camera()
    assert camera.trace[-3:] == ["Gain=10", "Horizontal Flip=1", "start"]
    api.call("DELETE", "edits")
    assert camera.trace[-2:] == ["Horizontal Flip=0", "Gain=2"]


def test_an_edit_that_a_camera_s_frames_do_not_fit_is_set_aside(with_camera, api):
    api.state.mkdir()
    (api.state / "edits.ini").write_text("[edits]\nversion = 1\n[roi far]\nrect = 9000, 0, 4, 4\n")
    with_camera()
    api.put("controls/gain", value=10)
    assert list(set_aside(api)) == ["roi far"] and api.get("hello")["layout"] == 1
    assert "rect = 9000, 0, 4, 4" in (api.state / "edits.ini").read_text()


def test_a_reload_sets_controls_for_good_or_not_at_all(with_camera, api, camera, tmp_path):
    daemon = with_camera()
    (tmp_path / "job.ini").write_text("[controls]\ngain = 4\nhorizontal_flip = 7\n")
    assert "job.ini:3: " in api.reload(422)["error"]
    assert api.get("controls/gain")["value"] == 2

    (tmp_path / "job.ini").write_text("[controls]\ngain = 6\n")
    assert api.reload()["layout"] == 1 and camera.trace[-1] == "Gain=6"
    camera.unplug()
    daemon.wait_for_log("is not there")
    api.put("controls/gain", 503, value=8)
    api.get("/healthz?probe", 503)
    assert "is away" in api.get("snapshot", 503)["error"]
    camera.plug_in()
    camera.deliver(random_frames(1, WIDTH, HEIGHT)[0], 0)
    wait_until(lambda: camera.trace.count("start") == 2, "the camera")
    assert camera.trace[-2:] == ["Gain=6", "start"]


def test_a_control_that_needs_a_restart_waits_for_it(with_camera, api, camera, tmp_path):
    camera.plug_into_jetson(210)
    (tmp_path / "job.ini").write_text("[controls]\nsensor_mode = 1\n")
    daemon = with_camera()
    (tmp_path / "job.ini").write_text("[controls]\nsensor_mode = 2\n")
    assert api.reload()["restart_needed"] == ["controls.sensor_mode"]
    assert api.put("rois/a", rect=[0, 0, 4, 4])["restart_needed"] == ["controls.sensor_mode"]
    camera.unplug()
    daemon.wait_for_log("is not there")
    camera.plug_into_jetson(210)
    wait_until(lambda: camera.trace.count("start") == 2, "the camera")
    assert {line for line in camera.trace if "Sensor Mode" in line} == {"Sensor Mode=1"}
