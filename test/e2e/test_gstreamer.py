"""GStreamer pipelines, and the video files that the file source reads through them."""

import base64
import shutil
import socket
import subprocess

import formats
import numpy as np
import pytest
from harness import free_port, run, wait_until
from PIL import Image
from protocol import assert_accounted, of_type
from scenes import (
    assert_all_measured,
    assert_results,
    file_source,
    random_frames,
    roi_settings,
    section,
    to_file,
)

WIDTH, HEIGHT = 18, 10  # GStreamer pads such rows.
SIZE = f"width={WIDTH},height={HEIGHT}"
ROIS = {"a": {"rect": (0, 0, WIDTH, HEIGHT), "measure": "pixels"}}
PIXELS = section("roi.a", **ROIS["a"])
LIVE = "videotestsrc is-live=true"


@pytest.fixture(autouse=True)
def _module(program):
    if not (program.parent / "modules/gstreamer.so").exists():
        pytest.skip("the gstreamer module is not built")


def pipeline(text, **keys):
    return section("source", type="gstreamer", pipeline=text, **keys)


def pixels_of(messages):
    rois = [frame["rois"]["a"] for frame in of_type(messages, "frame")]
    return [np.frombuffer(base64.b64decode(roi["pixels"]), "<u2").tolist() for roi in rois]


def intervals_of(messages):
    return np.diff([frame["mono_us"] for frame in of_type(messages, "frame")]).tolist()


def film(folder, planes, pixel_format, output):
    raw = f"-f rawvideo -s {WIDTH}x{HEIGHT} -pix_fmt {pixel_format} -i -"
    command = f"ffmpeg -v error {raw} {output}".split()
    subprocess.run(command, cwd=folder, input=planes.tobytes(), check=True)
    return command[-1]


@pytest.mark.parametrize(
    ("name", "in_gstreamer"),
    [
        ("GREY", "gray8"),
        ("Y16", "gray16-le"),
        ("Y16_BE", "gray16-be"),
        ("UYVY", "uyvy"),
        ("NV12", "nv12"),
        ("BGR24", "bgr"),
        ("SGRBG8", "grbg"),
    ],
)
def test_values_pass_unchanged_whatever_the_stride(start, tmp_path, name, in_gstreamer):
    frames, packed, stride = formats.packed_frames(name, 3, WIDTH, HEIGHT, padding=24)
    (tmp_path / "a b.raw").write_bytes(b"".join(packed))
    size = len(packed[0])
    if name in formats.BAYER:
        layout = f"blocksize={size} ! 'video/x-bayer, format={in_gstreamer}, {SIZE}'"
    else:
        planes = [(stride, 0), (stride, stride * HEIGHT)][: 1 + (name in formats.PLANAR)]
        strides, offsets = (",".join(map(str, column)) for column in zip(*planes, strict=True))
        layout = f"! rawvideoparse format={in_gstreamer} {SIZE.replace(',', ' ')} "
        layout += f"plane-strides='<{strides}>' plane-offsets='<{offsets}>' frame-size={size}"
    messages = start(pipeline(f'filesrc location="a b.raw" {layout}') | PIXELS).finish().messages()
    assert messages[0]["format"] == name
    assert_all_measured(messages, frames, ROIS)


def test_a_pipeline_that_is_not_live_loses_nothing_and_keeps_its_times(start):
    source = pipeline(f"videotestsrc num-buffers=3000 ! video/x-raw,{SIZE},framerate=25/1")
    messages = (
        start(source | to_file(queue_kb=64) | {"pipeline.ring_frames": 16}).finish().messages()
    )
    assert intervals_of(messages) == [40000] * 2999
    assert (messages[0]["timestamp_source"], of_type(messages, "gap")) == ("file", [])


def test_a_live_pipeline_is_asked_for_the_size_format_and_rate(start):
    source = pipeline(f"{LIVE} num-buffers=3 pattern=white", size="33x7", format="Y16", fps=200)
    messages = start(source).finish().messages()
    wanted = {"width": 33, "height": 7, "format": "Y16", "fps": 200, "timestamp_source": "driver"}
    assert wanted.items() <= messages[0].items()
    assert_all_measured(messages, np.full((3, 7, 33), 60395, np.uint16))


