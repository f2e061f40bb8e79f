"""Pictures and videos as other programs save them: as a source, a mask and a dark frame."""

import base64
import re
import shlex
import subprocess

import numpy as np
import pytest
from protocol import of_type
from scenes import assert_all_measured, file_source, pgm, random_frames, raw_source, section, y4m

WIDTH, HEIGHT = 34, 18
PIXELS = section("roi.a", rect=(0, 0, WIDTH, HEIGHT), measure="pixels")


def plain_pgm(frame, maxval, between=" ", line_end="\n"):
    rows = (between.join(map(str, row)) for row in frame)
    head = ["P2", "# Created by an editor", f"{frame.shape[1]} {frame.shape[0]}", str(maxval)]
    return line_end.join([*head, *rows]).encode()


def values_of(daemon):
    """The frames, as PIXELS gave them."""
    frames = of_type(daemon.finish().messages(), "frame")
    return np.array([pixels_in(frame["rois"]["a"]) for frame in frames])


def pixels_in(roi):
    return np.frombuffer(base64.b64decode(roi["pixels"]), "<u2").reshape(HEIGHT, WIDTH)


@pytest.fixture
def as_dark(start, tmp_path):
    """Starts a daemon that measures what is left of white with that file as its dark frame."""
    (tmp_path / "white.pgm").write_bytes(pgm(np.full((HEIGHT, WIDTH), 65535, np.uint16)))
    return lambda name: start(file_source("white.pgm") | PIXELS | {"correction.dark": name})


@pytest.fixture
def as_mask(start, tmp_path):
    """The same, with a frame of ones under that mask."""
    (tmp_path / "ones.pgm").write_bytes(pgm(np.ones((HEIGHT, WIDTH), np.uint8)))
    return lambda name: start(
        file_source("ones.pgm") | section("roi.a", mask=name, measure="pixels")
    )


@pytest.mark.parametrize(
    ("maxval", "form", "style"),
    [
        (1, b"%s", {"between": "\n"}),
        (255, b"%s\n", {"between": "\t"}),
        (4095, b"\xef\xbb\xbf%s\r\n", {"between": "   ", "line_end": "\r\n"}),
        (65535, b"%s# the end", {"line_end": " # 12 a row" + "." * 9000 + "\n"}),
    ],
    ids=["a pixel a line", "tabs", "from notepad", "comments"],
)
def test_plain_pgm_is_read(start, as_dark, tmp_path, maxval, form, style):
    frames = random_frames(2, WIDTH, HEIGHT, np.uint16 if maxval > 255 else np.uint8, top=maxval)
    images = [form % plain_pgm(frame, maxval, **style) for frame in frames]
    messages = start(file_source("-")).finish(data=b"\n".join(images)).messages()
    assert_all_measured(messages, frames)
    assert of_type(messages, "hello")[-1]["full_scale"] == maxval

    (tmp_path / "dark.pgm").write_bytes(images[1])
    assert np.array_equal(65535 - values_of(as_dark("dark.pgm")), frames[1:])


def test_plain_pgm_is_shifted_and_repeated_without_its_partial_image(start, tmp_path):
    frames = random_frames(3, 6, 3)
    data = b"\n".join(plain_pgm(frame, 65535) for frame in frames)
    (tmp_path / "input").write_bytes(data[:-9])
    daemon = start(file_source("input", loop="yes", frames=5, shift=4)).finish()
    assert_all_measured(daemon.messages(), frames[:2] >> 4, count=5)
    assert daemon.log.count("partial frame") == 1


