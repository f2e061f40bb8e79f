"""libroicast against the daemon, through probe.c and roicastctl dump."""

import base64
import collections
import json
import os
import socket
import struct

import numpy as np
import pytest
from harness import UdpClient, free_port, run
from programs import GOLDEN
from protocol import PIECE, assert_accounted, of_type
from scenes import (
    assert_all_measured,
    random_frames,
    raw_source,
    roi_settings,
    synthetic,
    tcp,
    to_file,
    udp,
)

EVERYTHING = "stats centroid peak profile_x profile_y rgba_line ridge histogram motion focus pixels"
ROIS = {
    "beam": {"rect": (2, 3, 20, 9), "measure": EVERYTHING, "bins": 1},
    "dark": {"rect": (20, 10, 6, 4), "measure": "centroid ridge", "threshold": 65535},
}


@pytest.mark.parametrize("encoding", ["json", "binary"])
@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "localhost"])
def test_tcp_gives_the_reference_s_numbers(start, launch, roicastctl, encoding, host):
    frames, port = random_frames(5, 32, 20, top=60000), free_port()
    output = tcp(port, host=host.replace("localhost", "127.0.0.1"), encoding=encoding)
    daemon = start(raw_source(frames) | roi_settings(ROIS) | output)
    daemon.wait_for_log(f":{port}\n")
    reader = launch(roicastctl, "dump", f"{host}:{port}")
    reader.wait_for("hello")
    daemon.finish(data=frames.tobytes())
    assert_all_measured(reader.wait().messages(), frames, ROIS)


@pytest.mark.parametrize(("encoding", "host"), [("json", "[::1]"), ("binary", "127.0.0.1")])
def test_udp_gives_each_hello_once_and_the_frames(start, probe, encoding, host):
    frames, address = random_frames(5, 32, 20), f"{host}:{free_port()}"
    listened = address.replace("127.0.0.1", "")
    reader = probe(f"udp://{listened}", "spots.1.2", "sum", "spots.0.0", "profile_y")
    settings = {"output.a.type": "udp", "output.a.address": address, "output.a.encoding": encoding}
    spots = {"rect": (0, 0, 32, 7), "grid": "8x2", "measure": "stats profile_y"}
    daemon = start(raw_source(frames) | roi_settings({"spots": spots}) | settings)
    daemon.feed(frames.tobytes())
    reader.wait_for("status", 2, frames=5)  # A hello is repeated between them.
    daemon.finish()
    reader.wait_for("end")

    messages = reader.finish().messages()
    layouts = [hello["layout"] for hello in of_type(messages, "hello")]
    assert len(layouts) == len(set(layouts))
    assert [frame["values"] for frame in of_type(messages, "frame")] == [
        [[int(frame[3:7, 8:12].sum())], frame[:3, :4].mean(axis=1).tolist()] for frame in frames
    ]


def test_what_a_bad_network_loses_of_udp_is_exactly_the_gaps(start, probe):
    frames, tap, port = random_frames(60, 32, 20), UdpClient("binary"), free_port()
    pixels = roi_settings({"a": {"rect": (0, 0, 32, 20), "measure": "stats pixels"}})
    start(raw_source(frames) | pixels | udp(tap, mtu=576, every=3)).finish(data=frames.tobytes())
    by_message = collections.defaultdict(list)
    while b'"end"' not in (datagram := tap.datagram()):
        by_message[PIECE.unpack_from(datagram)[2]].append(datagram)

    reader, lost = probe(f"udp://127.0.0.1:{port}", "a", "sum"), (9, 21, 24)
    for pieces in by_message.values():
        seq = struct.unpack_from("<Q", pieces[0], 32)[0] if pieces[0][21] == 2 else None
        for piece in (pieces[:0:-1] if seq in lost else pieces[::-1]) * 2:
            tap.socket.sendto(piece, ("127.0.0.1", port))
        if seq is not None and seq not in lost:  # No socket's buffer loses any more.
            assert reader.wait_for("frame", seq=seq)["values"] == [[int(frames[seq].sum())]]

    messages = reader.finish().messages()
    gaps = [(gap["seq"], gap["count"], gap["cause"]) for gap in of_type(messages, "gap")]
    assert gaps == [(9, 1, "network"), (21, 4, "network")]
    assert len(of_type(messages, "frame")) == 20 - len(lost)


@pytest.mark.parametrize("group", ["239.1.2.3", "[ff02::7401]"])
def test_two_programs_join_one_multicast_group(start, apart, launch, roicastctl, group):
    links = """ip link add near type veth peer name far; ip link set far up; ip link set near up
        ip address add 192.0.2.1/32 dev near; ip address add 2001:db8::1/128 dev near nodad"""
    run(*apart, "sh", "-ec", links)
    output = {"type": "udp", "address": f"{group}:7401", "interface": "near", "encoding": "binary"}
    address = f"udp://{group}:7401?interface=near"
    readers = [launch(*apart, roicastctl, "dump", address) for _ in range(2)]
    start(synthetic(fps=100) | {f"output.a.{k}": v for k, v in output.items()}, wrapper=apart)
    for reader in readers:
        assert reader.wait_for("frame")["rois"]["frame"]["count"] == 64 * 48
    for reader in readers:
        reader.stop()