def copied_noise(count):
    """A live source whose frames also go to the file `copy`."""
    caps = f"video/x-raw,format=GRAY8,{SIZE},framerate=1000/1"
    copy = "filesink location=copy buffer-mode=unbuffered sync=false async=false"
    return f"{LIVE} pattern=snow num-buffers={count} ! {caps} ! tee name=t ! {copy} t."


def read_copy(folder):
    return np.fromfile(folder / "copy", np.uint8).reshape(-1, HEIGHT, WIDTH + 2)[..., :WIDTH]


@pytest.mark.parametrize("rest", ["", "! pngenc ! pngdec"], ids=["by number", "by time"])
def test_frames_that_a_live_pipeline_drops_are_counted(start, tmp_path, rest):
    source = pipeline(f"{copied_noise(200)} ! identity drop-probability=0.05 {rest}")
    messages = start(source | PIXELS).finish().messages()
    made = read_copy(tmp_path).reshape(200, -1).tolist()
    numbers = [made.index(pixels) for pixels in pixels_of(messages)]
    seqs = [frame["seq"] for frame in of_type(messages, "frame")]
    learning = 4 if rest else 0
    assert np.diff(seqs[learning:]).tolist() == np.diff(numbers[learning:]).tolist()
    assert of_type(messages, "gap")


def test_frames_that_come_while_nothing_takes_them_are_counted(start, tmp_path, python_plugin):
    # The plugin's trial call holds up the start until the pipeline has made all of its frames.
    body = f"""
        while os.path.getsize("{tmp_path}/copy") < {200 * HEIGHT * (WIDTH + 2)}:
            time.sleep(0.01)
        return {{"first": frames[:, 0, 0]}}"""
    slow = python_plugin(body, timeout_ms=60000) | section(
        "roi.b", rect=(0, 0, 1, 1), measure="own"
    )
    source = pipeline(f"{copied_noise(200)} ! identity")
    messages = start(source | PIXELS | slow | to_file(rois="a")).finish().messages()
    assert_accounted(messages, end=200)
    assert sum(gap["count"] for gap in of_type(messages, "gap")) >= 100
    assert_results(messages, read_copy(tmp_path), ROIS)


def test_a_live_pipeline_that_fails_is_started_again_and_any_other_ends_the_run(start):
    failing = f"! video/x-raw,{SIZE},framerate=200/1 ! identity error-after=4"
    daemon = start(pipeline(f"{LIVE} {failing}", frames=5)).finish()
    assert [frame["seq"] for frame in of_type(daemon.messages(), "frame")] == [0, 1, 2, 3, 4]
    assert "identity: Failed after iterations as requested" in daemon.log

    end = start(pipeline(f"videotestsrc {failing}")).finish(1).messages()[-1]
    assert end["frames"] == 3 and "Failed after iterations" in end["error"]


def test_a_stream_is_awaited_and_its_password_stays_off_the_page(start, api):
    with socket.socket() as unready:
        unready.bind(("127.0.0.1", free_port()))
        url = f"rtsp://me:hush@127.0.0.1:{unready.getsockname()[1]}/a"
        daemon = start(pipeline(f"rtspsrc location={url} ! decodebin") | api.settings)
        api.attach(daemon, "waiting for the camera")
        wait_until(lambda: api.get("status")["source"] == "reconnecting", "the state")
        assert "source.pipeline: rtspsrc: " in daemon.log
        assert "hush" not in str(api.get("config")) + daemon.stop().log


def test_the_api_cannot_set_a_pipeline(serve, api, tmp_path):
    daemon = serve(text=f"[source]\npipeline = {LIVE}\n", settings={"source.type": "gstreamer"})
    other = f"{LIVE} ! tee name=t ! filesink location=made t. ! identity"
    api.put("source", 404, pipeline=other)
    api.put("config", 405, pipeline=other)
    api.put("rois/a", 422, rect="0, 0, 1, 1", pipeline=other)
    api.put("rois/a", 400, rect=f"0, 0, 1, 1\n[source]\npipeline = {other}")
    api.reload()
    daemon.stop()
    assert not (tmp_path / "made").exists()
    assert not any("filesink" in file.read_text() for file in api.state.glob("*.ini"))


