"""type = genicam, against Aravis's two simulated cameras."""

import itertools
import json
import shutil

import aravis
import pytest
from harness import run, wait_until
from protocol import of_type
from scenes import section

GIGE = "127.0.0.1"


@pytest.fixture
def network(build):
    if reason := aravis.missing(build):
        pytest.skip(reason)
    with aravis.Network() as own:
        yield own


@pytest.fixture
def genicam(start, network, program, build):
    if program != build / "roicastd":
        pytest.skip("this daemon has no modules")

    def start_genicam(settings=None, *arguments, **keys):
        source = section("source", **{"type": "genicam", "path": "Fake_1", **keys})
        source = {key: value for key, value in source.items() if value is not None}
        source |= section("output.out", type="file", path="-")
        arguments = ["-s", "pipeline.backend=cpu", *arguments]
        return start(source | (settings or {}), arguments, network.enter)

    return start_genicam


@pytest.fixture
def ctl(network, build, api):
    """roicastctl, for a daemon that has the settings of `api`."""

    def run_ctl(*words, status=0):
        options = ["-H", f"127.0.0.1:{api.port}", "--token-file", api.state / "token"]
        return network.run(build / "roicastctl", *words, *options, status=status)

    return run_ctl


def frames_of(daemon):
    whole_lines = daemon.out.split(b"\n")[:-1]
    return of_type(map(json.loads, whole_lines), "frame")


CORNERS = section("roi.first", rect=(0, 0, 1, 1)) | section("roi.last", rect=(63, 31, 1, 1))


def is_dark(frame):
    """As the simulated cameras' frames are with an exposure of 1000."""
    return frame["rois"]["first"]["max"] == frame["rois"]["last"]["max"] == 0


def assert_diagonals(frames):
    """At the default exposure, a Mono8 pixel is (x + y + the frame's id) % 255."""
    offsets = {(frame["rois"]["first"]["max"] - frame["seq"]) % 255 for frame in frames}
    steps = {(f["rois"]["last"]["max"] - f["rois"]["first"]["max"]) % 255 for f in frames}
    assert (len(offsets), steps) == (1, {63 + 31})


def test_a_job_file_sets_format_crop_rate_and_features(genicam, tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs/a.ini").write_text(
        "[source]\ntype = genicam\npath = Fake_1\nformat = mono8\ncrop = 8, 4, 64, 32\nfps = 500\n"
        "[controls]\nExposureTime = 1000\n"
    )
    daemon = genicam(CORNERS, "-c", "jobs/a.ini", path=None, frames=40).finish()
    hello, frames = daemon.messages()[0], frames_of(daemon)
    described = [hello[key] for key in ("width", "height", "format", "fps", "timestamp_source")]
    assert described == [64, 32, "GREY", 500, "camera"]
    assert all(map(is_dark, frames))
    assert all(a["mono_us"] < b["mono_us"] for a, b in itertools.pairwise(frames))
    assert "WARNING" not in daemon.log and "CRITICAL" not in daemon.log

    printed = genicam({}, "-c", "jobs/a.ini", "--print-config", path=None).finish().out
    assert b"\npath = Fake_1\n" in printed
    assert b"; path is not set" in genicam({}, "--print-config", path=None).finish().out


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("source.format", "Mono12p", "not offer Mono12p; choose one of: BayerBG8, BayerGB8,"),
        ("source.size", "4000x8", "Width = '4000'; it offers: 1 to 2048"),
        ("source.path", "/dev/video0", "named by its id or address"),
        ("controls.ExposureTime", "2,5", "it offers: 10 to 10000000"),
        ("controls.TriggerMode", "maybe", "it offers: Off, On"),
        ("controls.Gain", "1", "did you mean GainRaw?"),
        ("controls.SensorWidth", "1", "SensorWidth is read only"),
    ],
)
def test_a_refusal_says_what_the_camera_offers(genicam, key, value, message):
    log = genicam({key: value}).finish(78).log
    assert key.lower() in log and message in log


def test_features_are_listed_set_and_restored_while_it_runs(genicam, network, api, ctl):
    daemon = api.attach(genicam(api.settings | CORNERS, size="64x32", fps=100))
    listed = {one["name"]: one for one in json.loads(ctl("control", "list", "--json"))["controls"]}
    exposure = [listed["ExposureTimeAbs"][key] for key in ("type", "value", "min", "max")]
    assert exposure == ["float", 10000, 10, 1e7] and listed["Width"]["read_only"]
    assert [item["name"] for item in listed["TriggerSource"]["menu"]] == ["Line0", "Software"]

    ctl("control", "set", "exposuretime=1000")
    assert "ExposureTimeAbs = 1000 " in ctl("control", "list")
    wait_until(lambda: any(map(is_dark, frames_of(daemon))), "a dark frame")
    assert "restart" in ctl("control", "set", "Width=32", status=78)
    assert "0 to 10" in ctl("control", "set", "GainRaw=11", status=78)

    token = f"Authorization: Bearer {api.token}"
    url = f"http://127.0.0.1:{api.port}/api/v1/edits"
    network.run("curl", "-sf", "--noproxy", "*", "-XDELETE", "-H", token, url)
    assert ctl("control", "get", "ExposureTime") == "10000\n"
    daemon.stop()


