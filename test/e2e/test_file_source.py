"""PGM, Y4M and raw frames, from files and pipes; and the synthetic beam."""

import os
import subprocess

import formats
import numpy as np
import pytest
from protocol import of_type
from scenes import (
    assert_all_measured,
    file_source,
    pgm,
    random_frames,
    raw_source,
    section,
    synthetic,
)


@pytest.fixture(params=["file", "pipe"])
def play(request, start, tmp_path):
    """Runs the daemon on these bytes."""

    def run(data, status=0, **keys):
        (tmp_path / "input").write_bytes(data)
        if request.param == "file":
            return start(file_source("input", **keys)).finish(status)
        return start(file_source("-", **keys)).finish(status, data)

    return run


def hello_of(daemon):
    return of_type(daemon.messages(), "hello")[-1]


@pytest.mark.parametrize(("dtype", "maxval"), [("u1", 255), ("u1", 99), ("u2", 256), ("u2", 65535)])
def test_pgm_images_back_to_back(play, dtype, maxval):
    frames = random_frames(4, 37, 11, dtype, top=maxval)
    frames[:, 0, 0] = 10  # A pixel that looks like white space.
    daemon = play(b"".join(pgm(frame, maxval) for frame in frames))
    assert_all_measured(daemon.messages(), frames)
    hello = hello_of(daemon)
    assert (hello["width"], hello["height"], hello["full_scale"]) == (37, 11, maxval)
    assert hello["format"] == ("GREY" if dtype == "u1" else "Y16")


def test_a_frame_that_is_read_in_bands_is_whole(play):
    frames = random_frames(2, 1301, 907, "u2", top=65535)
    daemon = play(b"".join(pgm(frame, 65535) for frame in frames))
    assert_all_measured(daemon.messages(), frames)


@pytest.mark.parametrize(
    "header",
    [
        b"P5 3 2 255 ",
        b"P5\n# made by hand\n3\t2\n#x\n255\n",
        b"P5#c\n3#c\n2 255#c\n",
        b"P5\r\n3 2\r\n255\r\n",
        b"P5\r3 2\r255\r",
    ],
)
def test_pgm_headers_as_programs_write_them(play, header):
    frames = np.array([[[10, 13, 32], [35, 5, 6]]] * 2, np.uint8)
    daemon = play((header + frames[0].tobytes() + b"\n") * 2)
    assert_all_measured(daemon.messages(), frames)
    assert "warning" not in daemon.log


@pytest.mark.parametrize(
    ("tag", "dtype", "extra_samples", "full_scale"),
    [
        ("", "u1", 2 * 4 * 3, 255),
        (" Cmono", "u1", 0, 255),
        (" C420mpeg2 XYSCSS=420MPEG2", "u1", 2 * 4 * 3, 255),
        (" C411", "u1", 2 * 2 * 5, 255),
        (" C422", "u1", 2 * 4 * 5, 255),
        (" C444alpha", "u1", 3 * 7 * 5, 255),
        (" Cmono9", "u2", 0, 511),
        (" Cmono12", "u2", 0, 4095),
        (" Cmono16", "u2", 0, 65535),
        (" C420p10", "u2", 2 * 4 * 3, 1023),
        (" C444p16", "u2", 2 * 7 * 5, 65535),
    ],
)
def test_y4m_gives_its_luma(play, tag, dtype, extra_samples, full_scale):
    frames = random_frames(3, 7, 5, dtype, top=full_scale)
    chroma = np.full(extra_samples, 77, dtype).tobytes()
    data = f"YUV4MPEG2 W7 H5 F25:1 Ip A1:1{tag}\n".encode()
    data += b"".join(b"FRAME Ip\n" + frame.tobytes() + chroma for frame in frames)
    daemon = play(data)
    assert_all_measured(daemon.messages(), frames)
    assert hello_of(daemon)["full_scale"] == full_scale


@pytest.mark.parametrize("pixel_format", ["yuv420p", "gray", "gray16le", "yuv422p10le"])
def test_video_piped_from_ffmpeg(start, pixel_format):
    def ffmpeg(container):
        source = "-f lavfi -i testsrc2=size=322x242:rate=25 -frames:v 12 -strict -1"
        return f"ffmpeg -v error {source} -pix_fmt {pixel_format} -f {container} -".split()

    raw = subprocess.run(ffmpeg("rawvideo"), capture_output=True, check=True).stdout
    planes = np.frombuffer(raw, "u2" if pixel_format.endswith("le") else "u1").reshape(12, -1)
    with subprocess.Popen(ffmpeg("yuv4mpegpipe"), stdout=subprocess.PIPE) as encoder:
        daemon = start(file_source("-"), stdin=encoder.stdout).wait()
    assert_all_measured(daemon.messages(), planes[:, : 322 * 242].reshape(12, 242, 322))


