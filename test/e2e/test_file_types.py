"""PGM, Y4M and raw files as other programs save them: as a source, a mask and a dark frame."""

import base64

import numpy as np
import pytest
from PIL import Image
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
        ("P2 1 1 9 1".encode("utf-16"), "UTF-16, which roicast does not read; save", None),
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


def test_a_type_that_is_not_read_is_named_and_never_taken_for_raw_pixels(
    start, as_dark, as_mask, tmp_path
):
    frames = random_frames(1, WIDTH, HEIGHT, np.uint8)
    Image.fromarray(frames[0]).save(tmp_path / "a.bmp")
    refusal = "this is a BMP image, which roicast does not read; save it as PNG or TIFF"
    assert refusal in start(raw_source(frames[:, :2, :2], "a.bmp")).finish(78).log
    assert refusal in as_dark("a.bmp").finish(78).log
    (tmp_path / "a.y4m").write_bytes(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} Cmono\n".encode() + y4m(frames))
    assert "this is a Y4M video, not a picture" in as_mask("a.y4m").finish(78).log


@pytest.mark.parametrize(
    ("maxval", "order", "step", "hint"),
    [
        (65535, ">", 16, "set source.shift = 4 or source.full_scale = 65520"),
        (4095, "<", 1, "the byte order seems wrong"),
        (65535, "<", 1, "the byte order seems wrong"),
        (65535, ">", 1, None),
    ],
    ids=["at the top of 16 bits", "swapped", "swapped within full scale", "as it should be"],
)
def test_misplaced_bits_are_read_as_stored_with_a_hint(start, tmp_path, maxval, order, step, hint):
    frame = np.minimum(random_frames(1, WIDTH, HEIGHT, top=4500), 4095) * step
    frame[0, 0, 0] = 1  # A camera's counter.
    data = frame.astype(f"{order}u2").tobytes()
    (tmp_path / "a.pgm").write_bytes(f"P5 {WIDTH} {HEIGHT} {maxval}\n".encode() + data)
    daemon = start(file_source("a.pgm") | PIXELS)
    assert values_of(daemon).astype(">u2").tobytes() == data
    assert hint in daemon.log if hint else "warning" not in daemon.log
    assert "probably too small" not in daemon.log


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
