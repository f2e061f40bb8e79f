"""The daemon and the package against test/golden."""

import json

import numpy as np
import pytest
import roicast
import values
from protocol import HEADER, PIECE, decode, of_type
from record import DATAGRAMS, OUTPUTS, read_datagrams, record
from samples import GOLDEN, MEASURED, outline, split, tcp_peer, udp_peer

# These differ from run to run.
PASSING = ("run", "time_us", "mono_us", "timestamp_source", "latency_us")
TYPES = ("hello", "frame", "gap", "event", "end")


def assert_within(old, new, where):
    """The new may have more members, and nothing else may differ, not even 1 from 1.0."""
    assert type(new) is type(old), where
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{where}.{key} is gone"
            if key in PASSING:
                assert type(new[key]) is type(old[key]), f"{where}.{key}"
            else:
                assert_within(old[key], new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_within(*pair, f"{where}[{index}]")
    else:
        assert new == old, where


def in_fixed_order(messages):
    """Without what comes by the clock: status, and repeats of hello."""
    kept, layout = [], None
    for message in messages:
        is_repeat = message["type"] == "hello" and message["layout"] == layout
        layout = message["layout"] if message["type"] == "hello" else layout
        kept += [message] if message["type"] in TYPES and not is_repeat else []
    return kept


def assert_same_stream(old_data, new_data, name):
    """A decoded binary frame has its record's bytes as a member."""
    encoding = "json" if old_data.startswith(b"{") else "binary"
    old, new = decode(old_data, encoding), decode(new_data, encoding)
    assert_within(in_fixed_order(old), in_fixed_order(new), name)

    (old_status,) = [own for own in of_type(old, "status") if own["frames"] == 4]
    statuses = of_type(new, "status")
    assert_within(old_status, next(own for own in statuses if own["frames"] == 4), name)
    stages = {stage: own for status in statuses for stage, own in status["latency_us"].items()}
    for stage, percentiles in old_status["latency_us"].items():
        assert all(type(stages[stage][key]) is int for key in percentiles)


def reassembled(path):
    """Checks the pieces, which are all full but a message's last."""
    data, number, expected_piece = b"", 0, 0
    datagrams = read_datagrams(path)
    run = HEADER.unpack_from(datagrams[0], PIECE.size)[5]
    for datagram in datagrams:
        *head, piece, pieces = PIECE.unpack_from(datagram)
        assert (*head, piece) == (b"ROIP", run, number, expected_piece)
        is_last = piece == pieces - 1
        assert len(datagram) == 576 or (is_last and len(datagram) < 576)
        number, expected_piece = (number + 1, 0) if is_last else (number, piece + 1)
        data += datagram[PIECE.size :]
    return data


def rows(path):
    """With the times that are there made alike. A reload may repeat the header."""
    table, header = [], None
    for row in (text.split(b",") for text in path.read_bytes().split(b"\n")):
        if row[0] != b"seq":
            table.append([row[0], *(cell.isdigit() or cell for cell in row[1:3]), *row[3:]])
        elif row != header:
            table.append(header := row)
    return table


def test_the_daemon_still_gives_them(program, build, tmp_path):
    record(program, build / "test/fake_camera.so", GOLDEN, tmp_path)
    for name in OUTPUTS:
        if name.endswith(".csv"):
            assert rows(tmp_path / name) == rows(GOLDEN / name)
        else:
            assert_same_stream((GOLDEN / name).read_bytes(), (tmp_path / name).read_bytes(), name)
    assert_same_stream(reassembled(GOLDEN / DATAGRAMS), reassembled(tmp_path / DATAGRAMS), "UDP")


def test_the_values_are_those_of_the_reference():
    assert (GOLDEN / "values.tsv").read_text("utf-8").splitlines() == list(values.lines())


def expected_values():
    table = {}
    for text in (GOLDEN / "values.tsv").read_text("utf-8").splitlines():
        seq, roi, field, words = text.split("\t")
        table[int(seq), roi, field] = [json.loads(word) for word in words.split()]
    return table


def assert_values(found, expected, tolerance):
    if not isinstance(found, np.ndarray):
        assert [type(found)] == [type(number) for number in expected]
    as_floats = np.array(found, float).ravel(), np.array(expected, float)
    assert as_floats[0].shape == as_floats[1].shape
    np.testing.assert_allclose(*as_floats, rtol=tolerance, atol=0, equal_nan=True)


def assert_golden_run(messages, tolerance=1e-11):
    assert outline(messages) == [0, 1, 2, (3, 2, "camera"), 5, 6, 7, (8, 1, "camera")]
    frames = {own.seq: own for own in messages if own.type == "frame"}
    for (seq, roi, field), expected in expected_values().items():
        assert_values(frames[seq][roi][field], expected, tolerance)

    sent = [json.loads(text) for text in split((GOLDEN / "stream.jsonl").read_bytes())]
    assert [own.type for own in messages] == [own["type"] for own in sent]
    for found, own in zip(messages, sent, strict=True):
        if found.type == "frame":
            stamp = ("run", "seq", "layout", "time_us", "mono_us")
            assert [getattr(found, key) for key in stamp] == [own[key] for key in stamp]
        elif found.type != "hello":
            assert found == own


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin", "stream-32.bin"])
def test_the_package_reads_them_from_files_and_over_tcp(name):
    tolerance = 1e-7 if "32" in name else 1e-11
    assert_golden_run(list(roicast.open(GOLDEN / name).messages()), tolerance)
    with tcp_peer((GOLDEN / name).read_bytes(), chunk=7) as stream:
        assert_golden_run(list(stream.messages()), tolerance)


def test_the_package_reads_them_over_udp():
    assert_golden_run(list(udp_peer(read_datagrams(GOLDEN / DATAGRAMS)).messages()))
    assert_golden_run(list(udp_peer(split((GOLDEN / "stream.jsonl").read_bytes())).messages()))


def test_the_package_reads_every_second_frame():
    messages = list(roicast.open(GOLDEN / "every-2.bin").messages())
    assert outline(messages) == [0, 2, (4, 1, "camera"), 6, (8, 1, "camera")]
    frames = {own.seq: own for own in messages if own.type == "frame"}
    for (seq, roi, field), expected in expected_values().items():
        if seq in frames and roi.startswith(("beam", "spots")) and field in ("max", "x", "y"):
            assert_values(frames[seq][roi][field], expected, 1e-7)
    assert list(frames[0]) == ["beam", "spots"] and list(frames[0]["beam"]) == ["max", "x", "y"]


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin"])
def test_whole_sections_and_series_hold_the_same_values(name):
    """Each ROI's values lead its place in the array, and the rest is filled up."""
    frames, series = list(roicast.open(GOLDEN / name)), roicast.open(GOLDEN / name).collect()
    first_layout = roicast.Series(frames[:4])
    for (seq, roi, field), expected in expected_values().items():
        index = MEASURED.index(seq)
        section, *place = roi.split(".")
        place = [[3, 7, 300].index(int(place[0]))] if section == "cells" else map(int, place)
        place = tuple(place)
        found = [np.array(frames[index][section][field], float)[place]]
        if index < 4:
            found.append(first_layout[section][field][index][place])
            found.append(first_layout[roi][field][index])
        if section == "cells" or (section == "beam" and found[0].ndim == 0):
            found.append(series[section][field][index][place])
        for own in map(np.ravel, found):
            filling = [0 if field in ("rgba_line", "pixels") else None] * (len(own) - len(expected))
            assert_values(own, expected + filling, 1e-11)
