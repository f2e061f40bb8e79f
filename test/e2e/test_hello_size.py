"""A job whose hello fitted a limit in the first release, without shapes and units, still runs."""

import json

import pytest
from harness import UdpClient
from scenes import ini, roi_settings, synthetic, to_file, udp

FIRST_MEASURES = (
    "stats, centroid, peak, histogram, focus, motion, "
    "profile_x, profile_y, ridge, rgba_line, pixels"
)
DESCRIPTIONS = {"shape", "box_shape", "unit"}


def job(sections=160, name_bytes=160):
    """By default the first release finds that its hello can take 65,507 bytes, a whole datagram."""
    rois = {"all": {"rect": (0, 0, 7, 5), "grid": "2x2", "measure": FIRST_MEASURES}}
    rois |= {f"rr{i}": {"rect": (0, 0, 4, 4)} for i in range(sections)}
    return synthetic(frames=2) | roi_settings(rois) | {"daemon.name": "n" * name_bytes}


def shortened(hello):
    def without_descriptions(field):
        return {key: value for key, value in field.items() if key not in DESCRIPTIONS}

    rois = [
        roi | {"fields": list(map(without_descriptions, roi["fields"]))} for roi in hello["rois"]
    ]
    return hello | {"rois": rois}


def first_line(path):
    return path.read_bytes().splitlines(keepends=True)[0]


def test_a_hello_that_filled_a_datagram_is_sent_without_shapes(start, tmp_path):
    receiver = UdpClient()
    start(job() | udp(receiver, messages="end") | to_file("full")).finish()
    full = first_line(tmp_path / "full")
    assert len(full) > 65507
    assert receiver.read_until("hello") == shortened(json.loads(full))

    log = start(job(name_bytes=161) | udp(receiver, messages="end")).finish(78).log
    assert "could take 65508 bytes, and a datagram holds 65507" in log


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_a_hello_that_fits_keeps_its_shapes(start, tmp_path, encoding):
    receiver = UdpClient(encoding)
    start(job(sections=100) | udp(receiver, messages="end") | to_file("full")).finish()
    hello = receiver.read_until("hello")
    assert hello == json.loads(first_line(tmp_path / "full")) != shortened(hello)


def test_a_hello_above_the_queue_or_a_datagram_keeps_its_shapes_if_it_can_be_sent(start, tmp_path):
    receiver = UdpClient("binary")
    start(job() | udp(receiver, messages="end") | to_file("full", queue_kb=1)).finish()
    full = json.loads(first_line(tmp_path / "full"))
    assert receiver.read_until("hello") == full != shortened(full)


def test_a_hello_that_filled_the_most_pieces_is_sent_without_shapes(command, tmp_path):
    """65,535 pieces of 48 bytes hold these sections only in the short form."""
    rois = {f"r{i}": {"rect": (0, 0, 4, 4)} for i in range(7500)}
    output = "[output a]\ntype = udp\naddress = 127.0.0.1:9\nencoding = binary\nmtu = 64\n"
    source = "[source]\ntype = synthetic\n"
    (tmp_path / "job.ini").write_text(source + output + ini(rois))
    assert "is valid" in command("-c", "job.ini", "--check").log


@pytest.mark.parametrize(("limit", "form"), [(65600, shortened), (100000, dict)])
def test_a_broker_gets_the_longest_hello_that_it_takes(start, broker, tmp_path, limit, form):
    broker.lines.append(f"max_packet_size {limit}")
    watcher = broker.start().subscribe()
    start(job() | broker.output(topic="t") | to_file("full")).finish()
    watcher.wait_for("t/end")
    full = json.loads(first_line(tmp_path / "full"))
    assert json.loads(watcher.payloads("t/hello")[-1]) == form(full)