@pytest.mark.parametrize(
    ("data", "for_source", "for_picture"),
    [
        (b"P2 2 2 9  1 2 3 10", "at 1, 1 is not a whole number from 0 to 9", None),
        (b"P2 2 2 9  1 2,5 3 4", "at 1, 0 is not a whole number", None),
        (b"P2 2 2 9  1 2 -3 4", "at 0, 1 is not a whole number", None),
        (b"P2 2 2 9  1   2   3", "fewer numbers than its 2x2 pixels", "ends in row 1 of 2"),
        (b"P2 2 2 9  1 2 3 4 5", "the size in the header may be wrong", None),
        (b"P5 2 2 255\n\1\r\n\2\3", "or the file was saved as text", None),
        (b"YUV4MPEG2 W2 H2 Cmono\nFRAME\n123456", "does not fit the data", None),
        ("P2 1 1 9 1".encode("utf-16"), "in UTF-16, not PGM or Y4M; save it as UTF-8", None),
        (b"\x93NUMPY\x01\x00v\x00{'descr'", "this is a NumPy array", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_names_the_cause(start, as_dark, tmp_path, data, for_source, for_picture):
    (tmp_path / "input").write_bytes(data)
    assert for_source in start(file_source("input")).finish(78).log
    assert (for_picture or for_source) in as_dark("input").finish(78).log


@pytest.mark.parametrize(
    ("space", "width", "height", "stride", "frame_bytes"),
    [  # As y4menc 1.22.0 wrote them; then the same sizes without its padding.
        ("420", 320, 21, 320, 10560),
        ("420", 322, 21, 324, 10736),
        ("422", 321, 21, 324, 13692),
        ("411", 322, 21, 324, 10332),
        ("444", 321, 21, 324, 20412),
        ("420", 1366, 768, 1368, 1575936),
        ("420", 322, 21, 322, 10304),
        ("420", 1366, 768, 1366, 1573632),
    ],
)
def test_y4m_as_gstreamer_writes_it(start, tmp_path, space, width, height, stride, frame_bytes):
    buffers = random_frames(2, frame_bytes, 1, np.uint8)[:, 0]
    frames = buffers[:, : stride * height].reshape(2, height, stride)[:, :, :width]
    header = f"YUV4MPEG2 C{space} W{width} H{height} Ip F30:1 A1:1\n".encode()
    piped = start(file_source("-")).finish(data=header + y4m(buffers))
    assert_all_measured(piped.messages(), frames)

    (tmp_path / "one.y4m").write_bytes(header + y4m(buffers[:1]))
    repeated = start(file_source("one.y4m", loop="yes", frames=2)).finish()
    assert_all_measured(repeated.messages(), frames[:1], count=2)
    assert "warning" not in piped.log + repeated.log


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(("space", "chroma_rows"), [("420p10", 4), ("422p12", 7)])
@pytest.mark.parametrize("chroma_row_bytes", [9, 10], ids=["as ffmpeg 5.1 cuts it", "whole"])
def test_deep_y4m_of_odd_width(start, tmp_path, count, space, chroma_rows, chroma_row_bytes):
    frames = random_frames(count, 9, 7) >> 6
    chroma = bytes(2 * chroma_rows * chroma_row_bytes)
    data = b"".join(b"FRAME\n" + frame.tobytes() + chroma for frame in frames)
    (tmp_path / "odd.y4m").write_bytes(f"YUV4MPEG2 W9 H7 F5:1 C{space}\n".encode() + data)
    assert_all_measured(start(file_source("odd.y4m")).finish().messages(), frames)


def test_padded_rows_are_not_taken_for_a_dark_frame(as_dark, tmp_path):
    """Its pixels are the code of a line feed, so what is left over could pass for white space."""
    header = f"YUV4MPEG2 C444 W{WIDTH} H{HEIGHT} Ip F30:1 A1:1\nFRAME\n".encode()
    (tmp_path / "padded.y4m").write_bytes(header + b"\n" * (3 * (WIDTH + 2) * HEIGHT))
    assert "GStreamer's padding" in as_dark("padded.y4m").finish(78).log
    (tmp_path / "tight.y4m").write_bytes(header + b"\n" * (3 * WIDTH * HEIGHT))
    assert np.all(values_of(as_dark("tight.y4m")) == 65535 - 10)


def ffmpeg(folder, words, data=None):
    command = ["ffmpeg", "-v", "error", "-y", *words]
    return subprocess.run(
        command, cwd=folder, input=data, stdout=subprocess.PIPE, check=True
    ).stdout


def save(folder, frames, pixel_format, output):
    raw = f"-f rawvideo -s {WIDTH}x{HEIGHT} -pix_fmt {pixel_format} -i -"
    ffmpeg(folder, f"{raw} {output}".split(), frames.tobytes())
    return output.split()[-1]


def convert(folder, daemon, name):
    """Runs the command in the daemon's refusal, and returns the file that it makes."""
    (command,) = re.findall(r"convert it with: ffmpeg (.*)", daemon.finish(78).log)
    words = [name if word == "FILE" else word for word in shlex.split(command)]
    ffmpeg(folder, words)
    return words[-1]


@pytest.mark.parametrize(
    ("pixel_format", "top", "output"),
    [
        ("gray", 255, "a.png"),
        ("gray16le", 65535, "a.tif"),
        ("gray", 255, "a.bmp"),
    ],
)
def test_the_command_in_a_refusal_keeps_every_value(
    start, as_dark, tmp_path, pixel_format, top, output
):
    frames = random_frames(1, WIDTH, HEIGHT, np.uint16 if top > 255 else np.uint8, top=top)
    name = save(tmp_path, frames, pixel_format, output)
    # With a size and a format, it could have been read as raw pixels.
    refused = start(raw_source(frames[:, :2, :2], name))
    converted = convert(tmp_path, refused, name)
    assert np.array_equal(values_of(start(file_source(converted) | PIXELS)), frames)
    assert as_dark(name).finish(78).log.endswith(refused.log.partition("this is")[2])
    assert np.array_equal(65535 - values_of(as_dark(converted)), frames[:1])


@pytest.mark.parametrize(
    ("pixel_format", "top", "output"),
    [("yuv444p", 255, "-qp 0 a.mp4"), ("yuv444p10le", 1023, "-c:v ffv1 a.mkv")],
)
def test_the_command_for_a_video_as_a_dark_frame_keeps_every_value(
    as_dark, tmp_path, pixel_format, top, output
):
    frames = random_frames(3, WIDTH, HEIGHT, np.uint16 if top > 255 else np.uint8, top=top)
    name = save(tmp_path, np.stack([frames] * 3, 1), pixel_format, output)
    converted = convert(tmp_path, as_dark(name), name)
    assert np.array_equal(65535 - values_of(as_dark(converted)), frames[:1])


@pytest.mark.parametrize(
    "output", ["-pix_fmt rgba a.png", "a.pbm", "-q:v 5 a.jpg", "-pix_fmt yuv420p a.mp4"]
)
def test_the_command_for_a_mask_leaves_black_at_zero(as_mask, tmp_path, output):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    mask = (x + 2 * y) % 11 < 4
    name = save(tmp_path, mask.astype(np.uint8) * 255, "gray", output)
    assert np.array_equal(values_of(as_mask(convert(tmp_path, as_mask(name), name))), [mask])


def test_a_raw_file_of_the_wrong_length_is_reported_before_its_end(start, tmp_path):
    frames = random_frames(5, 8, 4)
    (tmp_path / "input").write_bytes(frames.tobytes())
    settings = raw_source(frames, "input", size="7x4", frames=1)
    warning = "warning: input: its 320 bytes are 5 frames of 7x4 Y16 and 40 bytes more"
    assert start(settings).finish().log.count(warning) == 1
    assert warning in start(settings, ["--check"]).finish().log
    assert "warning" not in start(raw_source(frames, "input")).finish().log
    piped = start(raw_source(frames, size="7x4")).finish(data=frames.tobytes())
    assert "is left out; check size, format and stride" in piped.log