@pytest.mark.parametrize(
    ("text", "keys", "cause"),
    [
        ("videotestsrc !", {}, "syntax error"),
        ("videotestsrk", {}, 'no element "videotestsrk"'),
        ("videotestsrc ! appsink", {}, "leave the sink out"),
        ("videoconvert", {}, "must start with a source"),
        ("filesrc location=gone ! decodebin", {}, 'No such file "gone"'),
        (f"{LIVE} ! jpegenc", {}, "it gives image/jpeg, not raw video"),
        (f"{LIVE} ! video/x-raw,format=v210", {}, "format v210"),
        (
            f"{LIVE} ! video/x-raw,{SIZE}",
            {"size": "8x8"},
            "size: the pipeline gives frames of 18x10",
        ),
    ],
)
def test_a_bad_pipeline_is_refused_with_its_cause(start, text, keys, cause):
    assert cause in start(pipeline(text, **keys)).finish(78).log


def test_a_control_is_refused_since_a_pipeline_has_none(start):
    log = start(pipeline(LIVE, frames=1) | {"controls.gain": 2}).finish(78).log
    assert "controls.gain: has no use with source.type = gstreamer" in log


@pytest.mark.parametrize(
    ("pixel_format", "top", "output"),
    [
        ("gray", 255, "-c:v rawvideo a.avi"),
        ("gray16le", 65535, "-c:v ffv1 a.mkv"),
        ("yuv444p", 255, "-f lavfi -i sine=d=0.2 -qp 0 a'\"!.mp4"),
        ("yuv444p10le", 1023, "-c:v ffv1 a.mkv"),
        ("gbrp", 255, "-c:v libvpx-vp9 -lossless 1 a.webm"),
    ],
)
def test_a_video_file_gives_its_stored_values(start, tmp_path, pixel_format, top, output):
    frames = random_frames(5, WIDTH, HEIGHT, np.uint16 if top > 255 else np.uint8, top=top)
    planes = frames if pixel_format.startswith("gray") else np.stack([frames] * 3, 1)
    name = film(tmp_path, planes, pixel_format, output)
    messages = start(file_source(name) | PIXELS).finish().messages()
    assert messages[0]["full_scale"] == top
    assert_all_measured(messages, frames, ROIS)


COLOUR = (200, 60, 110)
CHANNELS = roi_settings(
    {name: {"rect": (0, 0, WIDTH, HEIGHT), "channel": name} for name in ("red", "green", "blue")}
)


def colour_of(daemon):
    (frame,) = of_type(daemon.finish().messages(), "frame")
    assert all(roi["min"] == roi["max"] for roi in frame["rois"].values())
    return [roi["max"] for roi in frame["rois"].values()]


