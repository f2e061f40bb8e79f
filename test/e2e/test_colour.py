"""`channel`: each kind of colour source against NumPy, and all that a channel meets."""

import base64
import io

import numpy as np
import pytest
from api import read_part
from fake_camera import MULTIPLANAR_NODE
from formats import PLANAR, luma, packed_frames
from harness import wait_until
from PIL import Image
from protocol import assert_accounted, of_type
from reference import ALL_MEASURES, assert_fields, correct, measure, measure_mask
from scenes import file_source, pgm, random_frames, roi_settings, rule, section, to_file

COLOURS = ("red", "green", "blue")
MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
# A ring that is no multiple of the batch, so that batches wrap around its end.
BATCHES = section("pipeline", max_batch=3, ring_frames=8, batch_wait_ms=10000)
PAIRS = ("YUYV", "YVYU", "UYVY", "VYUY")
SUBSAMPLING = PLANAR | dict.fromkeys(PAIRS, (2, 1)) | {"YUV411P": (4, 1), "YUV444P": (1, 1)}
SUBSAMPLING |= {"P010": (2, 2), "YUV420P16": (2, 2), "YUV422P16": (2, 1), "YUV444P16": (1, 1)}


def random_rgb(count, width, height, dtype=np.uint8):
    return random_frames(count, 3 * width, height, dtype).reshape(count, height, width, 3)


