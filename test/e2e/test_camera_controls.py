"""[controls] and --list-cameras, on the fake driver."""

import errno

import pytest
from fake_camera import HEIGHT, METADATA_NODE, WIDTH
from scenes import random_frames, section

FRAME = random_frames(1, WIDTH, HEIGHT)[0]


def test_controls_are_set_in_written_order_and_again_after_a_reconnect(watch, camera):
    camera.plug_in()
    controls = section(
        "controls",
        horizontal_flip="yes",
        Auto_Exposure="manual_mode",
        exposure_time_absolute="0x20",
        gain=-4,
    )
    daemon, client = watch(controls)
    camera.deliver(FRAME, 0)
    client.read_until("frame")
    camera.unplug()
    daemon.wait_for_log("is not there")
    first = camera.trace
    camera.plug_in()
    camera.deliver(FRAME, 0)
    client.read_until("frame")

    written = ["Horizontal Flip=1", "Auto Exposure=1", "Exposure Time, Absolute=32", "Gain=-4"]
    assert first == ["plugins", *written, "start"]
    assert camera.trace == [*first, "plugins", "format", *written, "start"]


@pytest.mark.parametrize(
    ("controls", "cause"),
    [
        ({"gian": 1}, "unknown control 'gian'; did you mean 'gain'? Allowed: gain, auto_exposure,"),
        ({"gain": 102}, "does not grant '102'; it offers: -8 to 100 in steps of 2"),
        ({"gain": 3}, "does not grant '3'; it offers: -8 to 100 in steps of 2"),
        ({"gain": "2.0"}, "does not grant '2.0'"),
        ({"gain": 2**32}, "does not grant '4294967296'"),
        ({"auto_exposure": 2}, "it offers: 1 for manual_mode, 3 for aperture_priority_mode"),
        ({"auto_exposure": "off"}, "does not grant 'off'"),
        ({"horizontal_flip": 2}, "it offers: 0 or 1"),
        ({"temperature_c": 20}, "read only"),
        ({"exposure_time_absolute": 9}, "while an automatic mode is on; turn that off on a line"),
        ({"auto_exposure": 1, "exposure_time_absolute": 3000}, "'3000' and makes it 2000"),
    ],
)
def test_a_control_that_is_not_granted_is_an_error(capture, camera, controls, cause):
    camera.plug_in()
    log = capture(section("controls", **controls)).wait(78).log
    assert f"-s: controls.{list(controls)[-1]}: " in log and cause in log


def test_the_controls_of_a_camera_in_use_are_left_alone(capture, camera):
    camera.plug_in(buffers_errno=errno.EBUSY)
    capture({"controls.gain": 2}).wait_for_log("is in use")
    assert set(camera.trace) == {"plugins"}


def test_later_layers_change_and_take_back_controls(command, tmp_path):
    (tmp_path / "a.ini").write_text("[controls]\nb = 1\nA = 2\nc = 3\n")
    changes = ("-s", "controls.b=5", "-s", "controls.c=", "-s", "controls.d=a b")
    printed = command("-c", "a.ini", *changes, "--print-config").out.decode()
    assert "\nb = 5\na = 2\nd = a b\n\n" in printed

    printed = command("-c", "a.ini", "-s", "source.type=synthetic", "--print-config").out
    (tmp_path / "b.ini").write_bytes(printed)
    command("-c", "b.ini", "--check")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[controls]\ngain = 1\nGain = 2", "a.ini:3: controls.gain: given twice"),
        ("[controls]\ngain =", "a.ini:2: controls.gain: no value"),
        ("[controls]\nauto exposure = 1", "a.ini:2: controls: 'auto exposure' cannot be a key"),
        ("[controls]\n" + "".join(f"k{i} = 1\n" for i in range(257)), "limit of 256 keys"),
        ("[source]\ntype = file\n[controls]\ngain = 1", "a.ini:4: controls.gain: has no use"),
        ("[source]\ntype = synthetic\n[controls]\ngian = 1", "a.ini:4: controls.gian: unknown"),
        ("[source]\ntype = synthetic\n[controls]\ngain = 0", "it offers: 1 to 1600"),
        ("[source]\ncrop = 0, 0, 0, 8", "a.ini:2: source.crop: the width and the height must be"),
    ],
    ids=range(8),
)
def test_mistakes_that_need_no_camera_to_be_found(command, tmp_path, text, cause):
    (tmp_path / "a.ini").write_text(text)
    assert cause in command("-c", "a.ini", "--check", status=78).log


def test_the_list_shows_formats_sizes_rates_and_controls(start, camera):
    camera.plug_in(("Y16", "H264"))
    daemon = start({"source.path": camera.path}, ["--list-cameras"], env=camera.env).finish()
    assert [" ".join(line.split()) for line in daemon.out.decode().splitlines()] == [
        f"{camera.path}: Fake (driver fake, test)",
        "now Y16 22x6 at 500 fps",
        "formats, with their sizes and rates:",
        "Y16, H264 (not supported)",
        "22x6 at 500, 250 fps",
        "44x12 at 500, 250 fps",
        "controls:",
        "gain = 0 ; -8 to 100 in steps of 2",
        "auto_exposure = 3 ; 1 for manual_mode, 3 for aperture_priority_mode",
        "exposure_time_absolute = 156 ; 1 to 5000; inactive",
        "horizontal_flip = 0 ; 0 or 1",
        "temperature_c = 41 ; 0 to 99; read only",
    ]
    assert camera.trace == []


def test_the_list_says_why_a_node_is_no_camera(start, camera):
    camera.plug_in(node=METADATA_NODE)
    daemon = start({"source.path": camera.path}, ["--list-cameras"], env=camera.env).finish(78)
    assert "it carries a camera's metadata" in daemon.log