@pytest.mark.parametrize(("width", "padding"), [(1, 0), (21, 0), (21, 5), (256, 0), (250, 12)])
@pytest.mark.parametrize("name", ["GREY", "Y12", "Y16", "Y16_BE", "YUYV", "Y10P", "NV12"])
def test_raw_widths_and_strides(play, name, width, padding):
    frames, data, stride = formats.packed_frames(name, 3, width, 299, padding)
    daemon = play(b"".join(data), size=f"{width}x299", format=name.lower(), stride=stride)
    assert_all_measured(daemon.messages(), frames)


@pytest.mark.parametrize("name", formats.NAMES)
def test_every_raw_format(start, name):
    frames, data, _ = formats.packed_frames(name, 2, 70, 6)
    by_fourcc = formats.FOURCCS.get(name, name)
    daemon = start(file_source("-", size="70x6", format=by_fourcc)).finish(data=b"".join(data))
    assert_all_measured(daemon.messages(), frames)
    hello = hello_of(daemon)
    assert (hello["format"], hello["full_scale"]) == (name, 2 ** formats.bits_of(name) - 1)


@pytest.mark.parametrize(
    ("name", "pixel_format"), [("NV12", "nv12"), ("YUV420", "yuv420p"), ("NV16", "yuv422p")]
)
def test_planar_frames_of_odd_size_as_ffmpeg_writes_them(start, name, pixel_format):
    source = "-f lavfi -i testsrc=size=33x21 -frames:v 3"
    ffmpeg = f"ffmpeg -v error {source} -pix_fmt {pixel_format} -f rawvideo -".split()
    raw = subprocess.run(ffmpeg, capture_output=True, check=True).stdout
    frames = np.frombuffer(raw, "u1").reshape(3, -1)[:, : 33 * 21].reshape(3, 21, 33)
    daemon = start(file_source("-", size="33x21", format=name)).finish(data=raw)
    assert_all_measured(daemon.messages(), frames)


@pytest.mark.parametrize("name", ["MJPEG", "RGB565"])
def test_formats_of_cameras_alone_are_refused(play, name):
    assert "is read from cameras only" in play(bytes(99), 78, size="4x4", format=name).log


def test_shift_moves_values_and_full_scale(play):
    frames = random_frames(2, 19, 4)
    for data, keys, full_scale in (
        (frames.tobytes(), {"size": "19x4", "format": "Y10", "shift": 4}, 1023),
        (frames.tobytes(), {"size": "19x4", "format": "Y16", "shift": 4}, 4095),
        (pgm(frames[0], 65520) + pgm(frames[1], 65520), {"shift": 4}, 4095),
    ):
        daemon = play(data, **keys)
        assert_all_measured(daemon.messages(), frames >> 4)
        assert hello_of(daemon)["full_scale"] == full_scale


@pytest.mark.parametrize("cut", [1, 20, 40])
def test_a_partial_last_frame_is_a_warning(play, cut):
    frames = random_frames(3, 6, 3)
    daemon = play(b"".join(map(pgm, frames))[:-cut])
    assert_all_measured(daemon.messages(), frames[:2])
    assert daemon.log.count("a partial frame follows the 2 whole ones") == 1


def test_a_malformed_later_frame_keeps_the_earlier_results(play):
    frames = random_frames(2, 6, 3)
    daemon = play(pgm(frames[0]) + pgm(frames[1]) + pgm(frames[0, :2]), status=78)
    assert "after 2 frames: this image is 6x2" in daemon.log
    assert len(of_type(daemon.messages(), "frame")) == 2
    assert "all must be alike" in daemon.messages()[-1]["error"]


