"""Known pixels through the kernel's V4L2 stack, the service and the network."""

import re

import numpy as np
import pytest
from formats import NAMES, luma, packed_frames
from protocol import assert_accounted
from reference import assert_fields, measure
from scenes import random_frames, roi_settings, section
from vivid import CROPPING, HEIGHT, WIDTH

ROIS = {
    "tag": {"rect": (0, 0, 64, 1)},
    "all": {"rect": (0, 0, WIDTH, HEIGHT), "measure": ("stats", "centroid")},
    "corner": {"rect": (601, 433, 39, 47), "measure": ("stats", "profile_x", "rgba_line")},
}


def assert_known_frames_arrive(client, values, count):
    """vivid repeats and skips frames, and shows noise when its feeder is late. So the first pixels
    say which frame it is, and then all the rest must be right."""
    expected = [
        {
            name: measure(frame, range=(0, client.hello["full_scale"]), **keys)
            for name, keys in ROIS.items()
        }
        for frame in values
    ]
    tags = [(rois["tag"]["sum"], rois["tag"]["min"], rois["tag"]["max"]) for rois in expected]
    found = []
    for _ in range(count + 600):
        rois = client.read_until("frame")["rois"]
        tag = (rois["tag"]["sum"], rois["tag"]["min"], rois["tag"]["max"])
        if tag in tags:
            found.append(tags.index(tag))
            for name, fields in rois.items():
                assert_fields(fields, expected[found[-1]][name])
        if len(found) >= count and len(set(found)) == len(values):
            assert_accounted(client.seen, first=None)
            return
    pytest.fail(f"of the known frames only {found} arrived")


@pytest.mark.parametrize("is_multiplanar", [False, True], ids=["single", "multi"])
@pytest.mark.parametrize("io", ["mmap", "userptr"])
def test_known_frames_give_exact_numbers(service, vivid, io, is_multiplanar):
    values, frames, _ = packed_frames("Y16", 5, WIDTH, HEIGHT)
    vivid.load_loop(is_multiplanar)
    vivid.feed("Y16", frames)
    # Unpadded, padded, and padded so that the ring cannot take the rows as they are.
    for stride in (2 * WIDTH, 2 * WIDTH + 128, 2 * WIDTH + 20):
        client = service.start(
            section("source", format="Y16", io=io, stride=stride) | roi_settings(ROIS)
        )
        assert_known_frames_arrive(client, values, 20)
        used = io if stride % 64 == 0 else "mmap"
        log = service.stop()
        assert re.search(rf"rows of {stride} bytes, shift 0, \d+ buffers by {used}", log)
        assert ("using mmap" in log) == (used != io)


def converted_frames(name):
    """For RGB in 32 bits and what goes through libv4lconvert: the values and the bytes."""
    rgb = random_frames(2, 3 * WIDTH, HEIGHT, np.uint8).reshape(2, HEIGHT, WIDTH, 3)
    if name == "RGB565":
        rgb &= np.array([0xF8, 0xFC, 0xF8], np.uint8)
        red, green, blue = np.moveaxis(rgb.astype("<u2"), 3, 0)
        return luma(rgb), red << 8 | green << 3 | blue >> 3
    if name.startswith("HSV"):
        rgb[..., :2] = 0  # Without saturation, the value is the grey.
        return rgb[..., 2], rgb if name == "HSV24" else np.insert(rgb, 0, 255, axis=3)
    packed = np.insert(rgb, 3 if name in ("RGBX", "XBGR") else 0, 255, axis=3)
    return luma(rgb), packed if "RGB" in name else packed[..., ::-1]


def offered_formats(guest):
    listing = guest.run("roicastd --list-cameras -s source.path=/dev/video0")
    lines = re.findall(r"(?m)^ {4}(\S.*)", listing.split("controls:")[0])
    return [name for name in re.split(r",\s*", ",".join(lines)) if name.isidentifier()]


@pytest.mark.parametrize("is_multiplanar", [False, True], ids=["single", "multi"])
def test_every_format_that_vivid_shares_with_us(guest, service, vivid, is_multiplanar):
    vivid.load_loop(is_multiplanar)
    names = offered_formats(guest)
    assert {"GREY", "Y10", "Y12", "Y16_BE", "SRGGB8", "SBGGR16", "UYVY", "NV12"} < set(names)
    if is_multiplanar:
        names = [name for name in names if name.endswith("M")]
        assert "NV12M" in names

    for name in names:
        print(name)
        is_native = name in NAMES
        if is_native:
            values, frames, _ = packed_frames(name, 2, WIDTH, HEIGHT)
        else:
            values, packed = converted_frames(name)
            frames = [frame.tobytes() for frame in packed]
        vivid.feed(name, frames)
        client = service.start_bare({"source.format": name} | roi_settings(ROIS))
        assert client.hello["format"] == name
        assert_known_frames_arrive(client, values, 4)
        log = service.stop_bare()
        assert is_native or name in ("RGBX", "XBGR") or "converted by libv4lconvert" in log


def test_without_size_or_format_the_cameras_own_are_kept(guest, service, vivid):
    vivid.load()
    guest.run("v4l2-ctl --set-fmt-video=width=320,height=180,pixelformat='Y12 ' --set-parm=25")
    hello = service.start({}).hello
    assert [hello[key] for key in ("width", "height", "format", "fps")] == [320, 180, "Y12", 25]