def test_one_descriptor_and_one_field_last_through_a_start_a_reload_and_a_restart(
    start, probe, api
):
    port = free_port()
    reader = probe(f"localhost:{port}", "beam", "count", "new", "count")
    assert "Connection refused" in reader.wait_for("disconnected")["error"]

    def settings(width, encoding):
        beam = roi_settings({"beam": {"rect": (0, 0, width, 2)}})
        return synthetic(fps=100) | beam | tcp(port, encoding=encoding)

    daemon = api.attach(start(settings(3, "json") | api.settings))
    first = reader.wait_for("frame", values=[[6], []])
    api.put("rois/new", rect=[0, 0, 5, 5])
    reader.wait_for("frame", values=[[6], [25]])
    daemon.process.kill()
    daemon.wait(-9)
    start(settings(4, "binary"))
    assert reader.wait_for("frame", values=[[8], []])["run"] != first["run"]

    messages = reader.finish().messages()
    found = [gap for gap in of_type(messages, "gap") if gap["cause"] not in ("camera", "ring_full")]
    assert [(gap["seq"], gap["cause"]) for gap in found] in ([], [(0, "disconnected")])
    # It wakes for work and not for nothing: at most a few times for each thing that it returned.
    last = of_type(messages, "disconnected")[-1]
    assert last["idle_count"] < 10 * len(messages)


def test_frames_that_pass_while_the_connection_is_down_are_a_gap(probe):
    lines = (GOLDEN / "stream.jsonl").read_bytes().splitlines(keepends=True)
    hello = lines[1]
    frames = {json.loads(line)["seq"]: line for line in lines if b'"type":"frame"' in line}
    with socket.create_server(("127.0.0.1", 0)) as server:
        reader = probe(f"127.0.0.1:{server.getsockname()[1]}")
        for data in (hello + frames[0] + frames[1][:99], hello + frames[5]):
            with server.accept()[0] as connection:
                connection.sendall(data)
        reader.wait_for("frame", seq=5)
    messages = reader.finish().messages()[1:7]
    assert " ".join(m["type"] for m in messages) == "hello frame disconnected hello gap frame"
    assert messages[4]["cause"] == "disconnected" and assert_accounted(messages) == 6


def test_a_frame_of_many_reads_arrives_whole(start, ctl, tmp_path):
    frames = random_frames(2, 1024, 1024)
    rois = roi_settings({"all": {"rect": (0, 0, 1024, 1024), "measure": "pixels"}})
    files = to_file("a.bin", encoding="binary") | to_file("a.json", name="text")
    start(raw_source(frames) | rois | files).finish(data=frames.tobytes())
    both = (tmp_path / "a.bin").read_bytes() + (tmp_path / "a.json").read_bytes()
    messages = map(json.loads, ctl("dump", "-", input=both).splitlines())
    pixels = [frame["rois"]["all"]["pixels"] for frame in of_type(messages, "frame")]
    assert b"".join(map(base64.b64decode, pixels)) == frames.tobytes() * 2


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin"])
def test_a_run_behind_a_torn_frame_is_read_from_a_file_and_a_pipe(
    launch, roicastctl, tmp_path, name
):
    data = (GOLDEN / name).read_bytes()
    last = max(data.rfind(b"ROIC\1\2"), data.rfind(b'{"type":"frame"'))
    (tmp_path / "a").write_bytes(data[: last + 99] + data)
    for command in ([roicastctl, "dump", "a"], ["sh", "-c", 'cat a | "$0" dump -', roicastctl]):
        reader = launch(*command).wait(1)
        seqs = [frame["seq"] for frame in of_type(reader.messages(), "frame")]
        assert seqs == [0, 1, 2, 5, 6, 0, 1, 2, 5, 6, 7] and "by the next run" in reader.log


def values_of(name, value):
    if isinstance(value, str):
        return np.frombuffer(base64.b64decode(value), "<u2" if name == "pixels" else "u1").tolist()
    return value if isinstance(value, list) else [value]


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin", "stream-32.bin", "every-2.bin"])
def test_the_golden_files_give_the_golden_values(ctl, name):
    messages = [json.loads(line) for line in ctl("dump", GOLDEN / name).splitlines()]
    assert {gap["cause"] for gap in of_type(messages, "gap")} == {"camera"}
    found = {
        (str(frame["seq"]), roi, field): values_of(field, value)
        for frame in of_type(messages, "frame")
        for roi, fields in frame["rois"].items()
        for field, value in fields.items()
    }
    rows = [line.split("\t") for line in (GOLDEN / "values.tsv").read_text().splitlines()]
    expected = {tuple(row[:3]): [json.loads(word) for word in row[3].split()] for row in rows}
    assert len(found) == len(expected) or (name == "every-2.bin" and len(found) > 30)
    tolerance = 1e-11 if name in ("stream.jsonl", "stream-64.bin") else 1e-7
    for key, values in found.items():
        both = [np.array(numbers, float) for numbers in (values, expected[key])]  # null is NaN.
        np.testing.assert_allclose(*both, tolerance, 1e-12, err_msg=str(key), strict=True)


def test_a_file_and_a_pipe_wake_an_event_loop_to_their_end(probe, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    readers = [probe(address, "beam", "count") for address in (GOLDEN / "stream-64.bin", "./pipe")]
    (tmp_path / "pipe").write_bytes((GOLDEN / "stream.jsonl").read_bytes())
    for reader in readers:
        messages = reader.wait().messages()
        assert [frame["values"][0][0] for frame in of_type(messages, "frame")] == [30] * 4 + [
            15
        ] * 2
        assert [message["type"] for message in messages[-2:]] == ["end", "finished"]
