"""measure = beam, against the true moments of generated beams and against real frames."""

import os
from pathlib import Path

import numpy as np
import pytest
from beams import HEIGHT, MODES, NOISE, PEAK, WIDTH, errors, exposure, light, random_light, truth
from PIL import Image
from protocol import of_type
from scenes import pgm, raw_source, section, to_file

FIELDS = list(truth(light(320, 240, 9)))
NOTHING = dict.fromkeys(FIELDS)


@pytest.fixture
def random():
    return np.random.default_rng(11146)


@pytest.fixture
def measure(start):
    def beams_in(frames, settings=None, **keys):
        frames = np.array(frames)
        shape = keys or {"rect": (0, 0, *frames.shape[:0:-1])}
        roi = section("roi.a", measure="beam", **shape)
        daemon = start(raw_source(frames) | roi | (settings or {})).finish(data=frames.tobytes())
        beams = [frame["rois"]["a"] for frame in of_type(daemon.messages(), "frame")]
        assert len(beams) == len(frames)
        return beams

    return beams_in


def assert_close(found, picture, pixels=0.1, share=0.05):
    assert None not in found.values()
    distance, error = errors(found, truth(picture))
    assert distance < pixels and error < share


@pytest.mark.parametrize("mode", MODES)
def test_beams_on_a_sloping_floor_with_hot_pixels(measure, random, backend, mode):
    pictures = [PEAK * random_light(random, mode) for _ in range(100 if backend == "cpu" else 9)]
    beams = measure([exposure(random, picture) for picture in pictures])
    distances, shares = np.transpose(
        [errors(*pair) for pair in zip(beams, map(truth, pictures), strict=True)]
    )
    print(f"{distances.max():.3f} px, {np.median(shares):.2%} and at most {shares.max():.2%}")
    assert distances.max() < 0.1 and shares.max() < 0.05 and np.median(shares) < 0.015


@pytest.mark.parametrize("degrees", [-70, 25])
def test_every_field_of_a_beam_without_noise(measure, degrees):
    picture = 60000 * light(301.3, 222.6, 27, 11, np.radians(degrees))
    (beam,) = measure([np.rint(picture + 500).astype(np.uint16)], rect=(101, 35, 500, 411))
    assert list(beam) == FIELDS and beam == pytest.approx(truth(picture), rel=3e-4)
    assert beam["beam_angle_deg"] == pytest.approx(degrees, abs=0.01)


def test_calibration_scales_the_position_and_the_diameters(measure, random):
    frames = [exposure(random, PEAK * light(300, 200, 20, 10, 0.5))]
    (plain,) = measure(frames)
    (scaled,) = measure(frames, section("calibration", pixel_size=0.5, origin=(100, 20), unit="mm"))
    expected = plain | {name: plain[name] / 2 for name in FIELDS if name.startswith("d_")}
    expected |= {"beam_x": (plain["beam_x"] - 100) / 2, "beam_y": (plain["beam_y"] - 20) / 2}
    assert scaled == pytest.approx(expected)


def test_smear_a_bowl_and_a_reflection_are_background(measure, random):
    picture = PEAK * light(280, 230, 14, 9, 1)
    additions = [
        0.1 * picture.max(0),
        0.1 * picture.max(1)[:, None],
        PEAK / 2 * (1 - light(350, 200, 500)),
        0.2 * PEAK * light(380, 250, 8),
        0.2 * PEAK * light(280, 350, 8),
    ]
    for beam in measure([exposure(random, picture + addition) for addition in additions]):
        assert_close(beam, picture, share=0.02)


def test_hot_and_dead_pixels_in_the_window_change_nothing(measure, random):
    picture = PEAK * light(300, 200, 5)
    frame = exposure(random, picture)
    frame[200, 315] = frame[188, 290:292] = frame[210:212, 308] = 65535
    frame[200, 295] = 0
    assert_close(*measure([frame]), picture, share=0.02)


def test_beams_that_are_small_large_weak_or_near_a_corner(measure, random):
    pictures = [PEAK * light(99.2, 301.7, 2), PEAK * light(320, 240, 70), PEAK * light(41, 438, 10)]
    pictures += [20 * NOISE * light(200, 200, 25)]
    beams = measure([exposure(random, picture) for picture in pictures])
    for beam, picture in zip(beams, pictures, strict=True):
        assert_close(beam, picture, pixels=0.1 if picture.max() > 1000 else 0.5)


def test_eight_bits_are_enough_until_too_much_is_saturated(measure, random):
    picture = light(300, 200, 18, 12, 2)
    frames = [exposure(random, peak * picture, 0.7, np.uint8) for peak in (60, 230, 330, 500)]
    *usable, saturated = measure(frames)
    for beam in usable:
        assert_close(beam, picture, pixels=0.2)
    assert saturated == NOTHING


def test_twelve_bits_that_stand_high_in_sixteen_saturate_too(measure, random):
    frames = [exposure(random, peak * light(300, 200, 18)) & 0xFFF0 for peak in (6e4, 2e5)]
    assert [beam == NOTHING for beam in measure(frames)] == [False, True]