@pytest.mark.parametrize(
    ("matrix", "red", "blue", "span", "bits"),
    [
        ("bt709", 0.2126, 0.0722, "tv", 8),
        ("smpte170m", 0.299, 0.114, "pc", 8),
        (None, 0.299, 0.114, "pc", 8),
        ("bt2020nc", 0.2627, 0.0593, "tv", 10),
    ],
)
def test_a_film_has_its_colours_by_its_own_matrix_and_range(
    start, tmp_path, matrix, red, blue, span, bits
):
    r, g, b = np.array(COLOUR) / 255
    y = red * r + (1 - red - blue) * g + blue * b
    yuv = np.array([y, (b - y) / (2 - 2 * blue), (r - y) / (2 - 2 * red)])
    scale, offset = ([219, 224, 224], [16, 128, 128]) if span == "tv" else (255, [0, 128, 128])
    codes = np.round((yuv * scale + offset) * 2 ** (bits - 8)).astype("u2" if bits > 8 else "u1")
    planes = codes.repeat(np.array([4, 1, 1]) * WIDTH * HEIGHT // 4)
    pixel_format = "yuv420p10le" if bits > 8 else "yuv420p"
    tags = f"-colorspace {matrix} -color_primaries bt709 -color_trc bt709" if matrix else ""
    name = film(tmp_path, planes, pixel_format, f"{tags} -color_range {span} -qp 0 a.mp4")
    # A wrong matrix or range is off by more than 5 in 255.
    wanted = np.array(COLOUR) / 255 * (2**bits - 1)
    assert colour_of(start(file_source(name) | CHANNELS)) == pytest.approx(wanted, abs=2)


@pytest.mark.parametrize(
    "caps",
    [f"video/x-raw,format={name}" for name in ("YV12", "NV21", "YVYU", "BGRx", "ARGB")]
    + ["video/x-bayer,format=gbrg"],
)
def test_the_colours_of_a_pipeline_are_in_their_order(start, caps):
    solid = f"pattern=solid-color foreground-color=0xff{bytes(COLOUR).hex()}"
    source = pipeline(f"videotestsrc num-buffers=1 {solid} ! {caps},{SIZE}")
    assert colour_of(start(source | CHANNELS)) == pytest.approx(COLOUR, abs=2)


def test_a_film_of_varying_rate_gives_each_frame_once_with_its_time(start, tmp_path):
    frames = random_frames(4, WIDTH, HEIGHT, np.uint8)
    name = film(tmp_path, frames, "gray", "-vf setpts=N*N -vsync passthrough -c:v ffv1 a.mkv")
    source = file_source(name, timestamps="file", loop="yes", frames=6)
    messages = start(source | PIXELS).finish().messages()
    assert_all_measured(messages, frames, ROIS, count=6)
    assert intervals_of(messages) == [40000, 120000, 200000, 40000, 40000]

    outside = section("roi.a", rect=(WIDTH, 0, 1, 1))
    assert "18x10" in start(source | outside, ["--check"]).finish(78).log


def test_motion_jpeg_has_the_values_of_an_accurate_decoder(start, tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(random_frames(1, WIDTH, HEIGHT, np.uint8)[0]).save(path, quality=95)
    run("ffmpeg", "-i", path, "-c", "copy", tmp_path / "a.avi")
    messages = start(file_source("a.avi") | PIXELS).finish().messages()
    assert_all_measured(messages, np.array(Image.open(path))[None], ROIS)


def test_a_frame_that_cannot_be_decoded_is_a_gap(start, tmp_path):
    frames = np.arange(10, 70, 10, np.uint8)[:, None, None].repeat(HEIGHT, 1).repeat(WIDTH, 2)
    path = tmp_path / film(tmp_path, frames, "gray", "-c:v mjpeg -q:v 1 a.avi")
    parts = path.read_bytes().split(b"\xff\xd8")
    for number in (2, 5):
        parts[number + 1] = bytes(200) + parts[number + 1][200:]
    path.write_bytes(b"\xff\xd8".join(parts))
    messages = start(file_source(path) | PIXELS).finish().messages()
    assert_accounted(messages, end=6)
    assert [frame["seq"] for frame in of_type(messages, "frame")] == [0, 1, 3, 4]
    assert_results(messages, frames, ROIS)


def test_a_video_that_cannot_be_read_says_why(start, program, tmp_path):
    name = film(tmp_path, random_frames(1, WIDTH, HEIGHT), "gray16le", "-c:v ffv1 a.mkv")
    data = (tmp_path / name).read_bytes()
    assert "pipeline = fdsrc ! decodebin" in start(file_source("-")).finish(78, data).log
    no_decoder = {"GST_PLUGIN_FEATURE_RANK": "avdec_ffv1:NONE"}
    assert "gstreamer1.0-libav" in start(file_source(name), env=no_decoder).finish(78).log

    alone = shutil.copy(program, tmp_path)
    command = [alone, "-s", "source.type=file", "-s", f"source.path={tmp_path / name}"]
    refusal = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "this is a video" in refusal and "roicast-gstreamer" in refusal
