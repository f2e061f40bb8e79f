"""Frames, files and settings for the tests."""

import numpy as np
from protocol import assert_accounted, of_type
from reference import assert_fields, measure

FORMATS = {np.dtype(np.uint8): "GREY", np.dtype(np.uint16): "Y16"}


def random_frames(count, width, height, dtype=np.uint16, seed=0, top=None):
    top = top or np.iinfo(dtype).max
    return np.random.default_rng(seed).integers(0, top, (count, height, width), dtype, True)


def pgm(frame, maxval=None):
    height, width = frame.shape
    header = f"P5\n{width} {height}\n{maxval or np.iinfo(frame.dtype).max}\n"
    return header.encode() + frame.astype(frame.dtype.newbyteorder(">")).tobytes()


def y4m(frames):
    """What follows a Y4M header."""
    return b"".join(b"FRAME\n" + frame.tobytes() for frame in frames)


def file_source(path, **keys):
    return section("source", type="file", path=path, **keys)


def raw_source(frames, /, path="-", **keys):
    size = f"{frames.shape[2]}x{frames.shape[1]}"
    return file_source(path, **{"size": size, "format": FORMATS[frames.dtype], **keys})


def synthetic(**keys):
    return section("source", **{"type": "synthetic", "size": "64x48", **keys})


def section(prefix, **keys):
    def text(value):
        return ", ".join(map(str, value)) if isinstance(value, tuple) else value

    return {f"{prefix}.{key}": text(value) for key, value in keys.items()}


def roi_settings(rois):
    return {k: v for name, keys in rois.items() for k, v in section(f"roi.{name}", **keys).items()}


def ini(rois):
    lines = []
    for name, keys in rois.items():
        lines += [f"[roi {name}]", *(f"{k[1:]} = {v}" for k, v in section("", **keys).items())]
    return "\n".join([*lines, ""])


def tcp(port, name="live", host="127.0.0.1", **keys):
    return section(f"output.{name}", type="tcp", address=f"{host}:{port}", **keys)


def udp(client, name="push", **keys):
    encoding = client.decoder.encoding
    return section(f"output.{name}", type="udp", address=client.address, encoding=encoding, **keys)


def to_file(path="-", name="record", **keys):
    return section(f"output.{name}", type="file", path=path, **keys)


def assert_results(messages, frames, rois=None, **tolerance):
    """Each frame message holds the numbers of the frame that its seq names."""
    rois = rois or {"frame": {}}
    measured = {message["seq"] for message in of_type(messages, "frame")}
    for message in of_type(messages, "frame"):
        seq = message["seq"]
        previous = frames[(seq - 1) % len(frames)] if seq - 1 in measured else None
        assert list(message["rois"]) == list(rois)
        for name, keys in rois.items():
            expected = measure(frames[seq % len(frames)], previous=previous, **keys)
            assert_fields(message["rois"][name], expected, **tolerance)


def assert_all_measured(messages, frames, rois=None, count=None, **tolerance):
    count = count or len(frames)
    assert_accounted(messages, end=count)
    assert not of_type(messages, "gap")
    assert messages[-1] == {"type": "end", "run": messages[0]["run"], "frames": count}
    assert_results(messages, frames, rois, **tolerance)


def levels(values, width=6, height=4):
    """Frames that have one value all over."""
    return np.array(values, np.uint16)[:, None, None].repeat(height, 1).repeat(width, 2)


def rule(when, name="hot", **keys):
    return section(f"rule.{name}", when=when, **keys)


def changes(messages):
    return [(event["seq"], event["state"]) for event in of_type(messages, "event")]