def test_without_a_beam_that_can_be_measured_all_is_null(measure, random):
    beam, low = PEAK * light(200, 240, 10), PEAK * light(144, 306, 20)
    cluster = np.zeros_like(beam)
    cluster[100:102, 200:202] = 50000
    pictures = {
        "noise": 0 * beam,
        "uneven light": PEAK * light(300, 200, 300),
        "a cluster of hot pixels": cluster,
        "a line": PEAK * light(300, 200, 5000, 6, 0.3),
        "lost in noise": beam / 100,
        "half outside": PEAK * light(5, 240, 20),
        "its flank outside": PEAK * light(320, 440, 20),
        "larger than the frame": PEAK * light(320, 240, 120),
        "smear to one side": low + 0.03 * np.cumsum(low, 0) / 50,
        "two beams": beam + 0.9 * PEAK * light(520, 200, 10),
    }
    frames = {name: exposure(random, picture) for name, picture in pictures.items()}
    frames |= {value: np.full((HEIGHT, WIDTH), value, np.uint16) for value in (0, 700, 65535)}
    beams = dict(zip(frames, measure(list(frames.values())), strict=True))
    assert beams == dict.fromkeys(frames, NOTHING)


def test_a_second_beam_gives_one_beam_both_or_null(measure, random):
    first = PEAK * light(220, 240, 9)
    seconds = [k * PEAK * light(220 + d, 250, 9) for k in (0.2, 0.9) for d in range(20, 150, 10)]
    beams = measure([exposure(random, first + second) for second in seconds])
    for beam, second in zip(beams, seconds, strict=True):
        if beam != NOTHING:
            assert min(errors(beam, truth(own))[1] for own in (first, first + second)) < 0.06
    assert_close(beams[0], first + seconds[0])
    assert_close(beams[12], first)


def test_any_shape_serves_that_holds_the_beam(measure, random, tmp_path):
    picture = PEAK * light(300, 250, 15, 10, 1)
    frame = exposure(random, picture)
    bad = (random.random(frame.shape) < 0.01).astype(np.uint8)
    bad[:, 306] = 1
    (tmp_path / "bad.pgm").write_bytes(pgm(bad))
    spoiled = np.where(bad, 65535, frame).astype(np.uint16)
    assert_close(*measure([spoiled], {"correction.bad_pixels": "bad.pgm"}), picture, pixels=0.2)
    assert_close(*measure([frame], ellipse=(310, 240, 150, 120)), picture)
    assert measure([frame], polygon=(100, 40, 520, 50, 110, 460)) == [NOTHING]
    for rect in ((0, 0, 1, 1), (296, 246, 8, 8), (0, 250, 640, 1)):
        assert measure([frame], rect=rect) == [NOTHING]


@pytest.mark.whole_pipeline
def test_a_frame_gives_the_same_bytes_in_any_order_and_on_any_back_end(
    start, command, random, tmp_path
):
    frames = np.array([exposure(random, PEAK * random_light(random)) for _ in range(5)])
    frames[2] = 0
    frames.tofile(tmp_path / "forward")
    frames[::-1].tofile(tmp_path / "backward")
    job = section("roi.a", rect=(0, 0, WIDTH, HEIGHT), measure="beam") | to_file(encoding="binary")
    plain = job | raw_source(frames, "forward") | {"pipeline.backend": "cpu"}
    alone = command(*(f"-s{key}={value}" for key, value in plain.items()))
    shared = start(job | raw_source(frames, "backward") | {"pipeline.threads": 3}).finish()
    forward, backward = (
        np.array(
            [list(own["rois"]["a"].values()) for own in of_type(run.messages("binary"), "frame")],
            float,
        )
        for run in (alone, shared)
    )
    assert np.isnan(forward).any(1).tolist() == [False, False, True, False, False]
    assert forward.tobytes() == backward[::-1].tobytes()


# x, y and the diameters from laserbeamsize 2.5.0, beam_size(image, iso_noise=False).
SAMPLES = {
    "t-hene.pgm": (651.1, 491.3, 372.9, 367.7),
    "TEM02_100mm.pgm": (729.5, 381.9, 195.2, 114.0),
    "TEM00_200mm.png": (639.8, 320.6, 98.5, 90.3),
    "k-200mm.png": (581.1, 389.2, 215.1, 179.8),
    "t-414mm.png": (480.5, 387.4, 151.1, 139.8),
    "t-510mm.png": (452.5, 326.4, 129.8, 114.3),
}
needs_samples = pytest.mark.skipif(
    "ROICAST_SAMPLES" not in os.environ, reason="ROICAST_SAMPLES is not set"
)


def sample(name):
    frame = np.array(Image.open(Path(os.environ["ROICAST_SAMPLES"], name)))
    return frame.astype(np.uint8 if frame.dtype == np.uint8 else np.uint16)


@needs_samples
@pytest.mark.parametrize("name", SAMPLES)
def test_real_frames_agree_with_laserbeamsize(measure, name):
    x, y, major, minor = SAMPLES[name]
    (beam,) = measure([sample(name)])
    assert np.hypot(beam["beam_x"] - x, beam["beam_y"] - y) < 0.05 * minor
    assert (beam["d_major"], beam["d_minor"]) == pytest.approx((major, minor), rel=0.1)


@needs_samples
def test_a_real_beam_on_a_steep_floor_has_the_moments_of_its_pixels(measure):
    """laserbeamsize gives 60.4 by 30.3 here. It takes the slope between the corners for noise, and
    so drops all light below a fifth of the peak. This reference drops none."""
    frame = sample("sb_281mm_10.png")
    ys, xs = np.indices(frame.shape)
    radius = np.hypot(xs - 703.3, ys - 444.4)
    ring = (radius > 60) & (radius < 75)
    plane = np.linalg.lstsq(np.c_[np.ones(ring.sum()), xs[ring], ys[ring]], frame[ring], None)[0]
    net = (frame - plane[0] - plane[1] * xs - plane[2] * ys) * (radius < 50)
    assert_close(*measure([frame]), net, pixels=0.5)