def test_a_crop_delivers_that_part_of_the_sensor(service, vivid):
    vivid.load(CROPPING)
    # Colour bars, of which the second is the second brightest.
    fixed = {"source.format": "GREY", "controls.osd_text_mode": "none"}
    bar = service.start(fixed | {"roi.a.rect": "180, 40, 120, 64"}).read_until("frame")["rois"]["a"]
    client = service.start(fixed | {"source.crop": "180, 40, 120, 64"})
    assert (client.hello["width"], client.hello["height"]) == (120, 64)
    assert client.read_until("frame")["rois"]["frame"] == bar

    service.stop()
    refusal = service.refusal({"source.crop": "1200, 0, 200, 100"})
    assert "the nearest that it offers is 1080, 0, 200, 100, within 0, 0, 1280, 720" in refusal


def test_no_crop_or_refusal_lingers_into_the_next_run(guest, service, vivid):
    vivid.load(CROPPING.replace("ccs_cap_mode=1", "ccs_cap_mode=7"))  # It composes and scales too.

    def first_frame(**keys):
        fixed = {"source.format": "GREY", "controls.osd_text_mode": "none"}
        rois = service.start_bare(fixed | section("source", **keys)).read_until("frame")["rois"]
        return rois, service.stop_bare()

    whole, _ = first_frame(size="1280x720")
    part, _ = first_frame(crop="0, 0, 640, 480")
    first_frame(crop="180, 40, 120, 64")
    assert first_frame(crop="0, 0, 640, 480")[0] == part
    assert "reads only 0, 0, 640, 480 of 0, 0, 1280, 720" in first_frame()[1]

    state = "v4l2-ctl -V -P --get-selection target=crop --get-selection target=compose"
    before = guest.run(state)
    for settings in ({"source.format": "Y10P"}, {"source.size": "16x16", "controls.hue": 999}):
        service.refusal(settings)
        assert guest.run(state) == before
    rois, log = first_frame(size="1280x720")
    assert rois == whole and "only" not in log


def test_the_drivers_stamps_are_used_and_its_rate_is_kept_over_an_unplug(guest, service, vivid):
    vivid.load()
    guest.run("v4l2-ctl --set-fmt-video=width=320,height=180 --set-parm=25")
    client = service.start({})
    client.read_until("frame")
    vivid.unplug()
    plugged_us = vivid.now_us()
    vivid.plug_in()
    while client.read_until("frame")["mono_us"] < plugged_us:
        pass

    # While the daemon is stopped it dequeues nothing, so a time in there is the driver's.
    process, now = service.show("MainPID"), 'read -r now _ < /proc/uptime; echo "$now"'
    script = f"kill -STOP {process}; sleep 0.1; {now}; sleep 0.6; {now}; kill -CONT {process}"
    stopped_us, resumed_us = (float(seconds) * 1e6 for seconds in guest.run(script).split())
    frames = [client.read_until("frame")]
    while frames[-1]["mono_us"] < resumed_us + 2e6:
        frames.append(client.read_until("frame"))
    assert sum(stopped_us < frame["mono_us"] < resumed_us for frame in frames) >= 3
    seconds = (frames[-1]["mono_us"] - frames[0]["mono_us"]) / 1e6
    assert (frames[-1]["seq"] - frames[0]["seq"]) / seconds == pytest.approx(25, rel=0.4)


def test_controls_of_each_type_reach_the_driver(guest, service, vivid):
    vivid.load()
    controls = {
        "brightness": 77,
        "horizontal_flip": 1,
        "test_pattern": 4,
        "integer_64_bits": -(2**40),
        "integer_menu": 3,
        "bitmask": 0x2000,
    }
    others = {"string": "abc", "button": 1}
    service.start(section("controls", **controls, **others)).read_until("frame")
    for name, value in controls.items():
        assert int(guest.run(f"v4l2-ctl -C {name}").split()[1], 0) == value
    assert "abc" in guest.run("v4l2-ctl -C string")

    def names(command, pattern):
        return set(re.findall(pattern, guest.run(command), re.M))

    theirs = names("v4l2-ctl -l", r"^ *(\w+) 0x\w+ \((?:int|int64|bool|menu|button)\) *:(?!.*dims)")
    assert len(theirs) > 40 and theirs <= names("roicastd --list-cameras", r"^    (\w+) .*; ")


def test_what_the_driver_does_not_grant_is_refused_with_what_it_offers(service, vivid):
    vivid.load()
    for settings, cause in (
        ({"source.size": "641x480"}, "of: 320x180, 640x360, 640x480"),
        ({"source.format": "Y10P"}, "does not grant Y10P; it offers: YUYV, UYVY"),
        ({"source.crop": "0, 0, 64, 64"}, "cannot crop"),
        ({"controls.brightness": 256}, "it offers: 0 to 255"),
        ({"controls.brightnes": 1}, "did you mean 'brightness'"),
        ({"controls.colour": 1}, ", and more; see roicastd --list-cameras"),
    ):
        assert cause in service.refusal(settings)

    assert service.start({"source.size": "320x180", "source.fps": 500}).hello["fps"] == 60
    assert "grants 60 frames a second, not 500" in service.log("-p warning")


def test_a_wrong_node_a_busy_one_and_a_forbidden_one_say_what_to_do(guest, service, vivid):
    vivid.load("node_types=0x20101 num_inputs=1 input_types=0")
    for path, reason in (("/dev/video1", "it is an output"), ("/dev/video2", "metadata")):
        refusal = service.refusal({"source.path": path})
        assert reason in refusal and "--list-cameras" in refusal

    guest.run("chmod 600 /dev/video0")
    client = service.start({})
    service.wait_for_log("add this user to group video")
    guest.run("chmod 660 /dev/video0")
    client.read_until("frame")
    second = guest.run("timeout 3 roicastd -s controls.brightness=1 > /dev/null", status=124)
    assert second.count("is in use; find the other program") == 1
    assert guest.run("v4l2-ctl -C brightness") == "brightness: 128"