def test_the_listing_searches_only_when_asked(genicam, network, start):
    network.plug_in()
    listing = genicam({}, "--list-cameras", path=None).finish().out.decode()
    assert "Aravis-Fake-GV01: Aravis Fake (GigE Vision)" in listing and "Mono16" in listing
    assert "    ExposureTimeAbs = 10000 " in listing

    def traced(*arguments):
        wrapper = [*network.enter, "strace", "-fe", "trace=socket,openat"]
        return start(arguments=["--list-cameras", *arguments], wrapper=wrapper).finish().log

    assert "AF_INET" not in traced() and "aravis" not in traced()
    fake = traced("-ssource.type=genicam", "-ssource.path=Fake_1")
    assert "aravis" in fake and "AF_INET" not in fake


def test_lost_packets_give_exact_gaps_across_the_wrap_and_a_cure(genicam, network):
    network.plug_in(lost_per_thousand=20)
    daemon = genicam(CORNERS, path=GIGE, size="64x32", fps=500, frames=400).finish()
    frames, gaps = frames_of(daemon), of_type(daemon.messages(), "gap")
    assert_diagonals(frames)
    assert "camera" in {gap["cause"] for gap in gaps} and frames[-1]["seq"] > 140
    assert len(frames) + sum(gap["count"] for gap in gaps) == 400
    assert daemon.log.count("frames arrive incomplete") == 1
    assert "net.core.rmem_max=4194304" in daemon.log or "packet_size = 8000" in daemon.log


def test_packets_that_exceed_the_mtu_are_named(genicam, network):
    network.run("ip", "link", "set", "lo", "mtu", "1500")
    network.plug_in(lost_per_thousand=200)
    daemon = genicam(path=GIGE, size="128x128", fps=100, packet_size=8000)
    daemon.wait_for_log("8000, is more than the MTU of lo; set source.packet_size = 1500")


def test_each_software_trigger_gives_one_frame_and_waiting_is_no_stall(genicam, network, api, ctl):
    network.plug_in()
    trigger = {"controls.TriggerSource": "software", "controls.TriggerMode": "On"}
    settings = api.settings | trigger | CORNERS
    daemon = genicam(settings, path=GIGE, size="64x32", stall_timeout_ms=1)
    api.attach(daemon, "it waits for a trigger")
    for count in range(1, 4):
        assert "streaming" in ctl("status")
        ctl("control", "set", "TriggerSoftware=1")
        wait_until(lambda count=count: len(frames_of(daemon)) == count, "a triggered frame")
    assert [frame["seq"] for frame in frames_of(daemon.stop())] == [0, 1, 2]
    assert daemon.messages()[0]["fps"] is None and "stalled" not in daemon.log


@pytest.mark.slow
@pytest.mark.parametrize("stall_timeout_ms", [500, 0])
def test_a_camera_is_awaited_at_the_start_and_after_a_kill(genicam, network, stall_timeout_ms):
    settings = CORNERS | {"controls.ExposureTime": 1000}
    daemon = genicam(settings, path=GIGE, size="64x32", fps=100, stall_timeout_ms=stall_timeout_ms)
    daemon.wait_for_log("cannot open the camera 127.0.0.1")
    camera = network.plug_in()
    wait_until(lambda: frames_of(daemon), "the first frame")
    camera.kill()
    camera.wait()
    wait_until(lambda: daemon.log.count("waiting for the camera") > 1, "the loss")
    before = len(frames_of(daemon))
    network.plug_in()
    wait_until(lambda: len(frames_of(daemon)) > before + 20, "more frames")
    frames = frames_of(daemon.stop())
    assert frames[-1]["seq"] < len(frames) + 20 and frames[-1]["layout"] == 1
    assert all(map(is_dark, frames))


@pytest.mark.slow
def test_a_camera_that_has_just_gone_is_not_said_to_lack_controls(genicam, network, api, ctl):
    camera = network.plug_in()
    daemon = genicam(api.settings, path=GIGE, size="64x32", stall_timeout_ms=0)
    api.attach(daemon, "camera: Fake")
    camera.kill()
    camera.wait()
    assert "the camera" in ctl("control", "list", status=1)


def test_a_module_is_installed_apart_and_must_be_from_the_same_build(build, network, tmp_path):
    assert "aravis" not in run("ldd", build / "roicastd")
    (tmp_path / "bin").mkdir()
    daemon = [shutil.copy(build / "roicastd", tmp_path / "bin"), "-ssource.type=genicam", "--check"]
    assert "install the package roicast-genicam" in network.run(*daemon, status=78)

    places = [f"PREFIX={tmp_path}", f"BUILD={build}", "-o", f"{build}/roicastd"]
    run("make", "install-module-genicam", *places)
    network.run(*daemon)
    assert "ef0500" in (tmp_path / "lib/udev/rules.d/70-roicast-genicam.rules").read_text()
    assert (tmp_path / "lib/systemd/system/roicast@.service.d/genicam.conf").exists()

    module = tmp_path / "lib/roicast/genicam.so"
    version = run(build / "roicastd", "--version").split()[1].encode()
    module.write_bytes(module.read_bytes().replace(version + b" ", version + b"-"))
    assert "from another build" in network.run(*daemon, status=78)
