"""Each output shows its own choice of the results; and multicast."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, UdpClient, free_port, wait_until
from protocol import decode, of_type
from reference import ALL_MEASURES
from scenes import random_frames, raw_source, roi_settings, section, synthetic, tcp, to_file, udp

FRAMES = random_frames(5, 40, 30)
ROIS = {
    "a": {"rect": (1, 2, 7, 5), "measure": ALL_MEASURES},
    "A": {"rect": (0, 0, 40, 30), "grid": "3x1", "measure": "centroid, rgba_line"},
    "dark": {"rect": (0, 0, 3, 3), "measure": "centroid", "threshold": 65535},
    "plain": {"rect": (9, 9, 9, 9)},
}


def results_of(messages):
    return [frame["rois"] for frame in of_type(messages, "frame")]


def as_float32(value):
    if isinstance(value, list):
        return list(map(as_float32, value))
    return float(np.float32(value)) if isinstance(value, float) else value


@pytest.mark.parametrize(("encoding", "bits"), [("json", 64), ("binary", 64), ("binary", 32)])
@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"rois": "plain, A"},
        {"fields": "Y, x"},
        {"rois": "a dark", "fields": "rgba_line, x, profile_x, area"},
        {"fields": "rgba_line, max, weight"},
    ],
    ids=str,
)
def test_an_output_has_its_choice_and_the_others_all(start, tmp_path, choice, encoding, bits):
    outputs = to_file(encoding=encoding, float_bits=bits, **choice)
    outputs |= to_file("all", "all", encoding=encoding)
    daemon = start(raw_source(FRAMES) | roi_settings(ROIS) | outputs).finish(data=FRAMES.tobytes())

    def is_chosen(key, name):
        words = choice.get(key, name).replace(",", " ")
        return name in (words.lower() if key == "fields" else words).split()

    def chosen_of(rois):
        convert = as_float32 if bits == 32 else lambda value: value
        chosen = {
            name: {key: convert(value) for key, value in fields.items() if is_chosen("fields", key)}
            for name, fields in rois.items()
            if is_chosen("rois", name.split(".")[0])
        }
        return {name: fields for name, fields in chosen.items() if fields}

    whole = results_of(decode((tmp_path / "all").read_bytes(), encoding))
    assert len(whole) == len(FRAMES) and len(whole[0]) == 6 and whole[0]["dark"]["x"] is None
    assert results_of(daemon.messages(encoding)) == [chosen_of(rois) for rois in whole]


@pytest.mark.parametrize(("bits", "stride"), [(64, 16), (32, 8)])
def test_a_grid_of_centroids_is_packed_tight(start, bits, stride):
    grid = roi_settings({"spots": {"rect": "0,0,640,640", "grid": "40x40", "measure": "centroid"}})
    receiver = UdpClient("binary")
    output = udp(receiver, fields="x, y", float_bits=bits)
    start(synthetic(size="640x640", frames=1) | grid | output).finish()
    frame, hello = receiver.read_until("frame"), receiver.decoder.hello
    assert (hello["record_bytes"], hello["rois"][0]["stride"]) == (32 + 1600 * stride, stride)
    assert 624 <= frame["rois"]["spots.0.39"]["x"] < 640


def test_a_choice_can_make_json_fit_a_datagram(start):
    grid = roi_settings({"g": {"rect": "0,0,64,48", "grid": "30x30"}})
    assert (
        "set encoding = binary"
        in start(synthetic() | grid | udp(UdpClient()), ["-t"]).finish(78).log
    )
    start(synthetic() | grid | udp(UdpClient(), fields="max"), ["-t"]).finish()


def test_every_leaves_the_multiples_and_gaps_that_span_lost_ones(capture, camera):
    camera.plug_in()
    daemon = capture(to_file(every=4), frames=25)
    for sequence in (0, 1, 3, 4, 6, 14, 15, 17, 20, 21, 24):
        camera.deliver(random_frames(1, WIDTH, HEIGHT)[0], sequence)
    seen = [(m["seq"], m.get("count")) for m in daemon.wait().messages() if "seq" in m]
    assert seen == [(0, None), (4, None), (8, 5), (16, 1), (20, None), (24, None)]


@pytest.mark.parametrize("messages", ["frame, gap, end", "frame, end"])
def test_a_slow_client_hears_of_each_multiple_once_if_it_wants_gaps(start, messages):
    port = free_port()
    wide = roi_settings({"a": {"rect": "0,0,4000,2", "measure": "profile_x"}})
    output = tcp(port, every=3, queue_kb=1, messages=messages) | to_file(messages="status")
    daemon = start(synthetic(size="4000x2", fps=1000) | wide | output)
    client = TcpClient(port, daemon, receive_bytes=4096)
    wait_until(lambda: "withheld from readers" in daemon.log, "the backlog to overflow")
    seq = client.read_until("frame")["seq"]
    while (later := client.read_until("frame")["seq"]) == seq + 3:
        seq = later

    gaps = of_type(client.seen, "gap")
    assert not of_type(client.seen, "status") and bool(gaps) == ("gap" in messages)
    lost = [at for gap in gaps for at in range(gap["seq"], gap["seq"] + gap["count"], 3)]
    assert not gaps or lost == list(range(seq + 3, later, 3))


def test_without_end_a_client_still_gets_all_and_is_closed(start):
    port = free_port()
    daemon = start(raw_source(FRAMES) | tcp(port, messages="frame"))
    client = TcpClient(port, daemon)
    daemon.finish(data=FRAMES.tobytes())
    kinds = [message["type"] for message in iter(client.read, None)]
    assert [kind for kind in kinds if kind != "hello"] == ["frame"] * len(FRAMES)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"rois": "a, b"}, "rois: there is no enabled [roi b]"),
        ({"rois": "A.0.1"}, "rois: there is no enabled [roi A.0.1]; name whole sections"),
        ({"rois": ","}, "rois: there is no enabled"),
        ({"fields": "sigmax"}, "did you mean 'sigma_x'"),
        ({"rois": "plain", "fields": "x"}, "fields: none of this output's ROIs measures that"),
        ({"float_bits": 16}, "float_bits: unknown value '16'. Allowed: 64, 32"),
        ({"every": 0}, "every: 0 is outside 1.."),
        ({"messages": "frames"}, "did you mean 'frame'"),
    ],
    ids=str,
)
def test_a_wrong_choice_is_found_without_a_camera(start, keys, cause):
    assert cause in start(roi_settings(ROIS) | to_file(**keys), ["--check"]).finish(78).log


def test_keys_that_change_nothing_are_a_warning(start):
    log = start(synthetic(frames=1) | udp(UdpClient(), ttl=4, float_bits=32)).finish().log
    assert "ttl: has no effect" in log and "float_bits: has no effect" in log


@pytest.fixture
def namespace():
    command = ["unshare", "--map-root-user", "--net"]
    probe = [*command, "ip", "link", "add", "near", "type", "veth", "peer", "name", "far"]
    if subprocess.run(probe, check=False).returncode != 0:
        pytest.skip("this machine makes no network namespace with veth links")
    return command


@pytest.mark.parametrize("group", ["239.1.2.3", "ff15::1234"])
@pytest.mark.parametrize(
    "keys", [{"interface": "near1"}, {"interface": "near2", "ttl": 7}], ids=str
)
def test_multicast_leaves_by_its_interface_with_its_ttl(start, namespace, group, keys):
    address = f"[{group}]:7401" if ":" in group else f"{group}:7401"
    receiver = [sys.executable, Path(__file__).with_name("multicast_receiver.py"), group]
    output = section("output.group", type="udp", address=address, **keys)
    daemon = start(synthetic(fps=20) | output, wrapper=[*namespace, *receiver]).finish()
    assert daemon.out.decode().split() == [keys["interface"], str(keys.get("ttl", 1))]


def test_an_interface_that_is_not_there(start, namespace):
    output = section("output.group", type="udp", address="239.1.2.3:7401", interface="eth9")
    assert "no interface 'eth9'" in start(synthetic() | output, wrapper=namespace).finish(1).log
