"""The synthetic source's exposure and gain."""

import base64

import numpy as np
import pytest
from harness import wait_until
from protocol import of_type
from scenes import section, synthetic

PIXELS = section("roi.all", rect=(0, 0, 64, 48), measure="pixels")


def pixels_in(frame):
    data = base64.b64decode(frame["rois"]["all"]["pixels"])
    return np.frombuffer(data, f"<u{len(data) // (64 * 48)}").astype(np.int64)


def pixels_of(daemon):
    return np.array([pixels_in(frame) for frame in of_type(daemon.finish().messages(), "frame")])


@pytest.mark.parametrize(
    ("name", "bits", "shift", "exposure", "gain"),
    [("Y16", 16, 0, 500, 100), ("Y12", 12, 2, 20000, 150), ("GREY", 8, 0, 1000, 300)],
)
def test_exposure_scales_the_light_and_gain_everything(start, name, bits, shift, exposure, gain):
    source = synthetic(frames=5, format=name) | PIXELS
    plain = pixels_of(start(source))
    changes = section("controls", exposure=exposure, gain=gain) | {"source.shift": shift}
    top = 2**bits - 1
    expected = (0.02 * top + (plain - 0.02 * top) * (exposure / 1000)) * (gain / 100)
    expected = expected.clip(0, top).astype(np.int64) >> shift
    assert len(plain) == 5 and np.abs(pixels_of(start(source | changes)) - expected).max() <= 1


def test_the_controls_of_a_camera_that_it_stands_in_for_are_left_out(start, tmp_path):
    (tmp_path / "camera.ini").write_text("[controls]\nexposure = 90\ngain = 99999\nhue = 1\n")
    source = synthetic(frames=3) | PIXELS
    assert np.array_equal(pixels_of(start(source, file="camera.ini")), pixels_of(start(source)))


def test_a_change_is_kept_and_discarded_and_alters_no_frame_in_part(serve, start, api):
    settings = PIXELS | {"output.record.type": "file", "output.record.path": "-"}
    daemon = serve(settings, text="")

    def await_frames():
        seen = api.get("status")["frames"]
        wait_until(lambda: api.get("status")["frames"] > seen + 3, "more frames")

    for gain in (200, 100, 200):
        api.put("controls/gain", value=gain)
        await_frames()
    assert "1 to 1600" in api.put("controls/gain", 422, value=1601)["error"]
    daemon.stop()

    frames = of_type(daemon.messages(), "frame")
    plain = pixels_of(start(synthetic(frames=frames[-1]["seq"] + 1) | PIXELS))
    gains = []
    for frame in frames:
        pixels, before = pixels_in(frame), plain[frame["seq"]]
        (gain,) = [n for n in (1, 2) if np.abs(pixels - (before * n).clip(0, 65535)).max() < n]
        gains += [gain] * (gains[-1:] != [gain])
    assert gains == [1, 2, 1, 2]

    serve(settings)
    assert api.get("controls/gain")["value"] == 200
    api.call("DELETE", "edits")
    assert api.get("controls/gain")["value"] == 100