@pytest.mark.parametrize(
    ("data", "keys", "cause"),
    [
        (b"", {}, "it is empty"),
        (b"P5\n4 4", {}, "ends inside its header"),
        (b"P5\n4 x\n255\n", {}, "no valid height"),
        (b"P5\n4 99999999999999999999\n255\n", {}, "no valid height"),
        (b"P5\n0 4\n255\n", {}, "the limit is 1 to 16384 pixels a side"),
        (b"P5\n16385 1\n255\n", {}, "the limit is 1 to 16384 pixels a side"),
        (b"P5\n1 1\n65536\n..", {}, "outside 1..65535"),
        (b"P5\n4 4\n255\nabc", {}, "16 bytes"),
        (b"P5\n#" + b"x" * 70000, {}, "limit of 64 KiB"),
        (b"P5\n1 1\n255\na", {"size": "2x2"}, "source.size: "),
        (b"P5\n1 1\n255\na", {"format": "Y16"}, "holds GREY frames"),
        (b"P5\n1 1\n255\na", {"shift": 2}, "source.shift: applies to 16-bit samples"),
        (b"YUV4MPEG2 W2 H2 Cyuyv\n", {}, "colour space 'yuyv'"),
        (b"YUV4MPEG2 W2 Cmono\n", {}, "the size is 2x0"),
        (b"YUV4MPEG2 W1 H1 Cmono\nFRAME\naa", {}, "no FRAME line"),
        (b"0123456789abcdef", {}, "give source.size and source.format"),
        (b"0123456789abcdef", {"size": "4x4", "format": "Y16"}, "32 bytes"),
        (b"0123456789abcdef", {"size": "4x1", "format": "Y16", "stride": 7}, "less than the 8"),
        (b"\x89PNG\r\n\x1a\n" + bytes(8), {"size": "4x4", "format": "GREY"}, "a PNG image"),
        (b"GIF89a\1\0\1\0\0\0", {}, "this is a GIF image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_cause(play, data, keys, cause):
    assert cause in play(data, status=78, **keys).log


def test_a_missing_file_a_folder_and_a_repeated_pipe_are_refused(start):
    assert "-s: source.path: no.pgm: cannot open it" in start(file_source("no.pgm")).finish(78).log
    assert "this is a folder" in start(file_source(".")).finish(78).log
    assert "cannot be repeated" in start(file_source("-", loop="yes")).finish(78).log


@pytest.mark.parametrize("container", ["raw", "pgm", "y4m"])
def test_loop_repeats_the_whole_frames_while_seq_counts_on(start, tmp_path, container):
    frames = random_frames(3, 8, 4)
    data = {
        "raw": frames.tobytes(),
        "pgm": b"".join(map(pgm, frames)),
        "y4m": b"YUV4MPEG2 W8 H4 Cmono16\n" + b"".join(b"FRAME\n" + f.tobytes() for f in frames),
    }[container]
    (tmp_path / "input").write_bytes(data[:-5])
    daemon = start(raw_source(frames, "input", loop="yes", frames=9)).finish()
    assert_all_measured(daemon.messages(), frames[:2], count=9)
    assert daemon.log.count("partial frame") == 1


def test_a_fifo_is_waited_for(start, tmp_path):
    frames = random_frames(2, 8, 4)
    os.mkfifo(tmp_path / "fifo")
    daemon = start(file_source("fifo"))
    daemon.wait_for_log("back end")
    (tmp_path / "fifo").write_bytes(pgm(frames[0]) + pgm(frames[1]))
    assert_all_measured(daemon.wait().messages(), frames)


def test_standard_input_is_left_blocking(start):
    frames = random_frames(1, 8, 4)
    read_end, write_end = os.pipe()
    daemon = start(raw_source(frames), stdin=read_end)
    os.write(write_end, frames.tobytes())
    daemon.wait_for_log("measuring")
    assert os.get_blocking(read_end)
    daemon.stop()


@pytest.mark.parametrize(("name", "top"), [("GREY", 255), ("Y12", 4095), ("Y16", 65535)])
def test_the_synthetic_beam_moves_and_is_the_same_in_every_run(start, name, top):
    roi = section("roi.a", rect=(0, 0, 160, 120), measure="stats, centroid", threshold=top // 10)
    settings = synthetic(size="160x120", format=name, frames=501) | roi
    first, second = (
        [frame["rois"]["a"] for frame in of_type(start(settings).finish().messages(), "frame")]
        for _ in range(2)
    )
    assert first == second
    assert (first[0]["x"], first[0]["y"]) == pytest.approx((79.5, 59.5), abs=0.2)
    assert first[500]["x"] == pytest.approx(99.5, abs=0.2)
    assert 0.8 * top < first[0]["max"] < 0.85 * top and first[0]["sum"] != first[1]["sum"]


def test_a_y4m_gives_its_own_times_however_fast_it_is_read(start, tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W1 H1 F1:3600 Cmono\n" + b"FRAME\n." * 3)
    # An hour for each frame: a delay that counted from the file's times would never end.
    delayed = section("output.a", type="file", path="-", delay_ms=1, fields="sum")
    settings = file_source("a.y4m", timestamps="file", loop="yes", frames=5)
    messages = start(settings | delayed).finish().messages()
    assert messages[0]["timestamp_source"] == "file"
    for key in ("mono_us", "time_us"):
        times = [frame[key] for frame in of_type(messages, "frame")]
        assert list(np.diff(times)) == [3_600_000_000] * 4

    (tmp_path / "a.pgm").write_bytes(b"P5 1 1 255 .")
    refused = start(file_source("a.pgm", timestamps="file")).finish(78)
    assert "a.pgm states neither times nor a frame rate" in refused.log