def random_yuv(width, height, across, down, bits=8):
    """The three planes of one frame."""
    sizes = [(width, height)] + [(-(-width // across), -(-height // down))] * 2
    dtype = np.uint16 if bits > 8 else np.uint8
    return [random_frames(1, *size, dtype, i, 2**bits - 1)[0] for i, size in enumerate(sizes)]


def to_rgb(planes, across, down, bits=8, matrix="bt601", is_limited=True):
    """Unrounded, from the equations of the standards."""
    height, width = planes[0].shape
    unit, top = 2 ** (bits - 8), 2**bits - 1
    y = (planes[0] / unit - 16) / 219 if is_limited else planes[0] / top
    u, v = (
        (plane.repeat(down, 0).repeat(across, 1)[:height, :width] - 128.0 * unit)
        / (224 * unit if is_limited else top)
        for plane in planes[1:]
    )
    kr, kb = MATRICES[matrix]
    red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    green = (y - kr * red - kb * blue) / (1 - kr - kb)
    return np.stack([red, green, blue], axis=2).clip(0, 1) * top


def pack_yuv(name, y, u, v):
    if name in PAIRS:
        lumas = iter([y[:, ::2], y[:, 1::2]])
        parts = [{"U": u, "V": v}[c] if c != "Y" else next(lumas) for c in name]
        return np.stack(parts, axis=2).tobytes()
    chroma = [v, u] if name.startswith(("YV", "NV21", "NV61", "NV42")) else [u, v]
    return y.tobytes() + np.stack(chroma, axis=2 if name[0] in "NP" else 0).tobytes()


def pictures_of(width, height):
    rois = {c: {"rect": (0, 0, width, height), "channel": c, "measure": "pixels"} for c in COLOURS}
    return roi_settings(rois)


def assert_colours(daemon, expected, tolerance=0.52):
    """Every frame is the nearest whole numbers."""
    frames = of_type(daemon.messages(), "frame")
    assert frames
    for frame in frames:
        data = b"".join(base64.b64decode(frame["rois"][colour]["pixels"]) for colour in COLOURS)
        actual = np.frombuffer(data, "<u2").reshape(3, *expected.shape[:2]).transpose(1, 2, 0)
        assert np.abs(actual - expected.astype(float)).max() <= tolerance


def run_raw(start, name, width, height, data, settings=None, status=0, **keys):
    source = file_source("-", size=f"{width}x{height}", format=name, **keys)
    return start(source | (settings or pictures_of(width, height))).finish(status, data)


@pytest.mark.parametrize("name", [name for name in SUBSAMPLING if not name.endswith("M")])
def test_every_layout_of_yuv(start, name):
    bits = 16 if name.endswith(("16", "010")) and name != "NV16" else 8
    planes = random_yuv(524, 3, *SUBSAMPLING[name], bits)
    daemon = run_raw(start, name, 524, 3, pack_yuv(name, *planes))
    assert_colours(daemon, to_rgb(planes, *SUBSAMPLING[name], bits))


@pytest.mark.parametrize("width", [3, 513])
def test_half_a_pair_takes_the_chroma_before_it(start, width):
    y, u, v = random_yuv(width + 1, 2, 2, 1)
    rows = np.frombuffer(pack_yuv("YUYV", y, u, v), np.uint8).reshape(2, -1)[:, :-2]
    u[:, -1], v[:, -1] = u[:, -2], v[:, -2]
    daemon = run_raw(start, "YUYV", width, 2, rows.tobytes())
    assert_colours(daemon, to_rgb([y[:, :-1], u, v], 2, 1))


@pytest.mark.parametrize("name", ["RGB24", "BGR24", "RGBX", "BGRX", "XRGB", "XBGR", "RGB48"])
def test_every_layout_of_rgb(start, name):
    rgb = random_rgb(1, 75, 3, np.uint16 if name == "RGB48" else np.uint8)[0]
    shift = 4 if name == "RGB48" else 0
    data = rgb[..., ["RGB".find(letter) for letter in name.rstrip("248")]].tobytes()
    settings = pictures_of(75, 3) | section("roi.luma", rect=(0, 0, 75, 3))
    daemon = run_raw(start, name, 75, 3, data, settings, shift=shift)
    assert_colours(daemon, rgb >> shift)
    expected = ((rgb.astype(int) @ [77, 150, 29] + 128) >> 8 + shift).sum()
    assert of_type(daemon.messages(), "frame")[0]["rois"]["luma"]["sum"] == expected


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("is_mapped", [False, True])
def test_every_measurement_on_every_channel_at_once(start, tmp_path, is_mapped):
    frames = random_rgb(11, 160, 140)
    keys = {"measure": ALL_MEASURES.replace(", fit_x, fit_y", ""), "threshold": "40%"}
    names = ["luma", *COLOURS]
    rects = {name: (19 * i, 41 * i, 37, 17) for i, name in enumerate(names)}
    rois = {name: {"rect": rect, "channel": name, **keys} for name, rect in rects.items()}
    (tmp_path / "frames").write_bytes(frames.tobytes())
    source = file_source("frames" if is_mapped else "-", size="160x140", format="RGB24")
    daemon = start(source | BATCHES | roi_settings(rois))
    measured = of_type(daemon.finish(data=frames.tobytes()).messages(), "frame")

    assert len(measured) == len(frames)
    for name, planes in zip(names, [luma(frames), *np.moveaxis(frames, 3, 0)], strict=True):
        for i, message in enumerate(measured):
            previous = planes[i - 1] if i else None
            expected = measure(planes[i], rects[name], previous=previous, **keys)
            assert_fields(message["rois"][name], expected)


@pytest.mark.parametrize("name", ["SRGGB8", "SGRBG10P", "SGBRG12", "SBGGR16"])
def test_a_bayer_channel_is_the_pixels_of_that_colour_even_when_corrected(start, tmp_path, name):
    values, frames, _ = packed_frames(name, 1, 24, 12)
    dark = random_frames(1, 24, 12, top=9)[0]
    (tmp_path / "dark.pgm").write_bytes(pgm(dark))
    keys = {"measure": "stats, centroid, profile_x, profile_y, histogram, pixels", "range": (0, 99)}
    rois = {colour: {"rect": (3, 2, 18, 7), "channel": colour, **keys} for colour in COLOURS}
    settings = roi_settings(rois) | {"correction.dark": "dark.pgm"}
    (frame,) = of_type(run_raw(start, name, 24, 12, frames[0], settings).messages(), "frame")

    mosaic = np.tile(np.array(list(name[1:5])).reshape(2, 2), (6, 12))
    for colour in COLOURS:
        mask = np.zeros((12, 24), bool)
        mask[2:9, 3:21] = mosaic[2:9, 3:21] == colour[0].upper()
        expected = measure_mask(correct(values, dark)[0][0], mask, raw=values[0], **keys)
        assert_fields(frame["rois"][colour], expected)


@pytest.mark.parametrize(
    ("tags", "size", "layout", "keys", "meaning"),
    [
        ("C420jpeg XCOLORRANGE=FULL", (301, 221), (2, 2, 8), {}, ("bt601", False)),
        ("C422p10 XCOLORRANGE=LIMITED", (200, 170), (2, 1, 10), {}, ("bt601", True)),
        ("C444p12", (5, 3), (1, 1, 12), {"color_matrix": "bt709"}, ("bt709", True)),
        ("C411 XCOLORRANGE=LIMITED", (9, 2), (4, 1, 8), {"color_range": "full"}, ("bt601", False)),
    ],
)
def test_a_y4m_states_its_range_and_keys_override(
    start, tmp_path, tags, size, layout, keys, meaning
):
    planes = random_yuv(*size, *layout)
    frame = b"FRAME\n" + b"".join(plane.tobytes() for plane in planes)
    (tmp_path / "a.y4m").write_bytes(
        f"YUV4MPEG2 W{size[0]} H{size[1]} {tags}\n".encode() + 2 * frame
    )
    daemon = start(file_source("a.y4m", **keys) | pictures_of(*size)).finish()
    assert_colours(daemon, to_rgb(planes, *layout, *meaning))


def test_gstreamers_padded_y4m_has_its_chroma_further_on(start):
    planes = random_yuv(9, 5, 2, 2)
    padding = [((0, 1), (0, 3)), ((0, 0), (0, 3)), ((0, 0), (0, 3))]
    frame = b"FRAME\n" + b"".join(
        np.pad(*pair).tobytes() for pair in zip(planes, padding, strict=True)
    )
    daemon = start(file_source("-") | pictures_of(9, 5))
    assert_colours(daemon.finish(data=b"YUV4MPEG2 C420 W9 H5\n" + 2 * frame), to_rgb(planes, 2, 2))


@pytest.mark.parametrize(
    ("name", "model", "meaning"),
    [
        ("YUYV", {}, ("bt601", True)),
        ("UYVY", {"colorspace": 7}, ("bt601", False)),  # JPEG
        ("NV12", {"colorspace": 3}, ("bt709", True)),  # REC709
        ("YV12", {"ycbcr_enc": 6, "quantization": 1, "node": MULTIPLANAR_NODE}, ("bt2020", False)),
    ],
)
def test_a_camera_states_its_matrix_and_range(capture, camera, name, model, meaning):
    planes = random_yuv(22, 6, *SUBSAMPLING[name])
    camera.plug_in((name, "GREY"), row_bytes=44 if name in PAIRS else 22, **model)
    daemon = capture(pictures_of(22, 6), frames=1)
    camera.deliver(pack_yuv(name, *planes), 0)
    assert_colours(daemon.wait(), to_rgb(planes, *SUBSAMPLING[name], 8, *meaning))
    assert ("black is 16" in daemon.log) == meaning[1]


def test_nominal_white_is_saturated_also_in_a_clip(start, tmp_path):
    frame = b"FRAME\n" + bytes([16, 100, 234, 235, 235, 240, 255, 16] + [128] * 4)
    rois = {
        c: {"rect": (0, 0, 4, 2), "channel": c, "measure": "stats, peak"} for c in ("luma", "red")
    }
    settings = roi_settings(rois) | rule("luma.max > 0", clip_after=1, clip_dir=tmp_path)
    settings |= file_source("-")
    daemon = start(settings).finish(data=b"YUV4MPEG2 W4 H2 C420jpeg XCOLORRANGE=LIMITED\n" + frame)
    own = of_type(daemon.messages(), "frame")[0]["rois"]
    assert [(roi["min"], roi["saturated"]) for roi in own.values()] == [(16, 4), (0, 4)]
    assert daemon.messages()[0]["full_scale"] == 255 and "black is 16" in daemon.log

    (clip,) = tmp_path.rglob("*.y4m")
    replay = start(file_source(clip) | roi_settings({"luma": rois["luma"]})).finish()
    assert of_type(replay.messages(), "frame")[0]["rois"]["luma"] == own["luma"]

    unstated = start(file_source("-") | roi_settings(rois)).finish(
        data=b"YUV4MPEG2 W4 H2\n" + frame
    )
    assert of_type(unstated.messages(), "frame")[0]["rois"]["luma"]["saturated"] == 1
    assert "states no range" in unstated.log


@pytest.mark.whole_pipeline
def test_plugins_see_their_rois_channel(start, plugin, python_plugin):
    frames = random_rgb(7, 40, 9)
    keys = {"rect": (17, 2, 20, 5), "measure": "count_above, own"}
    settings = roi_settings({c: keys | {"channel": c} for c in ("luma", "red", "blue")}) | BATCHES
    settings |= plugin("count_above", level=99) | python_plugin(
        "return {'total': frames.sum((1, 2))}"
    )
    measured = of_type(
        run_raw(start, "RGB24", 40, 9, frames.tobytes(), settings).messages(), "frame"
    )
    for name, planes in {
        "luma": luma(frames),
        "red": frames[..., 0],
        "blue": frames[..., 2],
    }.items():
        boxes = planes[:, 2:7, 17:37]
        expected = [{"bright_pixels": (box > 99).sum(), "total": box.sum()} for box in boxes]
        assert [frame["rois"][name] for frame in measured] == expected


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("GREY", {}, "the frames are gray"),
        ("RGB24", {"correction.dark": "a.pgm"}, "apply only to the luma"),
        ("RGB24", {"calc.c.d": "reference(a.sum)"}, "reference() cannot take"),
        ("YUYV", {"roi.a.measure": "slopes", "reference.image": "a.pgm"}, "slopes cannot be"),
        ("SRGGB8", {"roi.a.measure": "focus"}, "focus compares neighbouring pixels"),
        ("SRGGB8", {"roi.a.rect": "1,0,1,4"}, "has no red pixel"),
    ],
)
def test_what_a_channel_cannot_do_is_refused(start, tmp_path, name, settings, words):
    (tmp_path / "a.pgm").write_bytes(pgm(np.ones((4, 4), np.uint8)))
    settings = section("roi.a", rect=(0, 0, 4, 4), channel="red") | settings
    assert words in run_raw(start, name, 4, 4, bytes(48), settings, status=78).log


def jpeg_of(rgb, **options):
    Image.fromarray(rgb).save(out := io.BytesIO(), "JPEG", quality=100, **options)
    return out.getvalue()


def preview_of(response):
    return np.array(Image.open(io.BytesIO(read_part(response)[1])), int)


def test_mjpeg_is_decoded_in_colour_for_a_viewer_and_for_a_new_channel(watch, camera, api):
    rgb = random_rgb(1, 2, 2)[0].repeat(16, 0).repeat(16, 1)
    camera.plug_in(("MJPEG", "GREY"), width=32, height=32)
    daemon, client = watch(api.settings)
    api.attach(daemon)
    frames = []

    def deliver(jpeg):
        camera.deliver(jpeg, len(frames))
        frames.append(client.read_until("frame")["rois"])

    deliver(jpeg_of(rgb))
    with api.open("GET", "preview?low=0&high=255") as response:
        assert preview_of(response).shape == (32, 32)  # That frame was decoded without its colour.
        deliver(jpeg_of(rgb))
        assert np.abs(preview_of(response) - rgb)[8::16, 8::16].max() < 6

    api.put("rois/frame", rect="0, 0, 32, 32")
    api.put("rois/blue", rect="16, 0, 16, 16", channel="blue")
    deliver(jpeg_of(rgb))
    deliver(jpeg_of(luma(rgb)))
    assert frames[0]["frame"] == frames[1]["frame"] == frames[2]["frame"]
    assert frames[2]["blue"]["mean"] == pytest.approx(rgb[0, 16, 2], abs=2)
    assert frames[3]["blue"]["mean"] == luma(rgb)[0, 16]
    daemon.stop()


@pytest.mark.whole_pipeline
def test_a_channel_comes_into_use_only_after_the_frames_that_lack_it(start, api):
    """Frames that wait for their batch were copied for the job before."""
    frame = bytes([200, 50, 10]) * 16
    source = file_source("-", size="4x4", format="RGB24") | section("roi.a", rect=(0, 0, 4, 4))
    batches = section("pipeline", max_batch=3, batch_wait_ms=60000)
    daemon = start(api.settings | source | batches | to_file())
    daemon.feed(4 * frame)
    api.attach(daemon)
    wait_until(lambda: api.metrics()['queue_frames{queue="ring"}'] == 2, "a frame that waits")
    api.put("rois/a", rect="0, 0, 4, 4", channel="red")

    messages = daemon.finish(data=2 * frame).messages()
    assert_accounted(messages, end=6)
    means = [(frame["layout"], frame["rois"]["a"]["mean"]) for frame in of_type(messages, "frame")]
    assert means == [(1, 91)] * 4 + [(2, 200)] * 2


@pytest.mark.parametrize("name", ["RGB24", "SGRBG8"])
def test_the_preview_is_in_colour_and_the_channels_are_offered(serve, api, tmp_path, name):
    rgb = random_rgb(1, 2, 2)[0].repeat(16, 0).repeat(16, 1)
    mosaic = np.take_along_axis(rgb, np.tile([[1, 0], [2, 1]], (16, 16))[..., None], 2)
    (tmp_path / "frame").write_bytes((rgb if name == "RGB24" else mosaic).tobytes())
    daemon = serve(file_source("frame", size="32x32", format=name, loop="yes", fps=100))
    assert api.get("config")["channels"] == ["luma", *COLOURS]
    with api.open("GET", "preview?low=0&high=255") as response:
        picture = wait_until(lambda: [p for p in [preview_of(response)] if p.ndim == 3], "colour")[
            0
        ]
    assert np.abs(picture - rgb)[8::16, 8::16].max() < 6
    daemon.stop()
